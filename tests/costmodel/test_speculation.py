import pytest

from costmodel.catalog.builtin import builtin_catalog
from costmodel.inference.speculation import tokens_per_step
from costmodel.kinds import prepare
from tests.costmodel.specs import GIB, SERVING, refusal, serve, size

LLAMA_8B = {"model": "llama-3.1-8b", "gpus": 1, "input_tokens": 200}
DEEPSEEK = {"model": "deepseek-v3", "hardware": "b200", "gpus": 8, "layout": {"tp": 8, "ep": 1}}


def drafts(drafter, tokens=None, accepted=None):
    return {"speculative": {"drafter": drafter, "draft_tokens": tokens, "accepted_per_step": accepted}}


def test_the_tokens_of_a_step_are_a_geometric_series():
    assert tokens_per_step(0.8, 4) == pytest.approx((1 - 0.8**5) / (1 - 0.8))


@pytest.mark.parametrize("load", [{"batch": 1}, {"concurrency": 1}])
def test_a_token_takes_a_step_over_the_tokens_that_it_gives(load):
    result = serve(**LLAMA_8B, load=load, **drafts("eagle", 3, 2.5))
    assert result["tpot_ms"] == pytest.approx(sum(result["decode_step_breakdown_ms"].values()) / 2.5)
    assert result["curve"][0]["output_tokens_per_s"] == pytest.approx(1000 / result["tpot_ms"])


def test_eagle_on_llama_8b_gains_about_what_was_measured():
    """Measured on vLLM, it was at best 1.75 times as fast. docs/sources.md has the source."""
    speedups = [serve(**LLAMA_8B, stack="vllm", load={"batch": 1}, **drafts("eagle", k)) for k in (2, 3, 5, 7)]
    assert max(result["speculation"]["speedup"] for result in speedups) == pytest.approx(1.75, rel=0.2)


def test_drafts_that_are_never_kept_only_cost():
    result = serve(**LLAMA_8B, load={"batch": 1}, **drafts("eagle", 3, 1))
    assert result["tpot_ms"] > serve(**LLAMA_8B, load={"batch": 1})["tpot_ms"]
    assert result["speculation"]["break_even_batch"] == 1
    assert "speculation slows decoding" in result["warnings"][0]


def test_speculation_stops_paying_at_the_batch_that_the_plan_names():
    speculative = drafts("eagle", 5, 2.5)
    batch = serve(**LLAMA_8B, **speculative)["speculation"]["break_even_batch"]
    pays = [
        serve(**LLAMA_8B, load=load, **speculative)["tpot_ms"] < serve(**LLAMA_8B, load=load)["tpot_ms"]
        for load in ({"batch": batch // 2}, {"batch": 2 * batch})
    ]
    assert pays == [True, False]


def test_an_mtp_layer_adds_one_block_of_weights_and_of_cache():
    """256 experts of 44M, a shared one and 187M of attention in fp8, and a projection of 2 × 7168² on every GPU."""
    plain, drafted = serve(**DEEPSEEK), serve(**DEEPSEEK, **drafts("mtp"))
    added_gib = drafted["memory_breakdown_gib"]["weights"] - plain["memory_breakdown_gib"]["weights"]
    assert added_gib * GIB == pytest.approx((257 * 44.04e6 + 187e6) / 8 + 4 * 7168**2, rel=0.02)
    assert drafted["kv_bytes_per_token_per_gpu"] == plain["kv_bytes_per_token_per_gpu"] * 62 / 61


def test_a_draft_model_holds_its_own_weights_and_cache_and_is_kept_with_the_plan():
    spec = {"gpus": 4, "layout": {"tp": 4}}
    plain, drafted = serve(**spec), serve(**spec, **drafts("llama-3.2-1b"))
    added_gib = drafted["memory_breakdown_gib"]["weights"] - plain["memory_breakdown_gib"]["weights"]
    assert added_gib * GIB == pytest.approx(2 * 1.236e9 / 4, rel=0.01)
    assert drafted["kv_bytes_per_token_per_gpu"] - plain["kv_bytes_per_token_per_gpu"] == 16 * 2 * 2 * 64 * 2
    assert "llama-3.2-1b" in prepare(SERVING | drafts("llama-3.2-1b"), builtin_catalog()).entries.models


def test_mtp_is_assumed_with_a_warning_where_the_config_names_no_layer():
    warned = [any("no MTP layer" in w for w in serve(**spec, **drafts("mtp"))["warnings"]) for spec in (DEEPSEEK, {})]
    assert warned == [False, True]


def test_a_drafter_with_another_tokenizer_is_warned_of():
    assert any("one tokenizer" in warning for warning in serve(**drafts("qwen2-7b"))["warnings"])


def test_speculation_meets_a_tpot_target_that_plain_decoding_cannot():
    tight = {"slo": {"tpot_ms": 7}, "load": {"requests_per_s": 2}, "input_tokens": 200}
    assert [size(**tight, **more)["meets_target"] for more in ({}, drafts("eagle"))] == [False, True]


@pytest.mark.parametrize(
    ("changes", "field", "advice"),
    [
        (drafts("mtp", 2, 3.1), "speculative.accepted_per_step", "at most 3"),
        (drafts("mtp", None, 2), "speculative.draft_tokens", "number of drafts"),
        (drafts("medusa"), "speculative.drafter", "mtp or eagle"),
        (drafts("llama-3.1-405b"), "speculative.drafter", "smaller"),
        (drafts({"hf_config": {}}), "speculative.drafter.hf_config.model_type", "config.json"),
    ],
)
def test_an_impossible_drafter_names_the_field_and_the_fix(changes, field, advice):
    error = refusal(SERVING | changes)
    assert (error["field"], advice in error["message"]) == (field, True)
