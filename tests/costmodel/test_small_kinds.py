import itertools
import random

import ml_dtypes
import numpy as np
import pytest

from costmodel import estimate
from tests.costmodel.specs import datasheet


def in_format(precision, values):
    return estimate({"kind": "precision", "precision": precision, "values": values})


def collective_us(hardware, gpus, collective="all_gather", message_bytes=10**11):
    spec = {"kind": "collective", "hardware": hardware, "collective": collective, "gpus": gpus}
    return estimate(spec | {"message_bytes": message_bytes})["time_us"]


def test_the_order_of_a_chain_changes_its_cost_tenfold():
    result = estimate({"kind": "chain", "dims": [10, 100, 5, 50]})
    assert (result["best_order"], result["best_multiplications"]) == ("(AB)C", 7500)
    assert (result["worst_order"], result["worst_multiplications"]) == ("A(BC)", 75000)


@pytest.mark.parametrize("seed", range(5))
def test_a_chain_agrees_with_trying_every_order(seed):
    dims, costs = random.Random(seed).choices(range(1, 50), k=7), []
    for order in itertools.permutations(range(1, 6)):
        left, total = list(range(7)), 0
        for edge in order:
            at = left.index(edge)
            total += dims[left[at - 1]] * dims[left.pop(at)] * dims[left[at]]
        costs.append(total)
    result = estimate({"kind": "chain", "dims": dims})
    assert (result["best_multiplications"], result["worst_multiplications"]) == (min(costs), max(costs))


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_16_bits_lose_a_small_difference_but_keep_halves(precision):
    lost = in_format(precision, [1.0003] * 8 + [-1] * 8)
    assert (lost["sum"], lost["reference_sum"]) == (0, pytest.approx(0.0024004, abs=1e-7))
    assert in_format(precision, [1, -0.5] * 8)["sum"] == 4


def test_tiny_values_underflow_in_fp16_but_not_in_bf16():
    half, brain = in_format("fp16", [1e-8] * 16), in_format("bf16", [1e-8] * 16)
    assert (half["sum"], half["underflows"], brain["underflows"]) == (0, 16, 0)
    assert brain["sum"] == pytest.approx(1.6e-7, rel=0.005)


def test_70000_overflows_fp16_and_rounds_in_bf16():
    half, brain = in_format("fp16", [70000]), in_format("bf16", [70000])
    assert (half["overflows"], half["converted"], half["sum"], half["reference_sum"]) == (1, [None], None, 70000)
    assert (brain["overflows"], brain["converted"]) == (0, [70144])


@pytest.mark.parametrize(
    ("precision", "dtype", "largest"),
    [
        ("fp16", np.float16, 65504),
        ("bf16", ml_dtypes.bfloat16, (2 - 2**-7) * 2.0**127),
        ("fp8", ml_dtypes.float8_e4m3fn, 448),
        ("fp8_e5m2", ml_dtypes.float8_e5m2, 57344),
        ("fp4", ml_dtypes.float4_e2m1fn, 6),
    ],
)
def test_rounding_agrees_with_a_cast_on_ties_and_subnormals(precision, dtype, largest):
    values = [sign * step * 2.0**power for sign in (1, -1) for step in range(40) for power in range(-28, 6, 2)]
    values = [value for value in values if abs(value) <= largest]
    result = in_format(precision, values)
    assert result["converted"] == np.array(values, np.float32).astype(dtype).astype(float).tolist()
    assert result["largest"] == largest


def test_an_all_reduce_is_two_all_gathers():
    gather, reduce = (collective_us("a100-sxm-80gb", 8, name) for name in ("all_gather", "all_reduce"))
    assert reduce == pytest.approx(2 * gather, rel=0.01)


def test_a_gb200_rack_keeps_its_traffic_off_the_network():
    slow, fast = ({"accelerator": "gb200", "node_network_gbit_per_gpu": gbit} for gbit in (1, 800))
    assert collective_us(slow, 64) == collective_us(fast, 64)
    assert collective_us(slow, 128) > 10 * collective_us(fast, 128)


def test_a_pair_on_a_mesh_gets_one_link_of_seven():
    on_a_switch = datasheet("mi300x", scale_up_topology="switch")
    assert collective_us("mi300x", 2) == pytest.approx(7 * collective_us(on_a_switch, 2), rel=0.02)
    assert collective_us("mi300x", 8) == collective_us(on_a_switch, 8)
