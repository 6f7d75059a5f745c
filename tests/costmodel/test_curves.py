from itertools import pairwise

import pytest

from costmodel import estimate
from costmodel.catalog.builtin import builtin_catalog
from costmodel.hardware.device import Roof
from costmodel.inference import layouts as serving
from costmodel.inference.plan import options_by_users
from costmodel.inference.roofline import serving_points
from costmodel.kinds import prepare
from costmodel.models.work import Phase
from costmodel.training.layer_costs import forward_points
from costmodel.training.layouts import Layouts
from costmodel.training.plan import options_around
from tests.support.specs import SERVING, TRAINING


def job_and_plan(spec):
    prepared = prepare(spec, builtin_catalog())
    return prepared.job, prepared.run()


def test_a_training_matmul_has_the_intensity_of_its_shape_and_stays_under_the_roof():
    job, plan = job_and_plan(TRAINING | {"layout": {"tp": 2, "pp": 1, "cp": 1, "micro_batch": 1}})
    layout = Layouts.of(plan["layout"], plan["data_parallel"])
    points = {point.name: point for point in forward_points(job.run.workload, layout)}
    m, k, n = 2048, 8192 / 2, 2048
    assert points["mlp down"].intensity == pytest.approx(2 * m * k * n / (2 * (m * k + k * n + m * n)))
    roof = Roof.of(job.run.workload.device, "bf16")
    assert all(point.flops_per_s < roof.at(point.intensity) for point in points.values())


def test_decoding_one_request_does_a_flop_for_each_byte_of_16_bit_weights():
    job, plan = job_and_plan(SERVING)
    layout = serving.Layouts.of(plan["layout"])
    points = {(point.phase, point.name): point.intensity for point in serving_points(job.workload, layout, 1)}
    assert points[Phase.DECODE, "mlp up"] == pytest.approx(1, rel=0.001)
    assert points[Phase.PREFILL, "mlp up"] > job.workload.device.ridge_point("bf16")


def test_attention_is_half_the_flops_at_eight_times_the_width():
    """T/8D, for the shape that the rule assumes, with a head too small to count."""
    shape = {"layers": 8, "hidden": 1024, "heads": 8, "kv_heads": 8, "intermediate": 4096, "vocab": 8}
    job, _ = job_and_plan(TRAINING | {"model": {"shape": shape}})
    shares = [job.model.attention_share(8 * 1024, causal=causal) for causal in (False, True)]
    assert shares == pytest.approx((1 / 2, 1 / 3), rel=0.001)


def test_each_size_around_a_run_is_what_a_plan_on_that_many_gpus_gives():
    sizes = options_around(*job_and_plan(TRAINING))
    assert [size["gpus"] for size in sizes] == [8, 16, 32, 64]
    for size in sizes:  # A plan may take a simpler layout that is within 1% of the fastest.
        assert size["days"] == pytest.approx(estimate(TRAINING | {"gpus": size["gpus"]})["days"], rel=0.011)


def test_more_users_wait_longer_and_pay_less():
    job, plan = job_and_plan(SERVING | {"gpus": 2, "layout": {"tp": 1, "pp": 1}})
    loads = options_by_users(job, plan)
    assert (min(loads), max(loads)) == (2, plan["max_concurrency"])
    for fewer, more in pairwise(list(loads.values())[:6]):
        assert fewer["tpot_ms"] < more["tpot_ms"]
        assert fewer["usd_per_million_output_tokens"] > more["usd_per_million_output_tokens"]
