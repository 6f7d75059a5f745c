"""What counts as measured, and what undoing or clearing usage leaves."""

import random

import pytest

from planner.capacity.models import Pool, UsageBatch, UsageDay, UsageRecord
from planner.capacity.usage import packing
from planner.capacity.usage.importing import apply_usage, prepare_usage
from tests.support.capacity import POOL, column, upload

USAGE = "pools/atlas/usage/"
HEADER = "id,team,start,end,gpus\n"


def hourly(api, pool="atlas"):
    rows = api.read(f"reports/utilization/?from=2026-11-01&to=2026-11-06&step=hour&pool={pool}")
    return column(rows, "used_gpu_hours")


def measured(api, start, end):
    """How many hours of a booking in this window are measured."""
    made = upload(api, f"team,pool,gpus,start,end\npretraining,atlas,1,{start},{end}", "bookings/import/")
    row = api.read("reports/bookings/")[-1]
    undo(api, made)
    return row["measured_gpu_hours"]


def undo(api, taken):
    response = api.post(f"imports/{taken['id']}/undo/")
    assert response.status_code == 200, response.content


def test_the_gap_between_two_files_is_not_measured_unless_a_window_is_given(admin):
    upload(admin, f"{HEADER}1,pretraining,2026-11-02,2026-11-10,8")
    upload(admin, f"{HEADER}2,pretraining,2026-11-23,2026-11-24,8")
    assert measured(admin, "2026-11-01", "2026-12-01") == 9 * 24
    quiet = upload(admin, HEADER + "3,pretraining,2026-11-12,2026-11-13,1", f"{USAGE}?from=2026-11-10&to=2026-11-20")
    assert measured(admin, "2026-11-01", "2026-12-01") == 19 * 24
    undo(admin, quiet)
    assert measured(admin, "2026-11-01", "2026-12-01") == 9 * 24


def test_one_long_job_does_not_stretch_a_weeks_sacct_export_back_to_its_start(admin):
    short = [f"{n}|rl|2026-11-{2 + n // 24:02}T{n % 24:02}:00:00|00:30:00|gres/gpu=1" for n in range(7 * 24)]
    rows = ["JobIDRaw|Account|Start|Elapsed|AllocTRES", "900|rl|2026-10-04T00:00:00|30-00:00:00|gres/gpu=8", *short]
    taken = upload(admin, "\n".join(rows))
    assert (taken["start"], taken["end"]) == ("2026-11-02T00:00:00Z", "2026-11-08T23:30:00Z")
    assert taken["gpu_hours"] == 8 * 30 * 24 + 7 * 24 / 2
    assert any("some jobs ran outside it" in warning for warning in taken["warnings"])


def test_a_cleared_window_is_not_measured_until_the_clearing_is_undone(admin):
    upload(admin, f"{HEADER}1,pretraining,2026-11-02,2026-11-03,8\n2,pretraining,2026-11-04,2026-11-05,1")
    assert admin.delete(f"{USAGE}?from=2026-11-02&to=2026-11-04").json() == {"removed_gpu_hours": 8 * 24}
    assert (sum(hourly(admin)), measured(admin, "2026-11-01", "2026-11-09")) == (24, 24)
    undo(admin, admin.read("imports/?kind=usage")["results"][0])
    assert (sum(hourly(admin)), measured(admin, "2026-11-01", "2026-11-09")) == (9 * 24, 3 * 24)


def random_file(draw):
    """Some of twelve jobs, with or without ids, each perhaps corrected or cut short by the time of the export."""
    has_ids, rows = draw.random() < 0.75, []
    for n in draw.sample(range(12), draw.randint(1, 8)):
        start, end = f"2026-11-02T{n:02}:07:{n:02}", f"2026-11-0{draw.choice('334')}T{n:02}:20:00"
        rows.append(f"{n if has_ids else ''},pretraining,{start},{end},{draw.choice('112')}")
    return HEADER + "\n".join(rows), draw.choice(["UTC", "UTC", "Asia/Kolkata"])


@pytest.mark.parametrize("seed", range(6))
def test_undoing_in_any_order_leaves_what_the_other_files_alone_would_give(admin, monkeypatch, seed):
    monkeypatch.setattr(packing, "JOBS_AT_ONCE", 10)
    draw = random.Random(seed)
    files = [random_file(draw) for _ in range(4)]
    left = [(text, zone, upload(admin, text, f"{USAGE}?timezone={zone}")) for text, zone in files]
    while left:
        undo(admin, left.pop(draw.randrange(len(left)))[2])
        fresh = admin.create("pools/", POOL | {"slug": f"fresh-{len(left)}", "name": f"Fresh {len(left)}"})["slug"]
        for text, zone, _ in left:
            upload(admin, text, f"pools/{fresh}/usage/?timezone={zone}")
        assert hourly(admin) == pytest.approx(hourly(admin, fresh), abs=1e-6)
    assert not any(table.objects.filter(pool__slug="atlas").exists() for table in (UsageRecord, UsageDay, UsageBatch))


def test_a_file_that_is_overtaken_while_it_is_read_is_compared_again(admin):
    both = f"{HEADER}1,pretraining,2026-11-02,2026-11-03,8\n2,pretraining,2026-11-04,2026-11-05,1"
    prepared = prepare_usage(user=admin.user, pool=Pool.objects.get(), source=both.encode())
    upload(admin, both.rpartition("\n")[0])
    assert (prepared.summary["added_gpu_hours"], apply_usage(prepared)["added_gpu_hours"]) == (9 * 24, 24)
    assert sum(hourly(admin)) == 9 * 24
