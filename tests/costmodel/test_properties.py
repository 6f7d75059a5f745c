"""What must hold for any job. The examples are drawn the same way on every run."""

import json
import math
from dataclasses import dataclass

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

GIB, DAY_S = 2**30, 86_400
H100_FLOPS_PER_S, H100_BYTES_PER_S = 989e12, 3.35e12  # The dense bf16 peak and the memory bandwidth.


@dataclass(frozen=True)
class Llama:
    """A dense model with grouped-query attention and a gated MLP, counted from its shapes."""

    layers: int
    heads: int
    kv_heads: int
    ffn: int
    vocab: int
    head_dim: int = 128

    @property
    def hidden(self):
        return self.heads * self.head_dim

    @property
    def matmul_params(self):
        """The query, output, key and value projections, the MLP's three, and the LM head."""
        attention = 2 * self.hidden * (self.heads + self.kv_heads) * self.head_dim
        return self.layers * (attention + 3 * self.hidden * self.ffn) + self.vocab * self.hidden

    @property
    def norm_params(self):
        return (2 * self.layers + 1) * self.hidden

    @property
    def params(self):
        return self.matmul_params + self.vocab * self.hidden + self.norm_params

    def params_per_gpu(self, tp):
        """Tensor parallelism splits all but the norms."""
        return (self.params - self.norm_params) / tp + self.norm_params

    @property
    def on_h100s(self):
        config = {"model_type": "llama", "hidden_size": self.hidden, "intermediate_size": self.ffn}
        config |= {"num_hidden_layers": self.layers, "vocab_size": self.vocab, "tie_word_embeddings": False}
        config |= {"num_attention_heads": self.heads, "num_key_value_heads": self.kv_heads}
        return {"model": {"hf_config": config}, "hardware": "h100-sxm", "precision": "bf16"}


llamas = st.builds(Llama, st.integers(2, 40), powers(3, 5), powers(0, 3), powers(11, 14), powers(14, 17))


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
def test_training_never_beats_the_peak(spec):
    result = answer(spec)
    days = result["days_breakdown"]
    assert all(part >= -1e-9 * result["days"] for name, part in days.items() if name != "exact_count")
    assert 0 < result["mfu"] <= result["ranges"]["mfu"]["high"] <= 1 + 1e-9
    assert all(span["low"] <= result[name] <= span["high"] for name, span in result["ranges"].items())


def pretrain(llama, *, tp=1, dp=64, zero_stage=1, seq_len=2048, **more):
    layout = {"tp": tp, "pp": 1, "cp": 1, "micro_batch": 1, "zero_stage": zero_stage, "recompute": "none"}
    run = {"tokens": 2**42, "seq_len": seq_len, "global_batch": 4 * dp, "gpus": tp * dp, "layout": layout}
    return estimate({"kind": "training", "stack": {"name": "megatron"}} | llama.on_h100s | run | more)


@seeded
@given(llamas, powers(9, 14), powers(3, 10), st.integers(10, 120), st.integers(60, 1200))
def test_training_days_follow_from_the_flops_the_step_time_and_the_failures(llama, seq_len, gpus, save_s, restart_s):
    reliability = {"failures_per_gpu_day": 1e-3, "checkpoint_s": save_s, "restart_s": restart_s}
    result = pretrain(llama, dp=gpus, seq_len=seq_len, reliability=reliability)
    days, tokens, peak_flops_per_day = result["days_breakdown"], 2**42, gpus * H100_FLOPS_PER_S * DAY_S
    # A token attends to half the sequence on average, in two matmuls forward and four backward, at 2 FLOPs a product.
    attention_flops = 6 * 2 * llama.layers * llama.hidden * seq_len / 2 * tokens
    flops = 6 * llama.matmul_params * tokens + attention_flops
    assert days["6nd_at_peak"] == pytest.approx(6 * llama.params * tokens / peak_flops_per_day)
    assert days["attention"] == pytest.approx(attention_flops / peak_flops_per_day)
    assert result["flops_total"] == pytest.approx(flops)

    work_days = tokens / (4 * gpus * seq_len) * result["step_time_s"] / DAY_S
    assert result["mfu"] == pytest.approx(flops / peak_flops_per_day / work_days)
    # To first order, a run loses a save in each interval, and half an interval and a restart in each failure.
    between_failures_s = DAY_S / (gpus * 1e-3)
    interval_s = math.sqrt(2 * save_s * between_failures_s)
    lost_days = work_days * (save_s / interval_s + (interval_s / 2 + restart_s) / between_failures_s)
    assert result["checkpoint_interval_s"] == pytest.approx(interval_s)
    assert days["failures"] == pytest.approx(lost_days, rel=0.05)
    assert result["days"] - work_days == pytest.approx(lost_days, rel=0.05)
    assert sum(part for name, part in days.items() if name != "failures") == pytest.approx(work_days)


@seeded
@given(llamas, powers(0, 3), powers(1, 6), st.sampled_from([0, 1]))
def test_a_trained_parameter_takes_18_bytes_of_which_zero_1_shards_12(llama, tp, dp, zero_stage):
    """Megatron keeps a bf16 weight, an fp32 gradient, and an fp32 master weight with Adam's two moments."""
    assume(tp <= llama.kv_heads)
    result = pretrain(llama, tp=tp, dp=dp, zero_stage=zero_stage)
    memory, params = result["memory_breakdown_gib"], llama.params_per_gpu(tp)
    states = {"weights": 2 * params, "gradients": 4 * params, "optimizer": 12 * params / (dp if zero_stage else 1)}
    assert {name: memory[name] * GIB for name in states} == pytest.approx(states)
    others_gib = sum(part for name, part in memory.items() if name not in states)
    assert (result["memory_gib"] - others_gib) * GIB == pytest.approx(sum(states.values()))


@seeded
@given(training, upgrades)
def test_faster_hardware_never_trains_slower(spec, figure):
    result = answer(spec)
    same = {name: result[name] for name in ("gpus", "global_batch", "layout")}
    faster = estimate(spec | same | {"hardware": upgraded(spec["hardware"], figure)})
    assert faster["step_time_s"] <= result["step_time_s"] * (1 + 1e-9)


@seeded
@given(serving)
def test_serving_never_beats_the_roofline(spec):
    result = answer(spec)
    assert 0 < result["mfu"] < 1
    assert 0 < result["mbu"] < 1
    assert result["tpot_ms"] is None or result["tpot_ms"] >= result["roofline"]["decode_step_ms"]
    assert all(point["decode_step_ms"] >= point["roofline_step_ms"] for point in result["curve"])


@seeded
@given(llamas, powers(0, 3), powers(6, 12), powers(4, 10), powers(0, 10))
def test_serving_memory_and_the_decode_roofline_follow_from_the_weights_and_the_cache(llama, tp, prompt, output, batch):
    load = {"input_tokens": prompt, "output_tokens": output, "load": {"batch": batch}}
    result = estimate({"kind": "inference", "gpus": tp, "layout": {"tp": tp, "pp": 1}} | llama.on_h100s | load)
    memory, weight_bytes = result["memory_breakdown_gib"], 2 * llama.params_per_gpu(tp)
    # A key and a value in each layer, of 2 bytes each. GPUs beyond the KV heads hold copies of a head.
    token_bytes = 2 * llama.layers * max(llama.kv_heads / tp, 1) * llama.head_dim * 2
    weight_bytes += 2 * llama.layers * 2 * llama.hidden * llama.head_dim * max(1 - llama.kv_heads / tp, 0)
    assert memory["weights"] * GIB == pytest.approx(weight_bytes)
    assert result["kv_bytes_per_token_per_gpu"] == token_bytes
    # The engine takes 92% of the device, and gives the cache what the weights and its own needs leave.
    cache_bytes = (0.92 * result["hardware"]["memory_gib"] - memory["runtime"]) * GIB - weight_bytes
    assert result["memory_gib"] == pytest.approx(0.92 * result["hardware"]["memory_gib"])
    assert memory["kv_cache"] * GIB == pytest.approx(cache_bytes)
    assert result["max_concurrency"] == cache_bytes // (token_bytes * (prompt + output))
    # A step reads each sequence's cache, half written on average, and is bound by reading or multiplying the weights.
    running = result["decode_batch"]
    cache_s = running * (prompt + output / 2) * token_bytes / H100_BYTES_PER_S
    weights_s = 2 * llama.params / tp * max(1 / H100_BYTES_PER_S, running / H100_FLOPS_PER_S)
    assert result["roofline"]["decode_step_ms"] == pytest.approx(1000 * (cache_s + weights_s))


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
