import csv
import io
from datetime import UTC, datetime

import openpyxl
import pytest

from planner.scenarios.models import Plan
from tests.support.client import refusal, run_jobs
from tests.support.specs import CHAIN, EVERY_KIND, SERVING, TRAINING


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.content.decode())))


def sheet(response):
    return list(openpyxl.load_workbook(io.BytesIO(response.content)).active.rows)


def test_a_comparison_has_a_row_a_scenario_in_the_order_asked(owner):
    small, large = owner.save("Small", TRAINING), owner.save("Large", TRAINING | {"gpus": 16})
    serving = owner.save("Serving", SERVING)
    run_jobs()
    queued = owner.save("Queued", TRAINING)
    route = f"reports/comparison/?scenarios={serving['id']},{large['id']}&scenarios={small['id']},{queued['id']}"
    rows = owner.read(route)
    assert [row["scenario"] for row in rows] == ["Serving", "Large", "Small", "Queued"]
    assert rows[2]["days"] == owner.plan_of(small)["result"]["days"]
    assert [row["days_ratio"] for row in rows] == [None, 1, rows[2]["days"] / rows[1]["days"], None]
    assert [row["tpot_ms_ratio"] for row in rows] == [1, None, None, None]
    assert [row["gpus"] for row in csv_rows(owner.get(f"{route}&format=csv"))] == ["1", "16", "8", ""]


def test_the_three_formats_hold_the_same_flat_rows(owner):
    for spec in EVERY_KIND:
        owner.save(spec["kind"], spec)
    run_jobs()
    rows = owner.read("reports/plans/")
    assert len(rows) == len(EVERY_KIND)
    assert not [value for row in rows for value in row.values() if isinstance(value, dict | list)]
    as_text = [{name: "" if value is None else str(value) for name, value in row.items()} for row in rows]
    assert csv_rows(owner.get("reports/plans/?format=csv")) == as_text
    header, *cells = sheet(owner.get("reports/plans/?format=xlsx"))
    training = dict(zip([cell.value for cell in header], [cell.value for cell in cells[-1]], strict=True))
    assert list(training) == list(rows[-1])
    assert training["flops_total"] == pytest.approx(rows[-1]["flops_total"], rel=1e-12)
    assert isinstance(training["created_at"], datetime)


def test_an_empty_report_still_has_its_header(viewer):
    assert viewer.read("reports/plans/") == []
    assert viewer.get("reports/plans/?format=csv").content.startswith(b"scenario_id,scenario,")
    assert [row[0].value for row in sheet(viewer.get("reports/plans/?format=xlsx"))] == ["scenario_id"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)"])
def test_text_that_looks_like_a_formula_stays_text(owner, name):
    owner.save(name, CHAIN)
    assert owner.read("reports/plans/")[0]["scenario"] == name
    assert csv_rows(owner.get("reports/plans/?format=csv"))[0]["scenario"] == f"'{name}"
    cell = sheet(owner.get("reports/plans/?format=xlsx"))[1][1]
    assert (cell.value, cell.data_type) == (name, "s")


def test_a_control_character_does_not_break_the_workbook(owner):
    owner.save("a\x01b\uffff", CHAIN)
    assert sheet(owner.get("reports/plans/?format=xlsx"))[1][1].value == "a\ufffdb\ufffd"


@pytest.mark.parametrize(
    ("query", "accept", "media_type"),
    [
        ("?format=csv", "application/json", "text/csv"),
        ("", "text/csv", "text/csv"),
        ("", "text/html", "application/json"),
    ],
)
def test_the_format_wins_over_the_accept_header(viewer, query, accept, media_type):
    assert viewer.get(f"reports/plans/{query}", Accept=accept)["Content-Type"].startswith(media_type)


def test_too_many_rows_are_refused_rather_than_cut_off(owner, settings):
    settings.REPORT_MAX_ROWS = 1
    owner.save("One", CHAIN)
    assert len(owner.read("reports/plans/")) == 1
    owner.save("Two", CHAIN)
    assert "Narrow" in refusal(owner.get("reports/plans/"))[""]


@pytest.mark.parametrize("moment", ["2030-03-11", "2030-03-11T00:00:00Z", "2030-03-11T01:00:00+01:00", "1899417600000"])
def test_a_window_holds_its_start_and_not_its_end(owner, scenario, moment):
    Plan.objects.update(created_at=datetime(2030, 3, 11, tzinfo=UTC))
    assert len(owner.read(f"reports/plans/?from={moment}")) == 1
    assert owner.read(f"reports/plans/?to={moment}") == []


@pytest.mark.parametrize(
    ("route", "field"),
    [
        ("comparison/", "scenarios"),
        ("comparison/?scenarios=,", "scenarios"),
        ("comparison/?scenarios=first", "scenarios"),
        ("comparison/?scenarios=999999", "scenarios"),
        ("plans/?format=pdf", "format"),
        ("plans/?format=csv&taem=x", "taem"),
    ],
)
def test_a_bad_report_request_names_the_parameter(viewer, route, field):
    assert field in refusal(viewer.get(f"reports/{route}"))
