"""The error against the published measurements may shrink but not grow."""

from functools import cache
from pathlib import Path

import pytest

from costmodel.calibration import accuracy_page, gains
from costmodel.calibration.fit_constants import fit_table
from costmodel.calibration.measurements import TABLES
from costmodel.calibration.score import FIGURES, fits_right, layout_loss, predictions, score
from costmodel.core.constants import builtin_constants, read_constants_file
from costmodel.core.results import measured_errors

ACCURACY_PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"


@cache
def answered(table):
    return predictions(table, lambda source: builtin_constants())


@pytest.mark.parametrize(
    ("figure", "median", "p90"),
    [
        ("training", 0.06, 0.25),
        ("training_memory", 0.05, 0.2),
        ("inference", 0.065, 0.21),
        ("inference_tpot", 0.055, 0.17),
        ("inference_ttft", 0.16, 0.52),
        ("matmul", 0.075, 0.29),
        ("collective", 0.09, 0.35),
    ],
)
def test_the_error_stays_under_its_ceiling(figure, median, p90):
    table, field = FIGURES[figure]
    found = score(field, answered(table))
    assert found.median <= median
    assert found.p90 <= p90


def test_fits_is_right_and_the_choice_of_layout_loses_little():
    assert fits_right(answered("training"), worked=True) >= 0.97
    assert fits_right(answered("training"), worked=False) == 1
    assert fits_right(answered("inference"), worked=True) == 1
    assert layout_loss(answered("training")) <= 0.04


@pytest.mark.parametrize(("figure", "median"), [("training", 0.1), ("inference", 0.08), ("inference_tpot", 0.08)])
def test_the_last_fit_held_up_on_sources_that_it_did_not_see(figure, median):
    left_out = measured_errors()[figure]["left_out"]
    assert left_out["median"] <= median
    assert 0.75 <= left_out["in_unseen_range"] <= 0.85
    assert left_out["range_ratio"] <= 1.5


def test_the_accuracy_page_shows_todays_figures():
    page = ACCURACY_PAGE.read_text(encoding="utf-8")
    stale = [
        name
        for name, table in accuracy_page.tables({name: answered(name) for name in TABLES}).items()
        if table not in page
    ]
    assert stale == [], "Run: python -m costmodel.calibration score --page docs/accuracy.md"


@pytest.mark.parametrize(
    ("figure", "source"), [("training", "korthikanti-2022"), ("inference", "qwen"), ("collective", "ml-engineering")]
)
def test_calibrating_on_a_source_again_gives_the_published_gain(figure, source):
    found = gains.outcomes(figure, source, gains.starting_constants("unseen", figure, source))["source"]
    published = gains.measured_gains()["unseen"][figure]["source"]["median_by_source"][source]
    assert gains.summarise(found)["median"] == pytest.approx(published, abs=0.002), "Run the `gains` command"
    # No drawn run is scored.
    assert len(found) == gains.DRAWS * (len({outcome.run for outcome in found}) - gains.MEASURED_RUNS)


def test_three_runs_cut_the_training_error_and_a_clusters_ranges_hold_about_80_percent():
    by_figure = {figure: ways["accelerator"] for figure, ways in gains.measured_gains()["unseen"].items()}
    before, after = by_figure["training"]["median"]
    assert after <= 0.065 < before
    assert all(0.75 <= by_figure[figure]["held"][1] <= 0.86 for figure in by_figure.keys() - {"inference_ttft"})


def test_the_constants_are_few_and_within_their_bounds():
    tables = read_constants_file()
    assert len(builtin_constants()) - len(tables["inference"]) <= 60
    assert len(tables["inference"]) <= 40
    assert all(
        e["low"] <= e["value"] <= e["high"] and e["meaning"] for table in tables.values() for e in table.values()
    )


@pytest.mark.parametrize("table", ["matmul", "collective"])
def test_a_refit_gives_the_shipped_constants(table):
    fitted = fit_table(table, builtin_constants())
    assert fitted.on_all == pytest.approx({name: builtin_constants()[name] for name in fitted.on_all}, rel=0.02)
    assert all(values != fitted.on_all for values in fitted.without.values())
