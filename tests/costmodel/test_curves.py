from itertools import pairwise

import pytest

from costmodel import estimate
from costmodel.catalog.builtin import builtin_catalog
from costmodel.curves.attention import attention_shares
from costmodel.curves.roofline import serving_points, training_points
from costmodel.curves.scaling import loads_around, sizes_around
from costmodel.dispatch import prepare
from costmodel.hardware.device import Roof
from tests.support.specs import SERVING, TRAINING


def job_and_plan(spec):
    prepared = prepare(spec, builtin_catalog())
    return prepared.job, prepared.run()


def test_a_training_matmul_has_the_intensity_of_its_shape_and_stays_under_the_roof():
    job, plan = job_and_plan(TRAINING | {"layout": {"tp": 2, "pp": 1, "cp": 1, "micro_batch": 1}})
    points = {point.name: point for point in training_points(job, plan["layout"], plan["data_parallel"])}
    m, k, n = 2048, 8192 / 2, 2048
    assert points["mlp down"].intensity == pytest.approx(2 * m * k * n / (2 * (m * k + k * n + m * n)))
    roof = Roof.of(job.device, "bf16")
    assert all(point.flops_per_s < roof.at(point.intensity) for point in points.values())


def test_decoding_one_request_does_a_flop_for_each_byte_of_16_bit_weights():
    job, plan = job_and_plan(SERVING)
    points = {(point.phase, point.name): point.intensity for point in serving_points(job, plan["layout"], 1)}
    assert points["decode", "mlp up"] == pytest.approx(1, rel=0.001)
    assert points["prefill", "mlp up"] > job.device.ridge_point("bf16")


def test_attention_is_half_the_flops_at_eight_times_the_width():
    """T/8D, for the shape that the rule assumes, with a head too small to count."""
    shape = {"layers": 8, "hidden": 1024, "heads": 8, "kv_heads": 8, "intermediate": 4096, "vocab": 8}
    job, _ = job_and_plan(TRAINING | {"model": {"shape": shape}})
    share = next(share for share in attention_shares(job.model, 100) if share.tokens == 8 * 1024)
    assert (share.full_square, share.causal) == pytest.approx((1 / 2, 1 / 3), rel=0.001)


def test_each_size_around_a_run_is_what_a_plan_on_that_many_gpus_gives():
    job, _ = job_and_plan(TRAINING)
    sizes = sizes_around(job, 8)
    assert [size.gpus for size in sizes] == [8, 16, 32, 64]
    for size in sizes:  # A plan may take a simpler layout that is within 1% of the fastest.
        assert size.days == pytest.approx(estimate(TRAINING | {"gpus": size.gpus})["days"], rel=0.011)


def test_more_users_wait_longer_and_pay_less():
    job, plan = job_and_plan(SERVING | {"gpus": 2, "layout": {"tp": 1, "pp": 1}})
    loads = loads_around(job, plan)
    assert (min(loads), max(loads)) == (2, plan["max_concurrency"])
    for fewer, more in pairwise(list(loads.values())[:6]):
        assert fewer["tpot_ms"] < more["tpot_ms"]
        assert fewer["usd_per_million_output_tokens"] > more["usd_per_million_output_tokens"]
