import math

import numpy as np
import pytest

from costmodel.hardware.network import Group, transfer_s
from costmodel.training.layouts import Layouts
from tests.costmodel.specs import GIB, PLAIN, TRAINING, datasheet, job_of, train

SMALL = {"model": "llama-3.1-8b", "gpus": 64, "global_batch": 512}
PARAMS_8B = 8_030_261_248
GPT = {"model": {"shape": {"layers": 24, "hidden": 2048, "heads": 16, "gated": False}}, "seq_len": 2048, "gpus": 8}


def laid_out(base=SMALL, **layout):
    return train(**base, layout=PLAIN | layout)


@pytest.mark.parametrize(("params", "tokens", "flops"), [("70B", "1.4T", 5.88e23), ("280B", "300B", 5.04e23)])
def test_6nd(params, tokens, flops):
    assert train(model={"params": params}, tokens=tokens)["flops_6nd"] == pytest.approx(flops)


@pytest.mark.parametrize(("hardware", "gpus", "days"), [("tpu-v5p", 8960, 44.32), ("h100-sxm", 4096, 45.0)])
def test_the_napkin_is_6nd_at_40_percent(hardware, gpus, days):
    result = train(model={"params": "70B"}, hardware=hardware, gpus=gpus, global_batch=None)
    assert result["gpus"] == gpus
    assert result["napkin"]["days"] == pytest.approx(days, abs=0.005)
    assert result["napkin"]["gpu_hours"] == pytest.approx(days * 24 * gpus, rel=1e-3)


def test_mfu_counts_the_matmuls_and_causal_attention():
    result = train(**SMALL)
    assert result["flops_total"] / 15e12 == pytest.approx(51.47e9, rel=1e-4)
    assert result["mfu"] == pytest.approx(51.47e9 * result["tokens_per_s_per_gpu"] / 989e12, rel=1e-4)
    assert result["mfu_full_square"] / result["mfu"] == pytest.approx(57.91 / 51.47, rel=1e-4)


def test_days_hours_cost_and_energy_follow_from_the_step():
    result = train(hardware={"accelerator": "h100-sxm", "usd_per_gpu_hour": 2})
    assert result["days"] == pytest.approx(15e12 / (2048 * 8192) * result["step_time_s"] / 86400 / result["goodput"])
    assert result["gpu_hours"] == pytest.approx(2048 * 24 * result["days"])
    assert (result["cost_usd"], result["energy_mwh"]) == pytest.approx(
        (2 * result["gpu_hours"], 7e-4 * result["gpu_hours"])
    )


def test_expert_parallelism_leaves_each_gpu_one_of_mixtrals_eight_experts():
    model = job_of(TRAINING | {"model": "mixtral-8x7b"}).model
    split = Layouts.one(ep=8, dp=8).split(model)
    assert model.sum_over_blocks(lambda layer: layer.routed_params(split)) == pytest.approx([5.64e9], rel=1e-3)


def test_data_parallel_peers_of_a_full_node_of_tp_are_all_across_the_network():
    job = job_of(TRAINING)
    network_s = 7 / 8 * 1e9 / (50e9 * job.constants["network_efficiency"])
    link_s = 7 / 8 * 1e9 / (450e9 * job.constants["link_efficiency"])
    assert transfer_s("all_gather", 1e9, Group(8, stride=8), job.run.workload.fabric) == pytest.approx(network_s)
    assert transfer_s("all_gather", 1e9, Group(8), job.run.workload.fabric) == pytest.approx(link_s)


def test_traffic_is_what_the_rings_must_send():
    traffic = laid_out(tp=8, pp=2)["traffic_bytes_per_step_per_gpu"]
    micro_batches, residual_bytes = 512 / 4, 8192 * 4096 * 2
    assert traffic["tensor"] == micro_batches * 16 * 4 * 2 * 7 / 8 * residual_bytes
    assert traffic["pipeline"] == micro_batches * residual_bytes / 8
    assert laid_out()["traffic_bytes_per_step_per_gpu"]["data"] == pytest.approx(2 * 63 / 64 * 4 * PARAMS_8B)


def test_zero_3_gathers_the_weights_twice_on_every_micro_batch():
    sent = laid_out(zero_stage=3, zero_group=64)["traffic_bytes_per_step_per_gpu"]["data"]
    assert sent == pytest.approx(512 / 64 * 63 / 64 * (2 + 2 + 4) * PARAMS_8B)


@pytest.mark.parametrize(("stage", "optimizer_bytes"), [(0, 12), (1, 12 / 64)])
def test_states_take_18_bytes_a_parameter_until_zero_shards_them(stage, optimizer_bytes):
    parts = laid_out(zero_stage=stage)["memory_breakdown_gib"]
    per_param = [parts[name] * GIB / PARAMS_8B for name in ("weights", "gradients", "optimizer")]
    assert per_param == pytest.approx([2, 4, optimizer_bytes])


def test_hybrid_sharding_keeps_one_copy_in_each_group():
    assert laid_out(zero_stage=3, zero_group=8)["memory_breakdown_gib"]["optimizer"] == pytest.approx(
        12 * PARAMS_8B / 8 / GIB
    )


def test_activations_follow_korthikanti_without_the_dropout_masks():
    """arXiv:2205.05198: sbh(34 + 5as/h) a layer, of which 2 are masks outside attention; and 2sbh if recomputed."""
    old, sbh = GPT | {"stack": {"name": "megatron", "year": 2022}}, 2048 * 2048
    kept = {
        recompute: laid_out(old, recompute=recompute)["memory_breakdown_gib"]["activations"] * GIB / (24 * sbh)
        for recompute in ("none", "selective", "full")
    }
    assert kept == pytest.approx({"none": 32 + 5 * 16, "selective": 32, "full": 2})
    divided = laid_out(old, recompute="selective", tp=8, sequence_parallel=True)
    assert divided["memory_breakdown_gib"]["activations"] * GIB == pytest.approx(24 * sbh * 32 / 8)


@pytest.mark.parametrize("vpp", [1, 3])
def test_the_bubble_is_the_stages_less_one_over_the_chunks_and_micro_batches(vpp):
    headless = GPT | {"model": {"shape": GPT["model"]["shape"] | {"vocab": 1}}, "global_batch": 16}
    days = laid_out(headless, pp=8, vpp=vpp)["days_breakdown"]
    busy = sum(days[name] for name in ("6nd_at_peak", "exact_count", "attention", "kernels", "host"))
    assert days["bubble"] / busy == pytest.approx(7 / (vpp * 16), rel=0.1)


def test_stages_need_not_divide_the_layers():
    result = train(model="llama-3.1-405b", layout={"tp": 8, "pp": 16, "vpp": 8}, stack="megatron")
    assert result["fits"]
    assert result["launch"]["megatron_args"].count("|") == 127


def test_a_context_beyond_the_models_gets_an_answer_and_a_warning():
    assert "max_position_embeddings" in train(model="llama-3-70b", seq_len="32k")["warnings"][0]


def test_a_layout_that_does_not_fit_is_an_answer_with_one_that_does():
    result = train(layout=PLAIN)
    assert (result["fits"], result["bottleneck"]) == (False, "memory")
    assert result["memory_gib"] > 18 * 70.55e9 / GIB
    assert "GiB" in result["reason"]
    assert train(layout=result["would_fit"]["layout"])["fits"]


def test_too_few_gpus_are_answered_with_how_many_it_takes():
    remedy = train(gpus=8)["would_fit"]
    assert remedy["gpus"] > 16 * 70.55e9 / (80 * GIB)
    assert train(gpus=remedy["gpus"])["fits"]


def test_lora_trains_only_its_adapters_and_needs_no_weight_gradients():
    full, lora = laid_out(), laid_out(SMALL | {"method": "lora", "lora_rank": 8})
    adapters = 32 * 8 * (2 * (4096 + 4096) + 2 * (4096 + 1024) + 3 * (4096 + 14336))
    assert lora["memory_breakdown_gib"]["optimizer"] == pytest.approx(12 * adapters / GIB)
    assert lora["flops_total"] / 15e12 == pytest.approx(
        full["flops_total"] / 15e12 - 45.03e9 / 3 + 6 * adapters, rel=1e-4
    )


def test_qlora_fits_a_65b_model_on_one_48_gb_gpu_as_its_paper_says():
    job = {"model": {"params": "65B"}, "hardware": "l40s", "gpus": 1, "seq_len": 512, "global_batch": 16}
    assert [train(**job, method=method)["fits"] for method in ("qlora", "lora")] == [True, False]


def test_a_kernel_has_one_rate_whatever_the_rest_of_the_job_is():
    devices = [
        job_of(TRAINING | {"hardware": "b200", "precision": name}).run.workload.device for name in ("bf16", "fp8")
    ]
    assert devices[0].sustained_flops_per_s("bf16") == devices[1].sustained_flops_per_s("bf16")


def test_a_chip_at_its_power_limit_is_as_fast_as_its_watts():
    devices = [job_of(TRAINING | {"hardware": datasheet("b200", tdp_w=w)}).run.workload.device for w in (400, 800)]
    assert devices[1].sustained_flops_per_s("bf16") == pytest.approx(2 * devices[0].sustained_flops_per_s("bf16"))


@pytest.mark.parametrize("changes", [{"model": "llama-3.1-405b", "hardware": "b200", "gpus": 16384}, SMALL])
def test_compute_is_the_bottleneck_only_where_the_overheads_together_are_small(changes):
    result = train(**changes)
    work = ("6nd_at_peak", "exact_count", "kernels")
    overheads = {name: days for name, days in result["days_breakdown"].items() if name not in work}
    matter = sum(overheads.values()) >= 0.25 * result["days"]
    assert matter == (changes is not SMALL)
    assert result["bottleneck"] == (max(overheads, key=overheads.get) if matter else "compute")


def test_the_whole_run_is_longer_than_the_steady_one_and_adds_up():
    result = train(hardware={"accelerator": "h100-sxm", "usd_per_gpu_hour": 2})
    assert result["whole_run_days"] > result["days"]
    assert result["whole_run_gpu_hours"] == pytest.approx(2048 * 24 * result["whole_run_days"])
    assert result["whole_run_cost_usd"] == pytest.approx(2 * result["whole_run_gpu_hours"])
    for name in ("days", "gpu_hours", "cost_usd"):
        steady, whole = result["ranges"][name], result["ranges"][f"whole_run_{name}"]
        assert steady["low"] < whole["low"] < result[f"whole_run_{name}"] < whole["high"] > steady["high"]
    assert train(hardware="gaudi3")["whole_run_cost_usd"] is None


def test_a_plan_says_when_it_leans_on_what_one_source_measured():
    def leans(**changes):
        return [warning for warning in train(**changes)["warnings"] if "leans on" in warning]

    assert any("amd-primus" in warning for warning in leans(hardware="mi300x"))
    assert leans() == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"stack": {"name": "deepspeed", "year": 2021}, "layout": {"zero_stage": 3}}, "first ZeRO-3"),
        ({"stack": "nanotron", "layout": {"tp": 8, "pp": 2}}, "nanotron pipelines"),
        ({"seq_len": 2500}, "rules out tp 8. Give 2,504"),
    ],
)
def test_a_plan_warns_of_what_is_known_to_hold_it_back(changes, words):
    assert words in " ".join(train(**SMALL | changes)["warnings"])
    assert train(**SMALL)["warnings"] == []


def test_a_run_with_no_failures_loses_nothing():
    result = train(reliability={"failures_per_gpu_day": 0})
    assert (result["goodput"], result["spare_gpus"]) == (pytest.approx(1), 0)


def test_the_checkpoint_interval_is_youngs_and_beats_others():
    reliability = {"failures_per_gpu_day": 1e-3, "checkpoint_s": 60}
    best = train(reliability=reliability)
    assert best["checkpoint_interval_s"] == pytest.approx(math.sqrt(2 * 60 * 86400 / 2.048))
    for ratio in (0.5, 2):
        other = train(reliability=reliability | {"checkpoint_interval_s": ratio * best["checkpoint_interval_s"]})
        assert other["goodput"] < best["goodput"]


def test_goodput_agrees_with_simulated_failures():
    interval_s, checkpoint_s, restart_s, between_s = 3000, 200, 900, 86400 / (2048 * 5e-3)
    lives_s = np.random.default_rng(0).exponential(between_s, 400_000)
    kept_s = np.maximum((lives_s - restart_s) // (interval_s + checkpoint_s), 0) * interval_s
    given = {"checkpoint_interval_s": interval_s, "checkpoint_s": checkpoint_s, "restart_s": restart_s}
    result = train(reliability=given | {"failures_per_gpu_day": 5e-3})
    assert result["goodput"] == pytest.approx(kept_s.sum() / lives_s.sum(), rel=0.005)


def test_llama_3_405b_keeps_the_90_percent_effective_time_that_was_reported():
    assert 0.9 < train(model="llama-3.1-405b", gpus=16384)["goodput"] < 0.95


def test_spares_cover_99_percent_of_the_nodes_under_repair():
    """A Poisson count of mean 2.048 is at most 5 with chance 0.982, and at most 6 with 0.995."""
    assert train(reliability={"failures_per_gpu_day": 1e-3, "repair_days": 1})["spare_gpus"] == 6 * 8
    assert train(reliability={"spare_nodes": 2})["spare_gpus"] == 16


def test_a_run_of_hours_needs_no_spare_where_one_of_months_does():
    """64 GPUs fail 0.03 times a day: under 1% in three hours, and 6% in a repair's two days."""
    assert [train(**SMALL, tokens=tokens)["spare_gpus"] for tokens in ("2B", "15T")] == [0, 8]


@pytest.mark.parametrize(
    "far", [{"hardware": datasheet("h100-sxm", family="other")}, {"stack": {"year": 2030}}, {"precision": "tf32"}]
)
def test_the_range_widens_far_from_anything_measured(far):
    near, result = (train(**SMALL | changes, layout=PLAIN | {"tp": 4}) for changes in ({}, far))
    widths = [plan["ranges"]["days"]["high"] / plan["ranges"]["days"]["low"] for plan in (near, result)]
    assert widths[1] > 1.1 * widths[0]
    assert "ranges are wider" in result["warnings"][-1]


def test_hardware_is_ranked_by_cost_with_the_unpriced_last():
    ranking = train(compare_hardware=["gaudi3", "b200", "a100-sxm-80gb"])["hardware_ranking"]
    costs = [row["cost_usd"] for row in ranking]
    assert (costs[:3], costs[3]) == (sorted(costs[:3]), None)
    assert train(hardware="b200")["cost_usd"] in costs
