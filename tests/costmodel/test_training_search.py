import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from costmodel import SpecError, estimate
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import KINDS
from costmodel.training import space
from costmodel.training.bounds import Replicas
from costmodel.training.layouts import BatchedLayouts
from costmodel.training.pipeline import pipeline
from costmodel.training.recipe import STACK_DEFAULTS
from costmodel.training.search import PricedLayouts, at_counts, plans, price_layouts, with_margin
from costmodel.training.step import training_step
from tests.costmodel.specs import PLAIN, TRAINING, datasheet, job_of, refusal, train

SHAPE = {"layers": 12, "hidden": 4096, "heads": 8, "vocab": 32000}
HARDWARE = datasheet("h100-sxm", memory_mib_reported=20000) | {"usd_per_gpu_hour": 2}
TIGHT = {"hardware": HARDWARE, "seq_len": 4096, "global_batch": 48}
JOBS = [
    TRAINING | TIGHT | {"model": {"shape": SHAPE}},
    TRAINING | TIGHT | {"model": {"shape": SHAPE | {"experts": 4, "intermediate": 4096}}, "stack": "megatron"},
    TRAINING | TIGHT | {"model": {"shape": SHAPE}, "stack": "nanotron", "method": "lora"},
]
TUNE = {"kind": "training", "model": "llama-3.1-8b", "dataset": {"examples": 50_000, "mean_tokens": 600}}
TUNES = [
    TUNE | {"hardware": "l40s", "method": "lora"},
    TUNE | {"hardware": "a100-sxm-80gb", "stack": "deepspeed", "global_batch": 60},
    TUNE | {"hardware": "h100-sxm", "stack": "fsdp", "seq_len": 8192},
]
OPEN_JOBS = [
    *JOBS[:2],
    *(spec | {"global_batch": None, "tokens": "20B"} for spec in JOBS[:2]),
    JOBS[0] | {"layout": {"tp": 1, "recompute": "full"}, "global_batch": 360},
    *TUNES,
]
DEADLINE = {"gpus": None, "deadline_days": 30}


def same_plan(result):
    return result["gpus"], result["global_batch"], result["layout"], f"{result['days']:.10g}"


def days_of(result):
    return result["days"] if result["fits"] else np.inf


def test_the_search_finds_the_best_of_every_layout_that_could_be_written_down():
    run, rows = job_of(JOBS[0] | {"gpus": 16}).run, []
    choices = ((1, 2, 4, 8), (1, 2, 4, 8), (1, 2, 3, 6), (1, 2), (1, 2, 3, 4, 6, 8, 12), (0, 1), (0, 1), range(3))
    for tp, pp, vpp, cp, micro_batch, zero_stage, parallel, recompute in itertools.product(*choices):
        dp = 16 / (tp * pp * cp)
        runs = dp >= 1 and 48 % (dp * micro_batch) == 0
        if runs and (vpp == 1 or (pp > 1 and 12 % (pp * vpp) == 0 and 48 % (dp * micro_batch * pp) == 0)):
            sizes = {"tp": tp, "pp": pp, "vpp": vpp, "cp": cp, "dp": dp, "micro_batch": micro_batch, "zero_group": dp}
            others = {"zero_stage": zero_stage, "sequence_parallel": parallel, "recompute": recompute}
            rows.append(BatchedLayouts.one(**sizes, **others, global_batch=48))
    fastest_s = with_margin(run, price_layouts(run, BatchedLayouts.stacked(rows))).step_s.min()
    assert estimate(JOBS[0] | {"gpus": 16})["step_time_s"] <= 1.01 * fastest_s


@pytest.mark.parametrize("spec", JOBS)
def test_pruning_never_drops_a_best_layout(spec):
    scope = replace(job_of(spec | {"gpus": 1024}).scope, whole_nodes_only=True)
    run, fastest, has_margin = scope.run, {}, False
    for gpus in range(8, 1025, 8):
        try:
            layouts = space.on_gpus(run.workload, run.pinned, gpus)
        except SpecError:
            continue
        priced = price_layouts(run, layouts)
        has_margin = has_margin or bool(with_margin(run, priced))
        fits = priced.memory_bytes <= run.workload.device.memory_bytes
        fitting = with_margin(run, priced) if has_margin else priced[fits]
        if fitting and fitting.days.min() < min(fastest.values(), default=np.inf):
            fastest[gpus] = fitting.days.min()
    curve = plans(scope)
    assert len(fastest) > 5
    assert list(curve.gpus) == list(fastest)
    assert all(1 <= ratio <= 1.01 for ratio in curve.days / list(fastest.values()))


def every_layout(scope):
    tables = [scope.stages[scope.stages_for([pp])].cross("pp", [pp]) for pp in scope.depths]
    return scope.variants(BatchedLayouts.stacked([table[scope.allows(table)] for table in tables]))


@pytest.mark.parametrize("spec", [*JOBS, *(spec | {"global_batch": None, "tokens": "4B"} for spec in JOBS), *TUNES])
def test_a_search_for_some_counts_finds_what_pricing_every_layout_does(spec):
    scope = job_of(spec | {"gpus": 136}).scope
    priced = price_layouts(scope.run, every_layout(scope))
    roomy = with_margin(scope.run, priced)
    tight = priced[(priced.memory_bytes <= scope.run.workload.device.memory_bytes) & (priced.gpus < roomy.gpus.min())]
    options, counts = PricedLayouts.stacked([roomy, tight]), [7, 20, 56, 136]
    found = plans(scope, at_counts(counts))
    for gpus in counts:
        within, plan = options[options.gpus <= gpus], found[found.gpus <= gpus][-1:]
        assert len(plan) == min(len(within), 1)
        if within:
            assert plan.gpus == within.gpus[within.days.argmin()]
            assert 1 <= plan.days / within.days.min() <= 1.01


@pytest.mark.parametrize("stack", STACK_DEFAULTS)
@pytest.mark.parametrize(
    "job",
    [
        JOBS[0],
        JOBS[1] | {"model": {"shape": SHAPE | {"experts": 4, "intermediate": 8192}}, "precision": "fp8"},
        JOBS[0] | {"method": "qlora", "seq_len": 8192},
        JOBS[0] | {"recipe": {"offload": ["optimizer", "activations"]}},
    ],
)
def test_no_layout_is_faster_or_leaner_than_its_bounds(job, stack):
    run = job_of(job | {"stack": stack, "gpus": 24}).run
    workload, layouts = run.workload, space.on_gpus(run.workload, run.pinned, 24)
    step, rows = training_step(workload, layouts), np.arange(len(layouts))
    plain = replace(layouts, vpp=np.ones(len(layouts)), zero_stage=0 * layouts.dp, recompute=0 * layouts.dp)
    replicas, rounding = Replicas.of(plain, pipeline(workload, plain)), 1 + 1e-12
    memory = replicas.least_memory(workload, layouts, rows)
    assert (memory.total_bytes <= rounding * step.memory_bytes).all()
    assert (replicas.least_step_s(workload, layouts, rows, memory.recompute_fraction) <= rounding * step.time_s).all()
    quickest = replace(plain, vpp=space.most_vpp(workload, run.pinned, plain))
    assert (replicas.least_step_s(workload, quickest, rows) <= rounding * step.time_s).all()
    leanest_bytes = replicas.leanest_bytes(workload, plain, rows, space.zero_stages(workload, run.pinned))
    assert (leanest_bytes <= rounding * step.memory_bytes).all()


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
    assert same_plan(result) == same_plan(train(gpus=result["gpus"], global_batch=global_batch))
    assert result["days"] <= 30 < train(gpus=result["gpus"] - 8, global_batch=global_batch)["days"]


def test_more_gpus_make_the_deadline_at_the_slow_end():
    result = train(**DEADLINE)
    assert result["gpus_at_slow_end"] > result["gpus"]
    assert train(gpus=result["gpus_at_slow_end"])["ranges"]["days"]["high"] <= 30


def test_a_budget_gets_the_fastest_plan_on_the_frontier_within_it():
    result = train(gpus=None, budget_usd="22M")
    frontier = result["frontier"]
    assert result["meets_target"]
    assert result["cost_usd"] <= 22e6 < frontier[-1]["cost_usd"]
    assert result["days"] <= min(point["days"] for point in frontier if point["cost_usd"] <= 22e6)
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


@pytest.mark.parametrize(("seed", "spec"), list(enumerate(OPEN_JOBS)))
def test_more_gpus_are_never_slower(seed, spec):
    draw = random.Random(seed)
    nodes = draw.randrange(5, 40)
    counts = {*draw.sample(range(1, 8), 2), 8, *draw.sample(range(9, 80), 3), 8 * nodes, 8 * nodes + 3, 8 * nodes + 8}
    results = {gpus: estimate(spec | {"gpus": gpus}) for gpus in sorted(counts)}
    for fewer, more in itertools.pairwise(results.values()):
        assert days_of(more) <= days_of(fewer) * (1 + 1e-12)
    for gpus, result in results.items():
        said = any(f"uses {result['gpus']:,} of the {gpus:,} GPUs" in warning for warning in result["warnings"])
        assert result["gpus"] <= gpus
        assert said == (result["gpus"] < gpus)
    handed_back = estimate(spec | {key: result[key] for key in ("gpus", "layout", "global_batch")})
    assert same_plan(handed_back) == same_plan(result)


@pytest.mark.parametrize(("seed", "spec"), list(enumerate([*OPEN_JOBS, JOBS[0] | {"layout": {"tp": 4, "pp": 2}}])))
def test_a_target_gives_what_its_nodes_give_and_a_looser_deadline_needs_no_more(seed, spec):
    def on(gpus):
        return estimate(spec | {"gpus": gpus})

    def days_on(gpus):
        try:
            return days_of(on(gpus))
        except SpecError:  # no GPUs, or a pinned layout that does not share out the batch
            return np.inf

    draw = random.Random(seed)
    known, needed = on(24 * draw.choice([2, 4])), []
    for slack in (1 + 1e-9, draw.uniform(1.01, 2)):
        result = estimate(spec | {"gpus": None, "deadline_days": slack * known["days"]})
        needed.append(-(-result["gpus"] // 8) * 8)
        assert result["meets_target"]
        assert same_plan(result) == same_plan(on(needed[-1]))
        assert days_on(needed[-1] - 8) > slack * known["days"]
    assert needed[1] <= needed[0]

    bought = estimate(spec | {"gpus": None, "budget_usd": (1 + 1e-9) * known["cost_usd"]})
    assert bought["meets_target"]
    assert bought["days"] <= known["days"] * (1 + 1e-12)
    assert same_plan(bought) == same_plan(on(bought["gpus"]))
    point = draw.choice(bought["frontier"])
    assert on(point["gpus"])["days"] == pytest.approx(point["days"], rel=1e-12)


def test_the_days_offered_for_a_request_are_those_of_each_number_of_nodes():
    spec = {key: value for key, value in OPEN_JOBS[3].items() if key != "gpus"}
    days = KINDS["training"].demand(spec).days_by_gpus(spec, builtin_catalog(), 100)
    for gpus in range(64, 100, 8):
        offered = min(each for count, each in days.items() if count <= gpus)
        assert offered == pytest.approx(estimate(spec | {"gpus": gpus})["days"], rel=1e-12)


@pytest.mark.parametrize(
    ("spec", "round_gpus", "gpus"),
    [
        ({"model": "deepseek-v3", "tokens": "2T", "seq_len": None, "global_batch": None}, 2048, 2056),
        ({"model": "qwen3-30b-a3b", "tokens": "10T", "seq_len": None, "global_batch": 4096}, 768, 992),
    ],
)
def test_an_awkward_count_leaves_gpus_unused_rather_than_take_a_poor_layout(spec, round_gpus, gpus):
    result, fewer = train(**spec, gpus=gpus), train(**spec, gpus=round_gpus)
    assert result["gpus"] < gpus
    assert result["days"] <= fewer["days"]
    assert f"of the {gpus:,} GPUs" in result["warnings"][0]


def test_gpus_that_the_batch_cannot_use_are_left_out_with_a_warning():
    result = train(gpus=1000)
    assert result["gpus"] < 1000
    assert "global_batch" in result["warnings"][0]
    assert train(model="llama-3.1-8b", gpus=1000, global_batch=None)["gpus"] == 1000


def test_a_layout_that_gives_tp_and_pp_stays_on_the_gpus_given():
    slow = {"model": "llama-3.1-8b", "hardware": {"accelerator": "h100-sxm", "node_network_gbit_per_gpu": 1}}
    slow |= {"gpus": 16, "global_batch": 16}
    assert train(**slow, layout={"zero_stage": 3, "pp": 1})["gpus"] == 8
    assert train(**slow, layout=PLAIN | {"zero_stage": 3})["gpus"] == 16
    assert refusal(TRAINING | {"gpus": 1000, "layout": {"tp": 8, "pp": 1}})["field"] == "global_batch"


@pytest.mark.parametrize(
    ("spec", "sequences"),
    [
        ({"tokens": "2T", "seq_len": 4096, "gpus": 2048}, 2**22 / 4096),  # as Llama 2
        ({"tokens": "15T", "seq_len": 8192, "gpus": 4096}, 2**24 / 8192),  # as Llama 3
        ({"tokens": "20M", "seq_len": 4096, "gpus": 4, "method": "qlora"}, 16),
    ],
)
def test_a_round_count_gets_the_usual_batch_and_uses_every_gpu(spec, sequences):
    result = train(**spec, global_batch=None)
    assert (result["gpus"], result["global_batch"]) == (spec["gpus"], sequences)


def test_the_batch_grows_only_where_the_gpus_need_it_and_at_most_fourfold():
    usual = 128  # 4 × √16B is 506,000 tokens
    spec = {"model": "llama-3.1-8b", "tokens": "16B", "seq_len": 4096, "global_batch": None}
    for gpus in (72, 200, 1000):
        assert usual / 2 < train(**spec, gpus=gpus)["global_batch"] <= usual
    result = train(**spec, stack="hf", gpus=2048)
    assert result["gpus"] == result["global_batch"] == 4 * usual
    assert "Give a global_batch to use more" in result["warnings"][0]
    assert f"about {usual} is usual" in result["warnings"][1]


def test_a_small_fine_tune_with_a_deadline_gets_a_whole_node():
    assert estimate(TUNE | {"hardware": "h100-sxm", "method": "lora", "deadline_days": 7})["gpus"] == 8


@pytest.mark.parametrize(("offload", "least_stage"), [("optimizer", 1), ("params", 3)])
@pytest.mark.parametrize("gpus", [1, 8])
def test_deepspeed_offloads_only_at_a_stage_that_can(offload, least_stage, gpus):
    result = estimate(TUNES[1] | {"recipe": {"offload": offload}, "method": "lora", "gpus": gpus})
    assert min(option["layout"]["zero_stage"] for option in [result, *result["alternatives"]]) >= least_stage


@pytest.mark.parametrize(("given", "stage"), [({"zero_stage": 1}, 1), ({"zero_stage": 2}, 2), ({}, 3)])
def test_a_zero_group_keeps_its_stage_and_with_none_means_stage_3(given, stage):
    layout = train(model="llama-3.1-8b", gpus=64, layout={"tp": 1, "pp": 1, "zero_group": 8} | given)["layout"]
    assert (layout["zero_stage"], layout["zero_group"]) == (stage, 8)


def test_a_deadline_with_a_batch_that_no_whole_node_divides_uses_part_of_one():
    result = estimate(TUNES[0] | {"global_batch": 7, "deadline_days": 7})
    assert result["gpus"] == 7
    assert "uses 7 of the 8 GPUs" in result["warnings"][0]


def test_a_host_too_small_for_all_its_gpus_offloads_gets_fewer_of_them():
    spec = TUNES[0] | {
        "gpus": 8,
        "recipe": {"offload": "activations"},
        "layout": {"micro_batch": 1, "recompute": "full"},
    }
    host_gib = 0.6 * estimate(spec)["host_memory_gib"]
    result = estimate(spec | {"hardware": {"accelerator": "l40s", "host_memory_gib": host_gib}})
    assert (result["fits"], result["gpus"]) == (True, 4)
