import io

import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from tests.support.capacity import POOL, booked, column, day, submitted, upload
from tests.support.client import refusal, run_jobs

REPORTS = ["requests", "bookings", "utilization", "pools", "teams"]
MARCH = "reports/utilization/?from=2030-03-01&to=2030-03-04"


def usage(admin, *rows, pool="atlas"):
    upload(admin, "team,start,end,gpus\n" + "\n".join(rows), f"pools/{pool}/usage/")


def test_a_day_has_its_peak_and_its_hours_and_an_empty_one_is_there(admin):
    booked(admin, gpus=16, start="2030-03-01T12:00", end="2030-03-02T06:00")
    booked(admin, gpus=8, start="2030-03-02T05:00", end="2030-03-03")
    submitted(admin, gpus=48, start="2030-03-02T05:30", end="2030-03-02T07:30")
    usage(admin, "pretraining,2030-03-01T18:00,2030-03-02T03:00,10")
    table = pd.DataFrame(admin.read(MARCH)).to_dict("list")
    assert table == {
        "time": [day(1), day(2), day(3)],
        "pool": ["atlas"] * 3,
        "capacity_gpus": [64] * 3,
        "peak_booked_gpus": [16, 24, 0],
        "peak_pending_gpus": [0, 48, 0],
        "peak_demand_gpus": [16, 72, 0],
        "least_free_gpus": [48, 40, 64],
        "short_gpus": [0, 8, 0],
        "capacity_gpu_hours": [64 * 24] * 3,
        "booked_gpu_hours": [16 * 12, 16 * 6 + 8 * 19, 0],
        "pending_gpu_hours": [0, 96, 0],
        "used_gpu_hours": [60, 30, 0],
    }
    standing = admin.read("reports/pools/")[0]
    assert (standing["demand_exceeds_supply_at"], standing["overbooked_at"]) == ("2030-03-02T05:30:00Z", None)


@pytest.mark.parametrize(
    ("step", "first", "rows"),
    [
        ("hour", "2030-02-27T06:00:00Z", 126),
        ("day", day(27, "2030-02"), 6),
        ("week", day(25, "2030-02"), 2),
        ("month", day(1, "2030-02"), 2),
    ],
)
def test_every_step_sums_to_the_window_and_no_more(admin, step, first, rows):
    booked(admin, gpus=8, start="2030-01-01", end="2031-01-01")
    usage(admin, "rl,2030-01-01,2030-06-01,3")
    table = admin.read(f"reports/utilization/?from=2030-02-27T06:00&to=2030-03-04T12:00&step={step}")
    assert (table[0]["time"], len(table)) == (first, rows)
    assert [sum(column(table, name)) for name in ("booked_gpu_hours", "used_gpu_hours")] == [8 * 126, 3 * 126]


def test_the_fleet_sums_its_pools_but_spare_gpus_in_one_hide_no_shortage_in_another(admin):
    admin.create("pools/", POOL | {"slug": "small", "gpus": 8})
    admin.create("teams/", {"slug": "evals", "name": "Evals"})
    booked(admin)
    submitted(admin, team="evals", pool="small", gpus=16)
    row = admin.read(f"{MARCH}&by=fleet")[0]
    assert (row["capacity_gpus"], row["peak_demand_gpus"], row["short_gpus"]) == (72, 48, 8)
    assert {row["team"]: row["peak_demand_gpus"] for row in admin.read(f"{MARCH}&by=team")} == {
        "evals": 16,
        "pretraining": 32,
    }
    assert column(admin.read(f"{MARCH}&team=evals")[:2], "peak_demand_gpus") == [0, 16]


def test_planned_booked_and_used_stand_together_and_only_measured_time_is_idle(admin, scenario):
    run_jobs()
    booked(admin, gpus=8, plan=scenario["plan"]["id"])
    booked(admin, gpus=24, start="2030-03-03", end="2030-03-05")
    booked(admin, start="2030-04-01", end="2030-05-01")
    usage(admin, "pretraining,2030-03-01,2030-03-03,16", "pretraining,2030-03-03,2030-03-05,8")
    rows = admin.read("reports/bookings/")
    assert rows[0]["planned_gpu_hours"] == pytest.approx(admin.plan_of(scenario)["result"]["gpu_hours"])
    assert column(rows, "booked_gpu_hours") == [8 * 240, 24 * 48, 32 * 720]
    assert column(rows, "used_gpu_hours") == [8 * 48 + 2 * 48, 6 * 48, 0]
    assert column(rows, "used_share") == [0.625, 0.25, None]
    assert column(rows, "idle") == [False, True, False]


def test_a_team_is_shown_against_this_periods_budget(admin):
    admin.patch("teams/pretraining/", {"budget_gpu_hours": "10k"})
    booked(admin, start="2030-03-31", end="2030-04-11")
    submitted(admin, gpus=8)
    usage(admin, "pretraining,2029-12-31,2030-01-02,4")
    row = admin.read("reports/teams/")[0]
    assert [row[f"{name}_gpu_hours"] for name in ("booked", "pending", "used", "unbooked")] == [768, 1920, 96, 96]
    assert row["left_gpu_hours"] == 10_000 - 768 - 96


def test_filters_keep_what_overlaps_and_take_epoch_milliseconds(admin):
    first, _ = booked(admin), booked(admin, start="2030-03-11", end="2030-03-12")
    for name in ("requests", "bookings"):
        rows = admin.read(f"reports/{name}/?pool=atlas&team=pretraining&from=1898640000000&to=2030-03-11")
        assert column(rows, "request_id") == [first["id"]]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        *(("pool=atlass", "pool"), ("team=nobody", "team"), ("step=year", "step"), ("taem=x", "taem")),
        *(("from=2030-03-02&to=2030-03-01", "to"), ("from=0001-01-01", "from"), ("from=2000-01-01&to=2099-01-01", "")),
    ],
)
def test_a_bad_filter_or_too_many_rows_is_refused(admin, query, field):
    assert list(refusal(admin.get(f"reports/utilization/?{query}"))) == [field]


@pytest.mark.parametrize("report", REPORTS)
def test_each_format_has_the_same_columns_even_with_no_rows(admin, report):
    route = f"reports/{report}/"
    admin.delete("pools/atlas/")
    empty = admin.get(f"{route}?format=csv").content.decode().splitlines()[0].split(",")
    admin.create("pools/", POOL)
    booked(admin, purpose="=1+1")
    assert list(admin.read(route)[0]) == empty
    assert list(pd.read_excel(io.BytesIO(admin.get(f"{route}?format=xlsx").content))) == empty


@pytest.mark.parametrize(
    "route", [*(f"reports/{name}/" for name in REPORTS), "requests/", "exports/ical/", "exports/slurm/"]
)
def test_a_list_makes_as_many_queries_for_a_hundred_rows_as_for_one(admin, route):
    def queries_after_adding(names):
        for name in names:
            admin.create("teams/", {"slug": name, "name": name})
            admin.create("pools/", POOL | {"slug": name})
            rows = f"{name},{name},1,2030-01-01,2030-02-01\n" * (1 if len(names) == 1 else 33)
            upload(admin, f"team,pool,gpus,start,end\n{rows}", "bookings/import/")
            usage(admin, f"{name},2030-01-01,2030-01-09,1", pool=name)
        with CaptureQueriesContext(connection) as queries:
            assert admin.get(route).status_code == 200
        return len(queries)

    assert queries_after_adding("a") == queries_after_adding("bcd")


def test_metrics_are_prometheus_text_whatever_is_accepted(admin, client, scenario):
    booked(admin, start="2030-01-01")
    submitted(admin, gpus=8)
    usage(admin, "pretraining,2029-12-01,2029-12-02,4")
    response = admin.client.get("/metrics", headers={"Accept": "application/openmetrics-text"})
    assert response["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    values = {sample.name.removeprefix("ridgeline_"): sample.value for sample in samples}
    expected = {"capacity_gpus": 64, "booked_gpus": 32, "pending_gpus": 8, "used_gpu_hours": 96, "jobs_queued": 1}
    assert {name: values[name] for name in expected} == expected
    assert {label for sample in samples for label in sample.labels} == {"pool", "team"}
    refusal(client.get("/metrics"), 401)
