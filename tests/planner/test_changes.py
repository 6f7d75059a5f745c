import pytest

import costmodel
from costmodel.catalog import Catalog
from planner.comparisons.candidate import Candidate
from planner.comparisons.changes import change, main_cause, time_changes
from planner.comparisons.inputs import differing_inputs
from tests.support.specs import SERVING, TRAINING


def result(days, *, low=1.0, high=1.0):
    return {
        "kind": "training",
        "days": days,
        "step_time_s": days,
        "ranges": {"days": {"low": days * low, "high": days * high}},
    }


@pytest.mark.parametrize(("days", "within"), [(164, True), (166, False)])
def test_the_margin_is_the_facing_halves_of_the_ranges_in_quadrature(days, within):
    """Halves of 0.3 and 0.4 in log units make 0.5, a ratio of 1.649. The halves that face away do not count."""
    faster, slower = result(100, low=0.01, high=1.34986), result(days, low=0.67032, high=100)
    assert change("days", slower, faster).within_uncertainty is within
    assert change("days", faster, slower).within_uncertainty is within


def test_a_figure_that_is_absent_or_zero_has_no_ratio():
    assert change("cost_usd", result(1), result(2)) is None
    assert change("days", result(1), result(0)) is None


@pytest.mark.parametrize(
    ("spec", "other", "time"), [(TRAINING, {"gpus": 16}, "days"), (SERVING, {"load": {"concurrency": 4}}, "tpot_ms")]
)
def test_the_parts_add_up_to_the_change_in_time(spec, other, time):
    before, after = costmodel.estimate(spec), costmodel.estimate(spec | other)
    assert sum(time_changes(after, before).values()) == pytest.approx(after[time] - before[time])


def test_a_new_calibration_or_cost_model_is_one_difference_each():
    def plan(version, calibration):
        headline = {"hardware": {"usd_per_gpu_hour": 2}, "calibration": calibration}
        fitted = {"ours": calibration | {"hardware": {}, "corrections": {}}} if calibration else {}
        catalog = Catalog(calibrations=fitted)
        return Candidate(
            name="Any", kind="training", spec=TRAINING, catalog=catalog, result=headline, cost_model_version=version
        )

    plans = [plan("1.0", None), *(plan("1.1", {"cluster": "ours", "version": version}) for version in (1, 2))]
    assert {each.path: each.values for each in differing_inputs(plans)} == {
        "calibration": ["none", "version 1 of ours", "version 2 of ours"],
        "cost_model_version": ["1.0", "1.1", "1.1"],
    }


def test_the_main_cause_moves_the_way_that_the_whole_does():
    assert main_cause({"bubble": -5, "kernels": 4, "failures": 3}) == "kernels"
    assert main_cause({"bubble": 0}) is None
