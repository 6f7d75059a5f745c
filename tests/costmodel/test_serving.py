import pytest

from tests.costmodel.specs import serve

ONE_NODE = {"gpus": 8, "layout": {"tp": 8, "pp": 1}}
LLAMA_13B = {"layers": 40, "hidden": 5120, "heads": 40, "intermediate": 13824, "vocab": 32000}


def chips(gb_s):
    return {"accelerator": {"memory_gb": 64, "memory_bandwidth_gb_s": gb_s, "bf16_tflops": 197}}


def at_8k(**spec):
    return serve(**ONE_NODE, input_tokens=8191, output_tokens=2, **spec)


@pytest.mark.parametrize(("batch", "step_ms"), [(1, 4.99), (8, 12.15), (16, 20.33)])
def test_the_roofline_step_of_a_13b_model(batch, step_ms):
    result = at_8k(model={"shape": LLAMA_13B}, hardware=chips(820), load={"batch": batch})
    assert result["roofline"]["decode_step_ms"] == pytest.approx(step_ms, abs=0.01)


def test_the_roofline_step_of_a_70b_model_in_int8():
    precision = {"weights": "int8", "kv": "int8"}
    result = at_8k(model={"params": "70B"}, hardware=chips(810), precision=precision, load={"batch": 32})
    assert 8 * result["kv_bytes_per_token_per_gpu"] == 163_840
    assert result["roofline"]["decode_step_ms"] == pytest.approx(17.43, abs=0.005)


@pytest.mark.parametrize(("precision", "batch"), [("bf16", 295), ("fp8", 295), ("int4", 77)])
def test_the_critical_batch_depends_on_bytes_a_weight_and_the_rate_of_the_maths(precision, batch):
    """In int4, 295 × (68.45B ÷ 2 + 2 × 1.05B) ÷ (2 × 69.5B), since the head stays in bf16."""
    assert serve(precision=precision)["roofline"]["critical_batch"] == pytest.approx(batch, abs=0.5)


@pytest.mark.parametrize(
    ("model", "tp", "precision", "kv_bytes"),
    [
        ("llama-3-70b", 1, {}, 327_680),
        ("llama-3-70b", 32, {}, 40_960),
        ("deepseek-v3", 8, {}, 70_272),
        ("llama-3.1-8b", 1, {"weights": "int4"}, 131_072),
        ("llama-3.1-8b", 1, {"kv": "fp8"}, 65_536),
    ],
)
def test_kv_bytes_on_each_gpu(model, tp, precision, kv_bytes):
    result = serve(model=model, layout={"tp": tp, "pp": 1, "ep": 1}, precision=precision)
    assert result["kv_bytes_per_token_per_gpu"] == kv_bytes


def test_a_replica_that_cannot_hold_one_longest_request_does_not_fit():
    two = {"gpus": 2, "layout": {"tp": 2, "pp": 1}, "output_tokens": 1}
    long = serve(**two, input_tokens=131_071)
    assert serve(**two)["fits"]
    assert (long["fits"], long["max_concurrency"], long["would_fit"]["gpus"]) == (False, 0, 4)
    assert 2 * long["memory_breakdown_gib"]["kv_cache"] == 40


def test_tpot_leaves_out_the_first_token():
    result = serve(**ONE_NODE, load={"batch": 1})
    assert 300 / result["output_tokens_per_s"] == pytest.approx((result["ttft_ms"] + 299 * result["tpot_ms"]) / 1000)
    assert serve(output_tokens=1)["tpot_ms"] is None


@pytest.mark.parametrize("users", [1, 64, 5000])
def test_closed_loop_users_keep_littles_law(users):
    result = serve(**ONE_NODE, load={"concurrency": users})
    assert result["requests_per_s"] * (result["ttft_ms"] + 299 * result["tpot_ms"]) / 1000 == pytest.approx(users)


def test_users_beyond_the_kv_pool_queue_and_add_no_throughput():
    full = serve(**ONE_NODE)
    over = serve(**ONE_NODE, load={"concurrency": 2 * full["max_concurrency"]})
    assert over["output_tokens_per_s"] == pytest.approx(full["output_tokens_per_s"], rel=0.001)
    assert over["ttft_ms"] > 299 * full["tpot_ms"]
    assert over["bottleneck"] == "kv_capacity"


def test_the_curve_marks_the_memory_limit_and_never_beats_the_roofline():
    result = serve(**ONE_NODE)
    curve = result["curve"]
    assert max(point["batch"] for point in curve if point["fits"]) == result["max_concurrency"]
    assert curve[-1]["batch"] > result["roofline"]["critical_batch"]
    assert all(point["decode_step_ms"] > point["roofline_step_ms"] for point in curve)


def test_cost_is_the_hourly_price_over_the_tokens():
    result = serve(**ONE_NODE, hardware={"accelerator": "h100-sxm", "usd_per_gpu_hour": 3})
    assert result["usd_per_million_output_tokens"] == pytest.approx(24e6 / (3600 * result["output_tokens_per_s"]))


def test_one_token_reads_only_its_own_experts():
    result = serve(model="mixtral-8x7b", layout={"tp": 2, "ep": 1}, input_tokens=1, output_tokens=2, load={"batch": 1})
    assert result["roofline"]["decode_step_ms"] == pytest.approx(2 * 12.88e9 / (2 * 3350e6), rel=0.001)
    assert result["tpot_ms"] < 2 * 46.7e9 / (2 * 3350e6)


def test_data_parallel_attention_stops_copying_the_latent_cache():
    deepseek = {"model": "deepseek-v3", "hardware": "b200", "gpus": 8}
    copied, divided = (serve(**deepseek, layout={"tp": tp, "pp": 1, "ep": 8}) for tp in (8, 1))
    assert (copied["replicas"], divided["replicas"]) == (1, 8)
    assert divided["max_concurrency"] > 6 * copied["max_concurrency"]


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("qwen3-32b-fp8", None, "fp8 fp8 bf16"),
        ("llama-2-7b-awq", None, "int4 bf16 bf16"),
        ("gpt-oss-20b", None, "fp4 bf16 bf16"),
        ("qwen3-32b-fp8", "bf16", "bf16 bf16 bf16"),
        ("qwen3-32b", "FP8", "fp8 fp8 bf16"),
        ("qwen3-32b-fp8", "int8", "int8 bf16 bf16"),
    ],
)
def test_a_configs_own_quantization_is_the_default(model, given, expected):
    assert " ".join(serve(model=model, precision=given)["precision"].values()) == expected


def test_a_prefix_cache_shortens_prefill_and_is_said_to_need_room():
    cold, warm = (serve(**ONE_NODE, input_tokens=8000, prefix_cache_hit_rate=rate) for rate in (0, 0.5))
    assert warm["prefill_ms"] / cold["prefill_ms"] == pytest.approx(0.52, abs=0.03)
    assert "prefix cache" in warm["warnings"][0]


def test_launch_commands_carry_the_layout():
    spec = {
        "model": "deepseek-v3",
        "hardware": "b200",
        "layout": {"tp": 2, "pp": 1, "ep": 8},
        "precision": {"kv": "fp8"},
    }
    vllm, sglang = (serve(**spec, stack=name)["launch_command"] for name in ("vllm", "sglang"))
    assert "--tensor-parallel-size 2 --data-parallel-size 4 --enable-expert-parallel" in vllm
    assert all(flag in sglang for flag in ("--tp-size 8", "--attn-dp-size 4", "--ep-size 8"))
    assert all("--kv-cache-dtype fp8" in command for command in (vllm, sglang))
