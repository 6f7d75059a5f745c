import json
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from costmodel import estimate
from costmodel.inference.layouts import Layouts
from costmodel.inference.step import instance_step
from costmodel.rl import rollout
from costmodel.rl.lengths import AnswerLengths
from costmodel.rl.search import days_by_nodes
from tests.costmodel.specs import GIB, job_of, refusal

RL = {
    "kind": "rl",
    "model": "llama-3.1-8b",
    "hardware": "h100-sxm",
    "steps": 100,
    "prompts_per_step": 128,
    "group_size": 16,
    "prompt_tokens": 200,
    "response_tokens": 1000,
    "max_tokens": 4096,
    "gpus": 16,
}
PARAMS = 8_030_261_248
PINNED = {"layout": {"tp": 2, "pp": 1, "cp": 1, "micro_batch": 1, "zero_stage": 1, "recompute": "none"}}


@cache
def _plan(changes):
    return estimate(RL | json.loads(changes))


def plan(**changes):
    return _plan(json.dumps(changes))


def test_capped_lengths_keep_their_mean_and_pile_up_at_the_cap():
    """A log-normal of mean and deviation m, cut at its median m/√2, has the mean m Φ(-√ln 2) + m/(2√2)."""
    cap = 1000 / np.sqrt(2)
    lengths = AnswerLengths(1000 * 0.20255 + cap / 2, cap, 64)
    assert lengths.capped_share == pytest.approx(0.5, abs=0.01)
    assert lengths.longest_tokens == cap
    assert lengths.running_share(np.array([0, cap])) * cap == pytest.approx(lengths.mean_tokens)


def test_answers_that_average_the_cap_all_reach_it():
    assert AnswerLengths(512, 512, 64).running_share(np.array([0, 256, 512])) == pytest.approx([1, 1], abs=1e-6)


@pytest.mark.parametrize("gpus", [4, 16, 64])
def test_a_rollout_takes_as_long_as_its_slowest_engine_does_token_by_token(gpus):
    """Drawn lengths, with σ² = ln 2 and a mean of 1,000 before the cap, and every decode step priced at its batch."""
    sigma, cap = np.sqrt(np.log(2)), 3896
    drawn = np.minimum(
        np.random.default_rng(0).lognormal(np.log(1000) - sigma**2 / 2, sigma, (gpus, 1024 // gpus)), cap
    )
    job = job_of(RL | {"prompts_per_step": 64, "response_tokens": round(drawn.mean())})
    workload, layout = job.sampler.workload, Layouts.one(gpus=gpus)
    positions = np.arange(cap)
    running = (drawn[:, :, np.newaxis] > positions).sum(axis=1)
    steps_s = instance_step(workload, layout, decodes=np.maximum(running, 1.0), context_tokens=200.0 + positions).time_s
    assert rollout.priced(job, workload, layout).rollout_s[0] == pytest.approx(
        (steps_s * (running > 0)).sum(axis=1).max(), rel=0.1
    )


def test_no_number_of_gpus_samples_faster_than_the_longest_answer_can_be_written():
    """Each of its 3,896 tokens reads an eighth of the 15 GB outside the embedding, at 3.35 TB/s."""
    found = plan(gpus=8192, rollout={"layout": {"tp": 8}})
    assert found["step_breakdown_s"]["rollout"] > 3896 * 15e9 / 8 / 3.35e12
    assert (
        found["step_breakdown_s"]["rollout"]
        > 0.8 * plan(gpus=1024, rollout={"layout": {"tp": 8}})["step_breakdown_s"]["rollout"]
    )


def test_a_cache_that_cannot_hold_the_batch_takes_more_rounds():
    job = job_of(RL)
    roomy = job.sampler.workload
    tight = replace(roomy, limits=roomy.limits.model_copy(update={"max_requests": 1}))
    alone_s = instance_step(roomy, Layouts.one(), decodes=1.0).time_s
    # One at a time, an engine's 128 answers take 128,000 steps, and the longest some 3,000 more.
    assert rollout.priced(job, tight, Layouts.one(gpus=16)).rollout_s == pytest.approx(131_000 * alone_s, rel=0.05)


@pytest.mark.parametrize(
    "changes", [{}, {"algorithm": "ppo"}, {"rollout": {"gpus": 8}}, {"trainer": {"method": "lora"}}]
)
def test_the_phases_sum_to_the_step_and_the_steps_to_the_run(changes):
    found = plan(**changes)
    parts, first_s = found["step_breakdown_s"], -found["step_breakdown_s"].get("overlap", 0)
    assert {"rollout", "log_probs", "reference", "update", "weight_sync"} <= parts.keys()
    assert sum(parts.values()) == pytest.approx(found["step_time_s"])
    assert found["days"] * 86_400 * found["goodput"] == pytest.approx(100 * found["step_time_s"] + first_s)
    assert 0.97 < found["goodput"] < 1
    assert found["cost_usd"] == pytest.approx(
        found["gpus"] * found["days"] * 24 * found["hardware"]["usd_per_gpu_hour"]
    )
    assert found["ranges"]["days"]["low"] < found["days"] < found["whole_run_days"]


def test_scoring_is_a_third_of_an_update_and_neither_beats_the_datasheet():
    parts = plan(trainer=PINNED)["step_breakdown_s"]
    assert parts["log_probs"] / parts["update"] == pytest.approx(1 / 3, rel=0.15)
    assert 1.5 < parts["update"] / (6 * PARAMS * 2048 * 1200 / (16 * 989e12)) < 4


def test_dapo_has_no_reference_and_ppo_a_critic_of_the_models_size():
    grpo, dapo, ppo = (plan(algorithm=name, trainer=PINNED) for name in ("grpo", "dapo", "ppo"))
    parts = grpo["step_breakdown_s"]
    assert (dapo["step_breakdown_s"]["reference"], "reference" in dapo["memory_by_role_gib"]) == (0, False)
    assert dapo["step_time_s"] == pytest.approx(grpo["step_time_s"] - parts["reference"])
    assert 1 < ppo["step_breakdown_s"]["critic"] / (parts["log_probs"] + parts["update"]) < 1.3
    # A node's 8 GPUs hold four 16-bit copies under tp 2, and half of the 12 bytes a parameter that ZeRO-1 shares out.
    assert grpo["host_memory_gib"] - dapo["host_memory_gib"] == pytest.approx(4 * 2 * PARAMS / GIB, rel=0.01)
    assert ppo["host_memory_gib"] - grpo["host_memory_gib"] == pytest.approx((4 * 2 + 6) * PARAMS / GIB, rel=0.01)


def test_separate_pools_wait_for_the_slower_and_lose_when_the_split_is_wrong():
    starved, best = plan(rollout={"gpus": 1}), plan(rollout={"gpus": "auto"})
    assert starved["step_time_s"] == pytest.approx(starved["step_breakdown_s"]["rollout"])
    assert best["days"] < plan()["days"] < starved["days"]
    assert best["days"] == pytest.approx(min(plan(rollout={"gpus": gpus})["days"] for gpus in (4, 8, 12)))
    assert plan()["placements"][0] == {name: best[name] for name in plan()["placements"][0]}


@pytest.mark.parametrize("pool", [None, "auto"])
@pytest.mark.parametrize(("model", "counts"), [("llama-3.1-8b", (5, 8, 13, 16, 24)), ("qwen3-30b-a3b", (24, 32, 40))])
def test_more_gpus_are_never_slower(model, counts, pool):
    plans = [plan(model=model, gpus=gpus, rollout={"gpus": pool}) for gpus in counts]
    assert all(each["fits"] and each["gpus"] <= gpus for each, gpus in zip(plans, counts, strict=True))
    assert all(more["days"] <= fewer["days"] for fewer, more in pairwise(plans))


def test_the_sizes_that_are_listed_are_those_that_asking_for_them_gives():
    listed = {each["gpus"]: each["days"] for each in plan()["scaling"] if each["placement"] == "colocated"}
    assert listed[64] == pytest.approx(plan(gpus=64)["days"]) == days_by_nodes(job_of(RL), 64)[64]


def test_doubling_the_most_useful_gpus_saves_less_than_a_fifth():
    most = plan()["most_useful_gpus"]
    assert plan(gpus=2 * most)["days"] > 0.8 * plan(gpus=most)["days"]
    assert plan(gpus=most // 2)["days"] < 0.8 * plan(gpus=most // 4)["days"]


def test_a_deadline_finds_the_fewest_nodes_that_make_it():
    deadline_days = (plan(gpus=16)["days"] + plan(gpus=24)["days"]) / 2
    found = plan(gpus=None, deadline_days=deadline_days)
    assert (found["gpus"], found["days"], found["meets_target"]) == (24, plan(gpus=24)["days"], True)


def test_a_deadline_that_the_longest_answers_rule_out_says_so():
    found = plan(gpus=None, deadline_days=0.001)
    assert (found["fits"], found["meets_target"]) == (True, False)
    assert "longest answer" in found["reason"]


@pytest.mark.parametrize(
    ("changes", "measured"),
    [
        ({"gpus": 32, "max_tokens": 30720}, (357.41, 107.71, 269.8, 790.1)),
        ({"gpus": 64, "max_tokens": 30720}, (150.72, 70.26, 133.41, 365.28)),
        ({"gpus": 128, "max_tokens": 30720}, (177.85, 53.92, 113.81, 356.3)),
        ({"gpus": 16, "max_tokens": 10240, "stack": "megatron"}, (207, 119, 344, 699)),
        (
            {
                "gpus": 128,
                "max_tokens": 10240,
                "stack": "megatron",
                "model": "qwen3-30b-a3b",
                "algorithm": "grpo",
                "samples_per_update": 2048,
            },
            (348.05, 28.73, 86.27, 497.89),
        ),
    ],
)
def test_the_phases_shares_are_near_those_that_verl_publishes(changes, measured):
    """None of these rows is fitted. They give no lengths, so the answers' mean is a guess."""
    verl = {"model": "qwen2-7b", "hardware": "h20", "algorithm": "dapo", "stack": "fsdp", "response_tokens": 1500}
    found = plan(**verl | {"prompts_per_step": 512, "samples_per_update": 512} | changes)
    shares = [found["step_breakdown_s"][name] / found["step_time_s"] for name in ("rollout", "log_probs", "update")]
    assert shares == pytest.approx([phase_s / measured[-1] for phase_s in measured[:-1]], abs=0.2)


@pytest.mark.parametrize(
    ("model", "gpus", "least_s", "most_s"), [("qwen3-30b-a3b", 32, 4, 16), ("qwen3-235b-a22b", 128, 20, 59)]
)
def test_weights_sync_about_as_fast_as_verls_manual_says(model, gpus, least_s, most_s):
    """It gives 4 to 16 s and 24 to 59 s. The rate is fitted to NeMo RL, which is at the quick end."""
    assert least_s <= plan(model=model, gpus=gpus)["step_breakdown_s"]["weight_sync"] <= most_s


def test_a_slow_network_limits_the_sync():
    """Eight links of 1 Gbit/s carry 1 GB/s."""
    slow = {"accelerator": "h100-sxm", "node_network_gbit_per_gpu": 1}
    assert plan(hardware=slow, rollout={"gpus": 8})["step_breakdown_s"]["weight_sync"] > 2 * PARAMS / 1e9


@pytest.mark.parametrize("faster", [{"precision": "fp8"}, {"speculative": {"drafter": "eagle"}}])
def test_a_faster_engine_shortens_only_the_rollout(faster):
    before, after = plan()["step_breakdown_s"], plan(rollout=faster)["step_breakdown_s"]
    assert after["rollout"] < before["rollout"]
    assert after["update"] == before["update"]


def test_the_range_says_that_it_rests_on_one_framework():
    assert any("but NeMo RL" in warning for warning in plan()["warnings"])


def test_a_cap_far_beyond_the_longest_usual_answer_is_a_warning():
    assert [any("loops" in each for each in plan(max_tokens=cap)["warnings"]) for cap in (4096, "64k")] == [False, True]


def test_a_job_that_does_not_fit_names_the_role_and_gpus_on_which_it_does():
    found = plan(model="llama-3.1-70b", gpus=8)
    enough = int(found["reason"].removesuffix(" GPUs.").rpartition(" ")[2])
    assert (found["fits"], found["bottleneck"], plan(model="llama-3.1-70b", gpus=enough)["fits"]) == (
        False,
        "memory",
        True,
    )
    assert found["reason"].startswith("The trainer needs")
    assert plan(model="llama-3.1-70b", gpus=33, rollout={"gpus": 1})["reason"].startswith("The rollout engine does not")
    assert "on a host that has 16" in plan(hardware={"accelerator": "h100-sxm", "host_memory_gib": 16})["reason"]


def test_experts_spread_wider_than_the_trainers_pool_do_not_fit():
    found = plan(model="qwen3-30b-a3b", hardware="gb200", rollout={"gpus": 8}, trainer={"layout": {"ep": 16}})
    assert found["fits"] is False
    assert found["reason"].startswith("trainer.layout cannot run on the trainer's 8 GPUs")


def test_a_stack_that_cannot_run_on_the_trainers_one_gpu_says_why():
    offloading = {"stack": "fsdp", "recipe": {"offload": "optimizer"}}
    found = plan(model="llama-3.2-1b", gpus=5, rollout={"gpus": 4}, trainer=offloading)
    assert any("at least 2 ranks" in warning for warning in found["warnings"])


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"gpus": None}, "gpus", "deadline_days"),
        ({"rollout": {"gpus": 16}}, "rollout.gpus", "Leave some"),
        ({"rollout": {"gpus": "many"}}, "rollout.gpus", "auto"),
        ({"max_tokens": 1100}, "max_tokens", "at least 1,200"),
        ({"samples_per_update": 4096}, "samples_per_update", "only 2,048"),
        ({"prompts_per_step": "1M"}, "prompts_per_step", "at most"),
        ({"model": "lama"}, "model", "Unknown model"),
        ({"trainer": {"layout": {"tp": 3}}}, "trainer.layout.tp", "32 attention heads"),
        ({"trainer": {"layout": {"tp": 8, "pp": 4}}}, "trainer.layout", "has 16 GPUs"),
        ({"rollout": {"layout": {"tp": 32}}}, "rollout.layout", "at least 32"),
        ({"rollout": {"speculative": {"drafter": "llama-3.1-70b"}}}, "rollout.speculative.drafter", "quicker"),
    ],
)
def test_bad_input_is_refused_at_its_field(changes, field, words):
    error = refusal(RL | changes)
    assert (error["field"], words in error["message"]) == (field, True)
