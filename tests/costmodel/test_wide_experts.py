"""Expert parallelism over many nodes, against DeepEP's, DeepSeek's and LMSYS's own figures."""

from dataclasses import replace

import pytest

from costmodel.calibration.score import predictions
from costmodel.core.constants import builtin_constants
from costmodel.inference.layouts import Layouts
from costmodel.inference.step import engine_step, step_work
from costmodel.inference.traffic import all_reduce_s, exchange_s
from tests.costmodel.specs import GIB, SERVING, job_of, refusal, serve, size

DEEPSEEK = SERVING | {"model": "deepseek-v3", "stack": "sglang"}


def wide(ep):
    return Layouts.one(ep=ep, gpus=ep)


def test_the_published_decode_pools_are_within_a_quarter():
    found = predictions("decode", lambda source: builtin_constants())
    assert [abs(each.error("output_tokens_per_s")) <= 0.25 for each in found] == [True] * 3


@pytest.mark.parametrize(
    ("ep", "dispatch_us", "combine_us"), [(8, 77, 114), (16, 118, 195), (32, 155, 273), (128, 192, 369)]
)
def test_an_exchange_of_128_tokens_takes_what_deepep_measured(ep, dispatch_us, combine_us):
    workload = job_of(DEEPSEEK | {"hardware": "h800-sxm"}).workload
    taken_s = exchange_s(workload, workload.model.experts, step_work(workload, wide(ep), workload.decodes(128.0)))
    assert 1e6 * taken_s == pytest.approx(dispatch_us + combine_us, rel=0.15)


def test_half_batches_overlap_only_where_they_are_large():
    """LMSYS found that it loses at 32 tokens a GPU, and gains at 256 and for prompts."""
    workload = job_of(DEEPSEEK).workload
    steps = [engine_step(workload, wide(72), **work) for work in ({"decodes": 32}, {"decodes": 256}, {"prompts": 8192})]
    assert [bool(step.overlapped) for step in steps] == [False, True, True]
    plain = replace(workload, stack=workload.stack.model_copy(update={"name": "trtllm"}))
    assert not engine_step(plain, wide(72), decodes=256).overlapped


def test_redundant_experts_fill_72_gpus_with_four_each():
    by_ep = {ep: serve(**DEEPSEEK, gpus=ep, layout={"tp": 1, "ep": ep}) for ep in (64, 72, 128)}
    weights_gib = {ep: result["memory_breakdown_gib"]["weights"] for ep, result in by_ep.items()}
    assert weights_gib[72] == weights_gib[64]
    assert (weights_gib[72] - weights_gib[128]) * GIB == pytest.approx(2 * 58 * 44.04e6, rel=0.01)
    assert any("32 redundant experts" in sentence for sentence in by_ep[72]["assumptions"])
    assert "up to 64 copies" in refusal(DEEPSEEK | {"layout": {"tp": 1, "ep": 200}})["message"]


def test_a_wider_decode_pool_serves_more_on_each_gpu():
    decoding = DEEPSEEK | {"prefix_cache_hit_rate": 1}
    rates = [serve(**decoding, gpus=ep, layout={"tp": 1, "ep": ep})["output_tokens_per_s"] / ep for ep in (16, 32, 64)]
    assert rates == sorted(rates)


def test_separate_pools_beat_one_where_a_prompt_stalls_every_replica():
    traffic = {"output_tokens": 1000, "load": {"requests_per_s": 100}, "slo": {"ttft_ms": 2000, "tpot_ms": 50}}
    result = size(**DEEPSEEK | traffic)
    assert result["separate_pools"]["gpus"] < result["gpus"]
    assert result["separate_pools"]["decode"]["layout"]["ep"] > result["separate_pools"]["decode"]["layout"]["tp"]


def test_one_tokens_all_reduce_takes_what_the_engines_own_kernels_do():
    workload = job_of(SERVING | {"stack": "vllm"}).workload
    assert 3.6e-6 <= all_reduce_s(workload, step_work(workload, Layouts.one(tp=8), workload.decodes(1.0))) <= 5.2e-6


def test_the_frontier_has_the_plans_own_narrow_layout_at_its_cheap_end():
    result = size(**DEEPSEEK | {"hardware": "h200-sxm", "load": {"requests_per_s": 20}, "prefill": {}})
    assert result["frontier"][0]["gpus"] < result["gpus"]
