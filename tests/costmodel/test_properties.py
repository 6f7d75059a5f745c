"""What must hold for any job. The examples are drawn the same way on every run."""

import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from costmodel import SpecError, estimate
from costmodel.catalog.builtin import builtin_catalog
from planner.presentation.kinds import summarise
from tests.costmodel.specs import datasheet

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
models = st.sampled_from(sorted(builtin_catalog().models))
accelerators = st.sampled_from(sorted(builtin_catalog().accelerators))
precisions = st.sampled_from(["bf16", "fp16", "fp8", "fp4"])


def powers(least, most):
    return st.integers(least, most).map(lambda power: 2**power)


training = st.fixed_dictionaries(
    {
        "kind": st.just("training"),
        "model": models,
        "hardware": accelerators,
        "tokens": powers(20, 44),
        "seq_len": powers(7, 15),
        "gpus": powers(0, 12),
        "precision": precisions,
        "method": st.sampled_from(["full", "full", "lora", "qlora"]),
        "stack": st.fixed_dictionaries(
            {
                "name": st.sampled_from(["megatron", "fsdp", "deepspeed", "jax", "nanotron"]),
                "year": st.integers(2021, 2026),
            }
        ),
    }
)
serving = st.fixed_dictionaries(
    {
        "kind": st.just("inference"),
        "model": models,
        "hardware": accelerators,
        "input_tokens": powers(0, 15),
        "output_tokens": powers(0, 12),
        "precision": precisions | st.just("int4"),
        "load": st.one_of(
            st.fixed_dictionaries({"batch": powers(0, 10)}),
            st.fixed_dictionaries({"concurrency": powers(0, 12)}),
            st.just({"saturated": True}),
            st.fixed_dictionaries({"requests_per_s": powers(-6, 12)}),
        ),
    },
    optional={"gpus": powers(0, 6), "slo": st.fixed_dictionaries({"ttft_ms": powers(3, 14), "tpot_ms": powers(0, 8)})},
)
edges = st.integers(1, 100_000)
matmuls = st.fixed_dictionaries(
    {"kind": st.just("matmul"), "hardware": accelerators, "m": edges, "n": edges, "k": edges, "precision": precisions}
)
upgrades = st.sampled_from(["memory_bandwidth_gb_s", "scale_up_gb_s_per_direction", "tflops", "tdp_w"])


def answer(spec):
    try:
        result = estimate(spec)
    except SpecError:
        assume(False)
    assert summarise(json.loads(json.dumps(result, allow_nan=False))).answer
    return result


def upgraded(key, figure):
    sheet = datasheet(key)["accelerator"]
    return datasheet(key, **{name: 1.5 * value for name, value in sheet.items() if name.endswith(figure) and value})


@seeded
@given(training)
def test_training_parts_sum_to_their_totals_and_nothing_beats_the_peak(spec):
    result = answer(spec)
    days = result["days_breakdown"]
    assert sum(days.values()) == pytest.approx(result["days"])
    assert sum(days.values()) - days["failures"] == pytest.approx(result["days"] * result["goodput"])
    assert all(part >= -1e-9 * result["days"] for name, part in days.items() if name != "exact_count")
    assert sum(result["memory_breakdown_gib"].values()) == pytest.approx(result["memory_gib"])
    assert 0 < result["mfu"] <= result["ranges"]["mfu"]["high"] <= 1 + 1e-9
    assert all(span["low"] <= result[name] <= span["high"] for name, span in result["ranges"].items())


@seeded
@given(training, upgrades)
def test_faster_hardware_never_trains_slower(spec, figure):
    result = answer(spec)
    faster = estimate(spec | {"hardware": upgraded(spec["hardware"], figure), "layout": result["layout"]})
    assert faster["step_time_s"] <= result["step_time_s"] * (1 + 1e-9)


@seeded
@given(serving)
def test_serving_never_beats_the_roofline(spec):
    result = answer(spec)
    assert 0 < result["mfu"] < 1
    assert 0 < result["mbu"] < 1
    assert sum(result["memory_breakdown_gib"].values()) == pytest.approx(result["memory_gib"])
    assert result["tpot_ms"] is None or result["tpot_ms"] >= result["roofline"]["decode_step_ms"]
    assert all(point["decode_step_ms"] >= point["roofline_step_ms"] for point in result["curve"])


@seeded
@given(serving, upgrades)
def test_faster_hardware_never_serves_slower(spec, figure):
    spec = spec | {"load": {"concurrency": 32}}
    result = answer(spec)
    faster = estimate(spec | {"hardware": upgraded(spec["hardware"], figure), "layout": result["layout"]})
    assert faster["output_tokens_per_s"] >= result["output_tokens_per_s"] * (1 - 1e-9)


@seeded
@given(matmuls, upgrades)
def test_a_matmul_never_beats_the_roofline_nor_slows_on_faster_hardware(spec, figure):
    result = answer(spec)
    assert result["roofline_us"] * (1 - 1e-9) <= result["ranges"]["time_us"]["low"] <= result["time_us"]
    assert estimate(spec | {"hardware": upgraded(spec["hardware"], figure)})["time_us"] <= result["time_us"] * (
        1 + 1e-9
    )
