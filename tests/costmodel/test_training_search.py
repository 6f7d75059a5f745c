import itertools
import shlex

import numpy as np
import pytest

from costmodel import SpecError, estimate
from costmodel.training import space
from costmodel.training.layouts import Layouts
from costmodel.training.search import price_layouts, scaling_curve, with_margin
from costmodel.training.step import lower_bound_s
from tests.costmodel.specs import PLAIN, TRAINING, datasheet, job_of, train

SHAPE = {"layers": 12, "hidden": 4096, "heads": 8, "vocab": 32000}
TIGHT = {"hardware": datasheet("h100-sxm", memory_mib_reported=20000), "seq_len": 4096, "global_batch": 48}
JOBS = [
    TRAINING | TIGHT | {"model": {"shape": SHAPE}},
    TRAINING | TIGHT | {"model": {"shape": SHAPE | {"experts": 4, "intermediate": 4096}}, "stack": "megatron"},
    TRAINING | TIGHT | {"model": {"shape": SHAPE}, "stack": "nanotron", "method": "lora"},
]
DEADLINE = {"gpus": None, "deadline_days": 30}


def megatron_args(result):
    words = shlex.split(result["launch"]["megatron_args"])
    return dict(itertools.pairwise([*words, ""]))


def test_the_search_finds_the_best_of_every_layout_that_could_be_written_down():
    run, rows = job_of(JOBS[0] | {"gpus": 16}).run, []
    choices = ((1, 2, 4, 8), (1, 2, 4, 8), (1, 2, 3, 6), (1, 2), (1, 2, 3, 4, 6, 8, 12), range(4), (0, 1), range(3))
    for tp, pp, vpp, cp, micro_batch, zero_stage, parallel, recompute in itertools.product(*choices):
        dp = 16 / (tp * pp * cp)
        runs = dp >= 1 and 48 % (dp * micro_batch) == 0 and (zero_stage < 2 or pp == 1)
        if runs and (vpp == 1 or (pp > 1 and 12 % (pp * vpp) == 0 and 48 % (dp * micro_batch * pp) == 0)):
            sizes = {"tp": tp, "pp": pp, "vpp": vpp, "cp": cp, "dp": dp, "micro_batch": micro_batch, "zero_group": dp}
            rows.append(Layouts.one(**sizes, zero_stage=zero_stage, sequence_parallel=parallel, recompute=recompute))
    fastest_s = with_margin(run, price_layouts(run, Layouts.stacked(rows))).step_s.min()
    assert estimate(JOBS[0] | {"gpus": 16})["step_time_s"] <= 1.01 * fastest_s


@pytest.mark.parametrize("spec", JOBS)
def test_pruning_never_drops_a_best_layout(spec):
    run, expected = job_of(spec).run, {}
    for gpus in range(8, 1025, 8):
        try:
            days = with_margin(run, price_layouts(run, space.on_gpus(run.workload, run.pinned, gpus))).days
        except SpecError:
            continue
        if len(days) and days.min() < min(expected.values(), default=np.inf):
            expected[gpus] = days.min()
    curve = scaling_curve(run, most_gpus=1024)
    assert len(expected) > 5
    assert dict(zip(curve.gpus, curve.days, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("spec", JOBS)
def test_no_layout_is_faster_than_its_lower_bound(spec):
    run = job_of(spec).run
    layouts = space.on_gpus(run.workload, run.pinned, 48)
    assert (lower_bound_s(run.workload, layouts) <= price_layouts(run, layouts).step_s).all()


def test_the_chosen_layout_keeps_a_margin_and_gives_the_same_plan_when_handed_back():
    result = train()
    assert result["memory_gib"] <= 0.95 * 81559 / 1024
    assert train(layout=result["layout"])["days"] == pytest.approx(result["days"])


def test_alternatives_divide_the_work_differently_and_are_no_faster():
    result = train()
    options = [result, *result["alternatives"]]
    kinds = {
        (*(option["layout"][name] for name in ("tp", "pp", "cp")), option["layout"]["zero_stage"] > 1)
        for option in options
    }
    assert len(kinds) == len(options) == 5
    assert all(1.01 * option["step_time_s"] >= result["step_time_s"] for option in options)


def test_a_small_model_gets_plain_data_parallelism():
    layout = train(model="llama-3.2-1b", gpus=8, seq_len=2048)["layout"]
    assert [layout[name] for name in ("tp", "pp", "cp", "recompute")] == [1, 1, 1, "none"]


@pytest.mark.parametrize("global_batch", [2048, None])
def test_a_deadline_gets_the_fewest_whole_nodes(global_batch):
    result = train(**DEADLINE, global_batch=global_batch)
    assert (result["meets_target"], result["gpus"] % 8) == (True, 0)
    assert result["days"] <= 30 < train(gpus=result["gpus"] - 8, global_batch=global_batch)["days"]


def test_more_gpus_make_the_deadline_at_the_slow_end():
    result = train(**DEADLINE)
    assert result["gpus_at_slow_end"] > result["gpus"]
    assert train(gpus=result["gpus_at_slow_end"])["ranges"]["days"]["high"] <= 30 * 1.01


def test_a_budget_gets_the_fastest_plan_on_the_frontier_within_it():
    result = train(gpus=None, budget_usd="22M")
    frontier = result["frontier"]
    assert result["meets_target"]
    assert result["cost_usd"] <= 22e6 < frontier[-1]["cost_usd"]
    assert result["days"] <= 1.01 * min(point["days"] for point in frontier if point["cost_usd"] <= 22e6)
    assert all(a["days"] > b["days"] and a["cost_usd"] <= b["cost_usd"] for a, b in itertools.pairwise(frontier))


@pytest.mark.parametrize(
    ("target", "binds"),
    [
        ({"gpus": None, "deadline_days": 0.1}, "deadline binds"),
        ({"gpus": None, "budget_usd": 1000}, "budget binds"),
        (DEADLINE | {"budget_usd": "1M"}, "cheapest plan in time"),
        ({"deadline_days": 30}, "Leave gpus out"),
    ],
)
def test_an_impossible_target_says_what_binds_and_gives_the_nearest_plan(target, binds):
    result = train(**target)
    assert (result["meets_target"], result["fits"]) == (False, True)
    assert binds in result["reason"]


def test_gpus_that_the_batch_cannot_use_are_left_out_with_a_warning():
    result = train(gpus=1000)
    assert result["gpus"] < 1000
    assert "global_batch" in result["warnings"][0]
    assert train(gpus=1000, global_batch=None)["gpus"] == 1000


def test_megatron_arguments_carry_the_layout():
    layout = PLAIN | {"tp": 4, "pp": 4, "vpp": 5, "cp": 2, "zero_stage": 1, "recompute": "full"}
    args = megatron_args(train(layout=layout, precision="fp8"))
    expected = {
        "--tensor-model-parallel-size": "4",
        "--pipeline-model-parallel-size": "4",
        "--context-parallel-size": "2",
        "--num-layers-per-virtual-pipeline-stage": "4",
        "--global-batch-size": "2048",
        "--recompute-granularity": "full",
        "--fp8-format": "hybrid",
    }
    assert expected.items() <= args.items()
    assert {"--sequence-parallel", "--use-distributed-optimizer"} <= set(args)


@pytest.mark.parametrize(("pp", "vpp"), [(3, 1), (6, 2), (12, 7), (32, 1)])
def test_an_uneven_pipeline_is_written_out_with_every_layer_once(pp, vpp):
    text = megatron_args(train(gpus=64 * pp, layout={"tp": 8, "pp": pp, "vpp": vpp}))[
        "--pipeline-model-parallel-layout"
    ]
    assert (text[0], text.count("t"), text.count("|"), text[-1]) == ("E", 80, pp * vpp - 1, "L")


def test_fsdp_settings_carry_the_layout():
    layout = PLAIN | {"zero_stage": 3, "zero_group": 128, "recompute": "full"}
    settings = train(gpus=512, stack="fsdp", layout=layout)["launch"]["fsdp_settings"]
    assert settings["mesh"] == {"pp": 1, "dp_replicate": 4, "dp_shard": 128, "cp": 1, "tp": 1}
    assert (settings["sharding_strategy"], settings["checkpointed_layers"]) == ("HYBRID_SHARD", 80)
    assert settings["gradient_accumulation_steps"] == 4
