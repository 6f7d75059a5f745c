"""The commands that start a serving plan, as bash runs them. `tests/launchers` gives them to the engines' parsers."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from costmodel.core.units import GIB, scalar
from costmodel.inference.memory import serving_memory
from costmodel.inference.servers import first_command, launch
from tests.launchers.pools import VARIABLES, calls, pool

ENGINES = ("vllm", "sglang", "trtllm")
DEEPSEEK = "deepseek-v3"


@pytest.fixture
def run(tmp_path):
    """The programs that the whole text starts, in order."""
    return lambda *pools, **variables: calls(launch(list(pools))["command"], tmp_path, **variables)


def notes(*pools):
    return " ".join(launch(list(pools))["notes"])


def two_pools(stack, model="llama-3.1-70b", prefill=(), decode=(), **shared):
    return (
        pool(stack, model, role="prefill", **shared | dict(prefill)),
        pool(stack, model, role="decode", **shared | dict(decode)),
    )


def options(call, flag="--extra_llm_api_options"):
    return yaml.safe_load(Path(call.flag(flag)).read_text())


@pytest.mark.parametrize(
    ("stack", "engine", "program"),
    [
        ("vllm", "vllm", ["vllm", "serve"]),
        ("other", "vllm", ["vllm", "serve"]),
        ("sglang", "sglang", ["python", "-m", "sglang.launch_server", "--model-path"]),
        ("trtllm", "trtllm", ["trtllm-serve"]),
    ],
)
def test_each_stack_starts_its_own_engine_from_the_model_alone(stack, engine, program, tmp_path):
    result = launch([pool(stack, tp=4, servers=3)])
    line = first_command(result)
    assert (result["engine"], result["router"]) == (engine, None)
    assert result["servers"] == [{"pool": "both", "count": 3, "gpus": 4, "nodes": 1, "commands": [line]}]
    assert "\n" not in line
    assert [name for name in VARIABLES if f"${name}" in line] == ["MODEL"]
    (call,) = calls(line, tmp_path)
    assert call.words[: len(program) + 1] == [*program, VARIABLES["MODEL"]]


@pytest.mark.parametrize(
    ("stack", "flag"), [("vllm", "--max-model-len"), ("sglang", "--context-length"), ("trtllm", "--max_seq_len")]
)
def test_the_context_limit_is_the_pools_and_never_above_the_models(stack, flag, run):
    assert run(pool(stack, tp=4, context=32_768))[0].flag(flag) == "32768"
    beyond = pool(stack, tp=4, context=200_000)
    assert run(beyond)[0].flag(flag) == "131072"
    assert "Longer requests are refused" in notes(beyond)
    assert "YaRN" in notes(pool(stack, tp=4, context=200_000, input_tokens=150_000))


def test_sglang_is_given_the_tokens_that_it_keeps_back(run):
    """It takes prompts of at most the context less 6 and the drafts, with the bonus token."""
    (call,) = run(pool("sglang", tp=4, context=1001, output_tokens=1, drafter="eagle", drafts=3))
    assert int(call.flag("--context-length")) - 6 - 4 >= 1000


def test_the_request_limit_is_in_each_engines_own_unit(run):
    vllm, sglang, trtllm = (run(pool(stack, DEEPSEEK, pp=2, ep=4, requests=100))[0] for stack in ENGINES)
    assert vllm.flag("--max-num-seqs") == "100"  # a replica's, over its stages
    assert sglang.flag("--max-running-requests") == "400"  # the server's
    assert trtllm.flag("--max_batch_size") == "50"  # a stage's


def test_a_step_has_room_for_every_request_and_its_drafts(run):
    small = {"tp": 4, "requests": 500, "drafter": "eagle", "drafts": 3, "engine": {"max_batch_tokens": 512}}
    assert run(pool("vllm", **small))[0].flag("--max-num-batched-tokens") == "2000"
    assert run(pool("trtllm", **small))[0].flag("--max_num_tokens") == "2016"  # in blocks of 32


def test_replicas_that_share_experts_are_one_server(run):
    pools = {stack: pool(stack, DEEPSEEK, tp=2, ep=8, servers=3) for stack in ENGINES}
    assert {launch([each])["servers"][0]["count"] for each in pools.values()} == {3}
    vllm, sglang, trtllm = (run(each)[0] for each in pools.values())
    assert (vllm.flag("--tensor-parallel-size"), vllm.flag("--data-parallel-size")) == ("2", "4")
    assert vllm.flag("--enable-expert-parallel")
    assert [sglang.flag(name) for name in ("--tp-size", "--attn-dp-size", "--ep-size")] == ["8", "4", "8"]
    assert not sglang.flag("--enable-dp-attention")
    assert sglang.flag("--chunked-prefill-size") == str(4 * 8192)
    assert (trtllm.flag("--tp_size"), trtllm.flag("--ep_size")) == ("8", "8")
    assert options(trtllm)["enable_attention_dp"]
    assert "runs tp 1, not 2" in notes(pools["trtllm"])


def test_vllm_says_that_it_cannot_spread_experts_over_part_of_a_replica(run):
    assert "runs ep 8, not 2" in notes(pool("vllm", DEEPSEEK, tp=8, ep=2))
    assert "runs ep" not in notes(pool("vllm", DEEPSEEK, tp=8, ep=8))
    assert run(pool("sglang", DEEPSEEK, tp=8, ep=2))[0].flag("--ep-size") == "2"


def test_a_server_over_several_nodes_has_a_command_for_each(run):
    first, other = run(pool("vllm", tp=8, pp=2))
    assert [(call.flag("--nnodes"), call.flag("--node-rank"), call.flag("--headless")) for call in (first, other)] == [
        ("2", "0", None),
        ("2", "1", True),
    ]
    (each,) = run(pool("sglang", tp=8, pp=2), MASTER_ADDR="first")
    assert [each.flag(name) for name in ("--nnodes", "--node-rank", "--dist-init-addr")] == ["2", "1", "first:20000"]
    (mpi,) = run(pool("trtllm", tp=8, pp=2))
    assert mpi.words[:9] == [
        "mpirun",
        "-n",
        "16",
        "-N",
        "8",
        "--hostfile",
        "hosts",
        "trtllm-llmapi-launch",
        "trtllm-serve",
    ]


@pytest.mark.parametrize("stack", ENGINES)
def test_no_stage_is_cut_between_nodes(stack):
    """Two nodes would hold 6 GPUs each, which is a stage and a half."""
    uneven = pool(stack, tp=4, pp=3)
    assert launch([uneven])["servers"][0]["nodes"] == 3
    assert "4 of each one's 8 GPUs" in notes(uneven)


def test_servers_that_share_a_node_are_told_apart():
    assert "CUDA_VISIBLE_DEVICES" in notes(pool(tp=4, servers=2))
    assert "HIP_VISIBLE_DEVICES" in notes(pool(tp=4, servers=2, hardware="mi300x"))
    assert "CUDA_VISIBLE_DEVICES" in notes(*two_pools("vllm", tp=4))
    assert "VISIBLE_DEVICES" not in notes(pool(tp=8, servers=2))


def test_each_engines_memory_setting_gives_the_planned_kv_pool(run):
    pools = [pool(stack, tp=4, engine={"memory_share": 0.85}) for stack in ENGINES]
    vllm, sglang, trtllm = (run(each)[0] for each in pools)
    assert vllm.flag("--gpu-memory-utilization") == "0.85"

    memory = serving_memory(pools[1].workload, pools[1].layout)
    taken = {name: pools[1].workload.constants[f"{name}_gib"] * GIB for name in ("context", "nccl")}
    static_bytes = float(sglang.flag("--mem-fraction-static")) * (memory.capacity_bytes - sum(taken.values()))
    assert scalar(static_bytes - memory.weight_bytes) == pytest.approx(scalar(memory.pool_bytes), rel=0.002)

    memory = serving_memory(pools[2].workload, pools[2].layout)
    free_bytes = scalar(memory.capacity_bytes - memory.weight_bytes - memory.runtime_bytes)
    fraction = options(trtllm)["kv_cache_config"]["free_gpu_memory_fraction"]
    assert fraction * free_bytes == pytest.approx(scalar(memory.pool_bytes), rel=0.002)


@pytest.mark.parametrize(
    ("kv", "name"), [("bf16", None), ("fp8", "fp8"), ("int8", "int8_per_token_head"), ("fp4", "nvfp4")]
)
def test_vllm_is_asked_for_a_narrow_cache(kv, name, run):
    assert run(pool(tp=4, precision={"kv": kv}))[0].flag("--kv-cache-dtype") == name


def test_fp8_stands_in_for_a_cache_that_the_engine_lacks(run):
    same, larger = (pool("sglang", tp=4, precision={"kv": kv}) for kv in ("int8", "int4"))
    assert run(same)[0].flag("--kv-cache-dtype") == run(larger)[0].flag("--kv-cache-dtype") == "fp8_e4m3"
    assert "the same size" in notes(same)
    assert "half as many tokens" in notes(larger)


def test_sglang_keeps_a_cache_in_fp4_only_where_it_can_read_and_need_not_send_it(run):
    narrow = {"tp": 8, "hardware": "b200", "precision": {"kv": "fp4"}}
    assert run(pool("sglang", **narrow))[0].flag("--kv-cache-dtype") == "nvfp4"
    assert run(pool("sglang", DEEPSEEK, **narrow))[0].flag("--kv-cache-dtype") == "fp8_e4m3"
    assert run(*two_pools("sglang", **narrow))[0].flag("--kv-cache-dtype") == "fp8_e4m3"


def test_a_16_bit_cache_is_asked_for_where_the_checkpoint_wants_another(run):
    def wanting_fp8(stack):
        plain = pool(stack, "qwen3-32b-fp8")
        model = replace(plain.workload.model, quantization=replace(plain.workload.model.quantization, kv="fp8"))
        return replace(plain, workload=replace(plain.workload, model=model))

    assert {run(wanting_fp8(stack))[0].flag("--kv-cache-dtype") for stack in ("vllm", "sglang")} == {"bfloat16"}
    assert "not the planned bf16" in notes(wanting_fp8("trtllm"))


def test_only_fp8_is_made_from_a_16_bit_checkpoint(run):
    assert run(pool("vllm", tp=4, precision="fp8"))[0].flag("--quantization") == "fp8_per_tensor"
    assert run(pool("sglang", tp=4, precision="fp8"))[0].flag("--quantization") == "fp8"
    assert "a checkpoint with fp8 weights" in notes(pool("trtllm", tp=4, precision="fp8"))
    assert run(pool("vllm", "qwen3-32b-fp8"))[0].flag("--quantization") is None
    assert "a checkpoint with int4 weights and bf16 activations" in notes(pool(precision="int4"))
    assert "the unquantized checkpoint" in notes(pool("vllm", "qwen3-32b-fp8", precision="bf16"))


@pytest.mark.parametrize(
    ("drafter", "in_vllm", "in_sglang", "in_trtllm"),
    [("eagle", "eagle3", "EAGLE3", "Eagle"), ("model", "draft_model", "STANDALONE", "DraftTarget")],
)
def test_a_drafters_checkpoint_stays_one_word(drafter, in_vllm, in_sglang, in_trtllm, run):
    path = "/my models/it's $(here); *"
    vllm, sglang, trtllm = (run(pool(stack, tp=4, drafter=drafter, drafts=4), DRAFTER=path)[0] for stack in ENGINES)
    assert json.loads(vllm.flag("--speculative-config")) == {
        "method": in_vllm,
        "model": path,
        "num_speculative_tokens": 4,
    }
    names = ("algorithm", "draft-model-path", "num-steps", "eagle-topk", "num-draft-tokens")
    assert [sglang.flag(f"--speculative-{name}") for name in names] == [in_sglang, path, "4", "1", "5"]
    assert sglang.environment["SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"] == "1"
    assert options(trtllm)["speculative_config"] == {
        "decoding_type": in_trtllm,
        "max_draft_len": 4,
        "speculative_model_dir": path,
    }


@pytest.mark.parametrize("stack", ENGINES)
def test_mtp_needs_no_second_checkpoint(stack):
    text = launch([pool(stack, DEEPSEEK, tp=8, drafter="mtp")])["command"]
    assert "speculative" in text
    assert "DRAFTER" not in text


def test_separate_pools_draft_together_or_not_at_all(run):
    prefill, decode, _ = run(*two_pools("sglang", tp=4, decode={"drafter": "eagle"}))
    assert prefill.flag("--speculative-algorithm") == decode.flag("--speculative-algorithm") == "EAGLE3"
    piped = two_pools("sglang", tp=4, drafter="eagle", prefill={"pp": 2})
    assert not any(call.flag("--speculative-algorithm") for call in run(*piped))
    assert "leave speculation out" in notes(*piped)


WIDE = {"prefill": {"ep": 32, "servers": 2}, "decode": {"ep": 72, "requests": 256}, "overlap": True}


def test_wide_experts_on_vllm(run):
    prefill, _, decode, _, _ = run(*two_pools("vllm", DEEPSEEK, **WIDE))
    assert [call.flag("--all2all-backend") for call in (prefill, decode)] == [
        "deepep_high_throughput",
        "deepep_low_latency",
    ]
    assert prefill.flag("--enable-dbo") is decode.flag("--enable-dbo") is True
    assert (prefill.flag("--enable-eplb"), decode.flag("--enable-eplb")) == (None, True)
    assert json.loads(decode.flag("--eplb-config")) == {"num_redundant_experts": 4 * 72 - 256}
    assert (decode.flag("--nnodes"), decode.flag("--max-num-batched-tokens")) == ("9", "256")


def test_wide_experts_on_sglang(run):
    prefill, decode, _ = run(*two_pools("sglang", DEEPSEEK, **WIDE, drafter="mtp", drafts=1))
    assert [call.flag("--deepep-mode") for call in (prefill, decode)] == ["normal", "low_latency"]
    assert prefill.flag("--enable-two-batch-overlap") is decode.flag("--enable-two-batch-overlap") is True
    assert (prefill.flag("--ep-num-redundant-experts"), decode.flag("--ep-num-redundant-experts")) == (None, "32")
    assert decode.environment["SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK"] == str(256 * 2)
    assert int(decode.environment["NVSHMEM_QP_DEPTH"]) >= 2 * (256 * 2 + 1)


@pytest.mark.parametrize(
    ("precision", "kernels"),
    [("bf16", ["deep_gemm", "deep_gemm"]), ("fp4", [None, "flashinfer_cutedsl"]), ("int4", [None, None])],
)
def test_sglang_uses_deepep_only_with_kernels_that_read_its_layout(precision, kernels, run):
    *servers, _ = run(*two_pools("sglang", "qwen3-235b-a22b", ep=16, hardware="b200", precision=precision))
    assert [call.flag("--moe-runner-backend") for call in servers] == kernels
    assert [call.flag("--moe-a2a-backend") for call in servers] == [each and "deepep" for each in kernels]


def test_wide_experts_on_trtllm(run):
    pools = two_pools("trtllm", DEEPSEEK, **WIDE)
    assert options(run(*pools)[1])["moe_config"]["load_balancer"]["num_slots"] == 4 * 72
    assert "does not overlap" in notes(*pools)


def test_sglang_keeps_a_step_within_what_deepep_sends(run):
    crowded = pool("sglang", DEEPSEEK, ep=16, requests=1000, drafter="mtp", drafts=3)
    assert run(crowded)[0].flag("--max-running-requests") == str(16 * 1024 // 4)
    assert "256 requests, not 1,000" in notes(crowded)


@pytest.mark.parametrize("stack", ["vllm", "sglang"])
@pytest.mark.parametrize(
    ("given", "reason"), [({"ep": 32, "hardware": "a100-sxm-80gb"}, "Hopper"), ({"ep": 72}, "prompts at ep 72")]
)
def test_without_deepep_the_notes_say_that_the_plan_is_slower(stack, given, reason):
    result = launch([pool(stack, "qwen3-235b-a22b", overlap=True, **given)])
    assert not any(word in first_command(result) for word in ("deepep", "dbo", "overlap"))
    assert any(reason in note and "slower" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("model", "overlaps"), [(DEEPSEEK, True), ("qwen3-235b-a22b", True), ("gpt-oss-120b", False), ("glm-4.5", False)]
)
def test_sglang_overlaps_only_the_layers_that_it_can(model, overlaps, run):
    assert bool(run(pool("sglang", model, ep=16, overlap=True))[0].flag("--enable-two-batch-overlap")) == overlaps


@pytest.mark.parametrize("stack", ENGINES)
def test_separate_pools_each_get_servers_and_a_router_joins_them(stack, run):
    pools = two_pools(stack, prefill={"tp": 2, "servers": 2}, decode={"tp": 4})
    result = launch(list(pools[::-1]))
    assert [(each["pool"], each["count"], each["gpus"]) for each in result["servers"]] == [
        ("prefill", 2, 2),
        ("decode", 1, 4),
    ]
    assert result["command"].endswith(result["router"])
    prefill, decode, router = run(*pools)
    assert (prefill.flag("--port"), decode.flag("--port")) == ("8100", "8200")
    if stack == "trtllm":
        joined = options(router, "-c")
        assert joined["context_servers"] == {"num_instances": 2, "urls": ["127.0.0.1:8100", "127.0.0.1:8101"]}
        assert joined["generation_servers"] == {"num_instances": 1, "urls": ["127.0.0.1:8200"]}
        assert options(prefill)["cache_transceiver_config"] == options(decode)["cache_transceiver_config"]
        return
    assert [word for word in router.words if "http" in word] == [
        "--prefill=http://127.0.0.1:8100",
        "--prefill=http://127.0.0.1:8101",
        "--decode=http://127.0.0.1:8200",
    ]
    if stack == "sglang":
        assert [call.flag("--disaggregation-mode") for call in (prefill, decode)] == ["prefill", "decode"]
    else:
        roles = [json.loads(call.flag("--kv-transfer-config"))["kv_role"] for call in (prefill, decode)]
        assert roles == ["kv_producer", "kv_consumer"]


@pytest.mark.parametrize(("stack", "said"), [("vllm", "Give layout.pp 1"), ("sglang", "from pp 1 to pp 2")])
def test_a_decode_pipeline_that_can_take_no_cache_is_named(stack, said):
    assert said in notes(*two_pools(stack, tp=4, decode={"pp": 2}))
    assert said not in notes(*two_pools(stack, tp=4, prefill={"pp": 2}))


@pytest.mark.parametrize("stack", ENGINES)
def test_the_notes_name_every_variable_that_the_commands_need(stack):
    result = launch(list(two_pools(stack, tp=16, drafter="eagle")))
    said = " ".join(result["notes"])
    for name in [*VARIABLES, "PREFILL_SERVERS", "DECODE_SERVERS"]:
        assert (name in said) == any(f"{sign}{name}" in result["command"] for sign in ("$", "${")), name


def test_other_accelerators_are_told_what_they_need():
    assert "its own build" in notes(pool(tp=8, hardware="tpu-v6e"))
    assert "only on NVIDIA" in notes(pool("trtllm", tp=8, hardware="mi300x"))
    assert "NVIDIA" not in notes(pool(tp=8))
