"""Why the cheapest of some results is the cheapest."""

import math

import pytest

import costmodel
from costmodel.catalog.builtin import builtin_catalog
from planner.comparisons import costs
from planner.comparisons.summary import compare_results
from planner.presentation.words import count, number, percent, usd
from tests.support.specs import FINE_TUNE, OFFLINE, POOLS, RL, SERVING, SIZED, TRAINING

MATMUL = {"kind": "matmul", "m": 4096, "n": 4096, "k": 4096}


def on(accelerator, price, spec=TRAINING):
    return spec | {"hardware": {"accelerator": accelerator, "usd_per_gpu_hour": price}}


def compared(**specs):
    named = [(name, spec, costmodel.estimate(spec)) for name, spec in specs.items()]
    (summary,) = compare_results(named, builtin_catalog())
    return summary, *(result for *_, result in named)


def test_of_three_gpus_each_dearer_one_is_explained_by_its_price_and_its_hours():
    summary, a100, h100, b200 = compared(Ampere=on("a100", 2), Hopper=on("h100", 3), Blackwell=on("b200", 12))
    assert summary.answer.endswith(f"“Hopper” is the cheapest, at {usd(3 * h100['gpu_hours'])}.")
    assert summary.why_title == "Why “Hopper” is the cheapest"
    against_a100, against_b200 = summary.why
    assert against_a100.startswith(
        f"It costs {usd(2 * a100['gpu_hours'] - 3 * h100['gpu_hours'])} less than “Ampere”. "
        f"It needs {percent(1 - h100['gpu_hours'] / a100['gpu_hours'])} fewer GPU-hours "
        f"({count(h100['gpu_hours'])} against {count(a100['gpu_hours'])}), "
        "which more than makes up for a higher price for each ($3.00 against $2.00). "
        "The saving in GPU-hours comes from faster GPUs (989 TFLOP/s at peak against 312), despite using less"
    )
    assert "It pays 75% less for a GPU-hour ($3.00 against $12.00), which more than makes up for more" in against_b200
    assert (
        "The extra GPU-hours come from slower GPUs (989 TFLOP/s at peak against 2,250), "
        f"despite using more of the peak ({percent(h100['mfu'])} MFU against {percent(b200['mfu'])})."
    ) in against_b200


@pytest.mark.parametrize(
    "spec",
    [
        TRAINING,
        FINE_TUNE,
        TRAINING | {"objective": "dpo"},
        TRAINING | {"objective": "distill", "teacher": "llama-3.1-8b"},
    ],
)
def test_the_peak_that_is_quoted_is_the_datasheets(spec):
    summary, *_ = compared(Old=on("a100", 9, spec), New=on("h100", 1, spec))
    assert "(989 TFLOP/s at peak against 312)" in summary.why[0]


@pytest.mark.parametrize(
    ("spec", "change", "factors"),
    [
        (TRAINING, {"tokens": "2T"}, costs.TRAINING_FACTORS),
        (RL, {"steps": 500}, costs.RL_FACTORS),
        (OFFLINE, {"output_tokens": 50}, costs.OFFLINE_FACTORS),
    ],
)
def test_the_causes_multiply_to_the_ratio_of_the_gpu_hours(spec, change, factors):
    one, other = costmodel.estimate(spec), costmodel.estimate(spec | change | {"hardware": "a100", "gpus": 16})
    product = math.exp(sum(factor.effect(one, other) for factor in factors))
    assert product == pytest.approx(one["gpu_hours"] / other["gpu_hours"], rel=0.01)


def test_a_service_is_explained_by_the_gpus_that_its_traffic_needs():
    summary, few, many = compared(Few=on("h100", 2, SIZED), Many=on("l4", 2, SIZED))
    gap = 2 * (many["gpus"] - few["gpus"]) * 1e6 / (300 * 100 * 3600)
    assert summary.why[0].startswith(f"It costs {usd(gap)} less than “Many” for a million tokens. At the same $2.00")
    assert summary.why[0].endswith(f"comes from fewer GPUs ({few['gpus']} against {many['gpus']}).")


@pytest.mark.parametrize("spec", [POOLS, SERVING | {"gpus": 3, "layout": {"tp": 2, "pp": 1}}, SIZED | {"prefill": {}}])
def test_the_gpu_hours_quoted_for_a_service_are_its_cost_over_its_price(spec):
    summary, cheap, dear = compared(Cheap=on("h100", 2, spec), Dear=on("l4", 20, SERVING))
    hours = cheap["usd_per_million_output_tokens"] / 2, dear["usd_per_million_output_tokens"] / 20
    assert f"GPU-hours ({count(hours[0])} against {count(hours[1])})" in summary.why[0]


def test_a_busier_service_is_cheaper_for_serving_more():
    summary, idle, busy = compared(Idle=SERVING | {"load": {"concurrency": 1}}, Busy=SERVING)
    served = f"{number(busy['output_tokens_per_s'])} tokens a second against {number(idle['output_tokens_per_s'])}"
    assert summary.why[0].endswith(f"comes from serving more ({served}).")


def test_a_project_is_explained_by_the_stage_that_saves_most():
    def project(**jobs):
        return {"kind": "project", "stages": [{"name": name, "spec": spec} for name, spec in jobs.items()]}

    base = {"run": on("h100", 1), "test": OFFLINE}
    summary, cheap, *_ = compared(
        Cheap=project(**base), Dear=project(**base | {"run": on("h100", 2)}), More=project(**base, again=on("h100", 3))
    )
    hours = cheap["stages"][0]["gpu_hours"]
    assert summary.why[0].endswith(f"It saves most in the stage “run” ({usd(hours)} against {usd(2 * hours)}).")
    assert summary.why[1].endswith(f"It saves most by leaving out the stage “again”, which costs {usd(3 * hours)}.")


def test_a_typed_price_beside_a_listed_one_is_pointed_out_and_a_free_one_divides_nothing():
    summary, *_ = compared(Ours=on("h100", 0), Listed=TRAINING)
    assert "For the same GPU-hours, it pays 100% less" in summary.why[0]
    assert summary.why[0].endswith("Its price was typed into its spec, and the other one is the catalog’s.")


def test_what_is_not_ranked_is_named_and_shows_no_figures_if_it_does_not_fit():
    sheet = {"memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 5000}
    big, unpriced = TRAINING | {"model": "llama-3.1-405b"}, TRAINING | {"hardware": {"accelerator": sheet}}
    summary, *_ = compared(Big=big, New=unpriced, Plain=TRAINING)
    assert summary.caveats == ["“Big” does not fit, so it is not ranked.", "“New” has no price, so it is not ranked."]
    assert summary.table.rows[0].cells == ["Big (does not fit)", "8", *["–"] * 5]


def test_another_name_for_the_same_model_is_the_same_work():
    summary, *_ = compared(Key=on("h100-sxm", 1), Alias=on("H100", 2) | {"model": "Llama 3.2 1B"})
    assert summary.caveats == []


def test_an_operation_has_a_fastest_and_no_cost():
    summary, *_ = compared(Small=MATMUL | {"hardware": "t4", "precision": "fp16"}, Large=MATMUL | {"hardware": "h100"})
    assert (summary.answer.startswith("“Large” is the fastest"), summary.why) == (True, [])
