"""Today's predictions against the published measurements.

Every run is predicted twice: with the shipped constants, and with those fitted without its source. The ceilings are
there to catch a wrong formula. On the same measurements they may be lowered, but not raised.
"""

import json
import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from costmodel.calibration import accuracy_page, gains
from costmodel.calibration.fit_constants import constants_without
from costmodel.calibration.measurements import TABLES, Run, tables_of
from costmodel.calibration.score import (
    FIGURES,
    Prediction,
    fits_recall,
    layout_regret,
    predictions,
    score,
    summarise_errors,
)
from costmodel.calibration.whole_runs import Total, fit_whole_runs, totals
from costmodel.core.constants import builtin_constants
from costmodel.kinds.inference_predictor import KV_POOL_GIB

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
COMMITTED_ERRORS = json.loads((ROOT / "costmodel/data/errors.json").read_text(encoding="utf-8"))


class Ceilings(NamedTuple):
    """On the relative error's size, and on the median signed error."""

    median: float
    p90: float
    bias: float
    left_out_median: float
    left_out_p90: float


CEILINGS = {
    "training": Ceilings(0.07, 0.3, 0.03, 0.1, 0.35),
    "searched": Ceilings(0.09, 0.28, 0.03, 0.12, 0.3),
    "finetune": Ceilings(0.09, 0.6, 0.03, 0.1, 0.65),
    "training_memory": Ceilings(0.06, 0.27, 0.03, 0.08, 0.22),
    "finetune_memory": Ceilings(0.05, 0.25, 0.04, 0.08, 0.36),
    "inference": Ceilings(0.07, 0.28, 0.03, 0.085, 0.28),
    "inference_tpot": Ceilings(0.07, 0.32, 0.03, 0.11, 0.34),
    "inference_ttft": Ceilings(0.14, 0.72, 0.1, 0.32, 0.9),
    "open_loop_tpot": Ceilings(0.08, 0.36, 0.03, 0.11, 0.42),
    "open_loop_ttft": Ceilings(0.18, 0.95, 0.1, 0.38, 1.8),
    "advanced": Ceilings(0.12, 0.38, 0.06, 0.18, 0.52),
    "advanced_tpot": Ceilings(0.14, 0.38, 0.03, 0.16, 0.4),
    "advanced_ttft": Ceilings(0.46, 1.1, 0.2, 0.52, 1.1),
    "rl": Ceilings(0.08, 0.22, 0.03, 0.2, 0.9),
    "matmul": Ceilings(0.075, 0.29, 0.03, 0.1, 0.35),
    "collective": Ceilings(0.075, 0.32, 0.03, 0.115, 0.34),
}
# The share of a new source's runs that an 80% range must hold. It is noisier for a figure with few sources.
COVERAGE = {
    "training": (0.75, 0.85),
    "searched": (0.75, 0.85),
    "finetune": (0.75, 0.85),
    "training_memory": (0.65, 0.9),
    "finetune_memory": (0.6, 0.9),
    "inference": (0.75, 0.85),
    "inference_tpot": (0.75, 0.85),
    "inference_ttft": (0.7, 0.9),
    "open_loop_tpot": (0.7, 0.9),
    "open_loop_ttft": (0.7, 0.9),
    "advanced": (0.7, 0.9),
    "advanced_tpot": (0.65, 0.9),
    "advanced_ttft": (0.7, 0.9),
    "matmul": (0.65, 0.9),
    "collective": (0.65, 0.9),
}


@cache
def shipped(table):
    return predictions(table, lambda source: builtin_constants())


@cache
def left_out(table):
    return predictions(table, lambda source: constants_without(table, source))


@cache
def errors_today(figure):
    """What `fit` would write."""
    kind = TABLES[FIGURES[figure][0]].kind
    return summarise_errors(figure, {table: left_out(table) for table in tables_of(kind)})


@pytest.mark.parametrize("figure", FIGURES)
def test_predictions_are_close_to_the_measurements_and_unbiased(figure):
    table, field = FIGURES[figure]
    found = score(field, shipped(table))
    assert found.median <= CEILINGS[figure].median
    assert found.p90 <= CEILINGS[figure].p90
    assert abs(found.bias) <= CEILINGS[figure].bias


@pytest.mark.parametrize("figure", FIGURES)
def test_a_source_is_predicted_by_constants_that_were_fitted_without_it(figure):
    table, field = FIGURES[figure]
    found = score(field, left_out(table))
    assert found.median <= CEILINGS[figure].left_out_median
    assert found.p90 <= CEILINGS[figure].left_out_p90


@pytest.mark.parametrize("figure", [figure for figure in FIGURES if figure != "rl"])
def test_a_range_that_was_set_without_a_source_holds_about_80_percent_of_its_runs(figure):
    least, most = COVERAGE[figure]
    assert least <= errors_today(figure)["left_out"]["in_unseen_range"] <= most


def test_rls_range_holds_a_model_that_was_left_out_of_the_fit():
    """Two models are too few to set a range for a third, so this one has seen all three, and is then widened."""
    spans = [(each.result["ranges"]["step_time_s"], each.run.measured["step_time_s"]) for each in left_out("rl")]
    assert sum(span["low"] <= measured <= span["high"] for span, measured in spans) >= 0.8 * len(spans)


@pytest.mark.parametrize("figure", ["searched", "inference", "open_loop_tpot"])
def test_the_ranges_of_throughput_and_tpot_are_narrow_enough_to_plan_with(figure):
    assert errors_today(figure)["left_out"]["range_ratio"] <= 1.5


def test_a_dense_models_tpot_has_as_narrow_a_range():
    errors = errors_today("inference_tpot")
    assert math.exp(errors["below"] + errors["above"]) <= 1.5


def test_the_kv_pool_is_as_the_engine_logged_it():
    assert score(KV_POOL_GIB, shipped("kv_pool")).median <= 0.015


def test_small_collectives_within_a_hopper_node_are_not_too_slow():
    small = [
        each
        for each in left_out("collective")
        if each.result["hardware"]["accelerator"] in ("h100-sxm", "h200-sxm", "gh200")
        and each.result["gpus"] <= each.result["hardware"]["gpus_per_node"]
        and each.result["message_bytes"] <= 2**20
    ]
    assert abs(score("time_us", small).bias) <= 0.2


@pytest.mark.parametrize(("figure", "widest"), [("training", 1.6), ("finetune", 2), ("inference_tpot", 2)])
def test_the_ranges_of_untuned_layouts_fine_tunes_and_served_experts_are_no_wider(figure, widest):
    assert errors_today(figure)["left_out"]["range_ratio"] <= widest


def test_whole_runs_are_predicted_and_held_with_each_organisation_left_out():
    fitted = fit_whole_runs(totals(builtin_constants()))
    assert fitted == COMMITTED_ERRORS["whole_run"], "Run: python -m costmodel.calibration fit"
    assert fitted["left_out"]["median"] <= 0.18
    assert fitted["left_out"]["in_range"] >= 0.75
    assert fitted["left_out"]["range_ratio"] <= 2.2


def test_the_whole_run_ratio_is_a_geometric_mean_and_is_judged_on_other_organisations():
    fitted = fit_whole_runs([Total("", name, hours, 100) for name, hours in (("a", 100), ("b", 200), ("c", 400))])
    assert fitted["ratio"] == pytest.approx(2)
    # Without a, the ratio is √8, which is 183% too much. Without c it is √2, 65% too little.
    assert (fitted["left_out"]["median"], fitted["left_out"]["p90"]) == pytest.approx((0.6464, 1.8284))


def test_deepseek_v3s_own_run_is_within_a_quarter():
    (own,) = [prediction for prediction in shipped("training") if prediction.run.source == "deepseek-v3-report"]
    assert abs(own.error("tokens_per_s_per_gpu")) <= 0.25


def test_runs_that_worked_are_said_to_fit_and_those_that_ran_out_of_memory_are_not():
    for table in ("training", "finetune"):
        assert fits_recall(shipped(table), worked=True) >= 0.95
        assert fits_recall(shipped(table), worked=False) >= 0.9
    assert [fits_recall(shipped(table), worked=True) for table in tables_of("inference")] == [1] * 5


def test_the_layout_that_is_predicted_best_was_measured_nearly_best():
    assert layout_regret(shipped("training")) <= 0.085


def flattened(entry):
    flat = entry | entry["left_out"] | entry["left_out"]["median_by_source"] | {"families": " ".join(entry["families"])}
    return {name: value for name, value in flat.items() if not isinstance(value, dict)}


@pytest.mark.parametrize("figure", FIGURES)
def test_the_committed_errors_are_those_that_todays_code_gives(figure):
    committed = pytest.approx(flattened(COMMITTED_ERRORS[figure]), abs=0.0002)
    assert flattened(errors_today(figure)) == committed, "Run: python -m costmodel.calibration fit"


def test_the_accuracy_page_shows_todays_figures():
    page = (ROOT / "docs/accuracy.md").read_text(encoding="utf-8")
    tables = accuracy_page.tables({table: shipped(table) for table in TABLES})
    stale = [name for name, table in tables.items() if table not in page]
    assert stale == [], "Run: python -m costmodel.calibration score --page docs/accuracy.md"


@cache
def calibrated_on_three_runs(kind, source):
    return gains.outcomes(kind, source, constants_without(kind, source))["source"]


def test_three_runs_halve_the_error_on_a_source_that_the_constants_miss_throughout():
    before, after = gains.summarise(calibrated_on_three_runs("training", "simumax-b200"))["median"]
    assert after < before / 2


@pytest.mark.parametrize(
    ("kind", "source"), [("training", "simumax-b200"), ("inference", "qwen"), ("collective", "ml-engineering")]
)
def test_the_committed_gains_are_those_that_todays_code_gives(kind, source):
    found = calibrated_on_three_runs(kind, source)
    committed = gains.measured_gains()["unseen"][kind]["source"]["median_by_source"][source]
    assert gains.summarise(found)["median"] == pytest.approx(committed, abs=0.002), "Run the `gains` command"
    # No drawn run is scored.
    assert len(found) == gains.DRAWS * (len({outcome.run for outcome in found}) - gains.MEASURED_RUNS)


def test_a_source_weighs_as_the_square_root_of_its_rows():
    """Four rows weigh 2 in all, so three lone rows outvote them."""
    rows = [*[("large", 150)] * 4, ("a", 90), ("b", 95), ("c", 102)]
    found = score("x", [Prediction(Run("", source, {}, {"x": 100}), {"x": value}) for source, value in rows])
    assert (found.median, found.p90, found.bias) == pytest.approx((0.1, 0.5, 0.02))
