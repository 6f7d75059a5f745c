import pytest

from costmodel import estimate
from tests.costmodel.specs import refusal

A100 = {"kind": "matmul", "hardware": "a100-sxm-80gb", "precision": "fp16"}
H100 = {"kind": "matmul", "hardware": "h100-sxm"}
HUGE = {"n": 2**24, "k": 2**24}


def on_a100(m, n, k, **more):
    return estimate(A100 | {"m": m, "n": n, "k": k} | more)


def on_h100(**more):
    return estimate(H100 | {"m": 1024, "n": 1024, "k": 1024} | more)


def test_a_layer_at_batch_128_is_memory_bound_on_an_a100():
    result = on_a100(128, 4096, 4096)
    assert (result["flops"], result["bytes"], result["bound"]) == (4_294_967_296, 35_651_584, "memory")
    expected = {
        "ridge_point": 153.0,
        "intensity": 120.5,
        "math_us": 13.77,
        "memory_us": 17.48,
        "roofline_us": 17.48,
        "no_overlap_us": 31.25,
        "critical_m": 165.4,
        "critical_square": 459.05,
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected, rel=5e-4)


def test_the_bound_turns_at_the_critical_batch_and_the_critical_square():
    assert [on_a100(m, 4096, 4096)["bound"] for m in (165, 166)] == ["memory", "compute"]
    assert [on_a100(side, side, side)["bound"] for side in (459, 460)] == ["memory", "compute"]


@pytest.mark.parametrize(("n", "intensity"), [(128, 124.1), (8192, 2730.7)])
def test_intensity_grows_with_the_narrowest_side(n, intensity):
    assert on_a100(8192, n, 8192)["intensity"] == pytest.approx(intensity, abs=0.05)


def test_one_row_runs_at_the_speed_of_memory():
    result = on_a100(1, 4096, 4096)
    assert 0.999 < result["intensity"] < 1
    assert result["roofline_tflops"] == pytest.approx(2.04, abs=0.005)


def test_no_batch_makes_small_weights_compute_bound():
    assert on_a100(10**6, 64, 64)["critical_m"] is None


def test_eight_more_columns_start_a_second_wave_and_take_about_twice_as_long():
    full, over = (on_a100(2304, n, 4096, tile=[256, 128]) for n in (1536, 1544))
    assert [(result["tiles"], result["waves"]) for result in (full, over)] == [(108, 1), (117, 2)]
    assert over["time_us"] / full["time_us"] == pytest.approx(2, rel=0.05)
    assert {name: over["better_shapes"][0][name] for name in ("m", "n", "waves")} == {"m": 2304, "n": 1536, "waves": 1}


def test_the_wave_step_shows_when_the_library_picks_the_tile_too():
    full, over = (on_a100(2304, n, 4096)["time_us"] for n in (1536, 1544))
    assert over / full > 1.1


def test_better_shapes_are_timed_with_the_tile_that_they_are_counted_in():
    """The library takes 64×64 here, and 256×128 at n = 1,536, where 36 × 24 small tiles are 8 full waves of 108."""
    result = on_a100(2304, 1544, 4096)
    nearest = result["better_shapes"][0]
    assert (result["tile"], nearest["n"], nearest["tiles"], nearest["waves"]) == ([64, 64], 1536, 36 * 24, 8)
    assert nearest["time_us"] == pytest.approx(on_a100(2304, 1536, 4096, tile=[64, 64])["time_us"])
    assert "would pick 256×128 instead" in result["assumptions"][-1]
    assert "takes 1 wave there, and 2 here" in result["assumptions"][-1]


def test_one_column_past_a_tile_does_half_as_much_work_again():
    assert on_a100(256, 257, 64, tile=[128, 128])["tile_work_ratio"] == pytest.approx(1.5 * 256 / 257)


def test_a_measured_time_gives_the_share_of_peak():
    result = on_h100(precision="fp32", measured_us=1000)
    assert result["achieved_tflops"] == pytest.approx(2.147, abs=5e-4)
    assert result["share_of_peak"] == pytest.approx(0.032, abs=5e-4)
    assert result["achieved_gb_s"] == pytest.approx(3 * 4 * 1024**2 / 1e6)


def test_a_measured_time_above_the_peak_is_questioned():
    assert "timer" in on_h100(measured_us=0.1)["warnings"][0]


@pytest.mark.parametrize(("precision", "intensity"), [("fp8", 1), ("fp16", 0.5)])
def test_a_long_dot_product_does_one_multiply_add_for_two_values(precision, intensity):
    assert on_h100(m=1, n=1, k=10**9, precision=precision)["intensity"] == pytest.approx(intensity)


@pytest.mark.parametrize(("sparse", "ridge_point"), [(False, 591), (True, 1182)])
def test_the_sparse_peak_applies_only_when_asked_for(sparse, ridge_point):
    assert on_h100(precision="fp8", sparse=sparse)["ridge_point"] == pytest.approx(ridge_point, abs=0.6)


def test_a_device_without_sparse_units_refuses_the_sparse_peak():
    assert refusal(H100 | {"hardware": "tpu-v5p", "m": 8, "n": 8, "k": 8, "sparse": True})["field"] == "sparse"


@pytest.mark.parametrize("precision", ["bf16", "fp8"])
def test_large_weights_turn_compute_bound_at_the_same_batch_in_8_bits_as_in_16(precision):
    assert on_h100(**HUGE, precision=precision)["critical_m"] == pytest.approx(295, abs=0.5)


@pytest.mark.parametrize("m", [512, 65536])
def test_the_link_stops_being_the_limit_of_a_split_at_one_k_whatever_the_batch(m):
    split = {"m": m, "n": 8192, "gpus": 2, "precision": "fp8", "output_precision": "fp8"}
    result = on_h100(**split, k=4096)
    assert (result["flops_per_gpu"], result["network_bytes_per_gpu"]) == (m * 8192 * 4096, m * 8192)
    assert result["critical_k"] == pytest.approx(4398, abs=0.5)
    assert result["network_us"] > result["math_us"]


def test_fp8_on_an_a100_saves_bytes_but_not_flops():
    wide, narrow = on_a100(128, 4096, 4096), on_a100(128, 4096, 4096, precision="fp8")
    assert narrow["math_us"] == wide["math_us"]
    assert narrow["bytes"] == 128 * 4096 + 4096**2 + 2 * 128 * 4096
    assert "no fp8 units" in narrow["warnings"][0]
