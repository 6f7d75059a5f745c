import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.capacity import column, day, upload
from tests.support.client import refusal

USAGE = "team,start,end,gpus\npretraining,2030-03-02,2030-03-05,8\n"
SHEET = "team,pool,gpus,start,end\npretraining,atlas,16,2030-03-01 01:00,2030-03-11 01:00\n"


@pytest.fixture(autouse=True)
def _afterwards(_fleet, clock):
    clock("2030-06-01")


def test_each_import_is_listed_with_its_author_file_zone_and_window(admin, viewer):
    used = upload(admin, USAGE, "pools/atlas/usage/?name=exports/march.csv&from=2030-03-01&to=2030-03-31")
    named = {"Content-Disposition": "attachment; filename*=UTF-8''Gr%C3%B6%C3%9Fe%00.csv"}
    booked = admin.post("bookings/import/?timezone=europe/paris", SHEET, **named).json()
    rows = viewer.read("imports/")["results"]
    assert [
        [row[name] for name in ("kind", "pool", "author", "file_name", "time_zone", "start", "end")] for row in rows
    ] == [
        ["bookings", None, "admin", "Größe.csv", "Europe/Paris", day(1), day(11)],
        ["usage", "atlas", "admin", "march.csv", "UTC", day(1), day(31)],
    ]
    assert column(rows, "summary") == [booked, used]
    assert viewer.read("imports/?kind=usage&pool=atlas")["results"] == [viewer.read(f"imports/{used['id']}/")]
    assert "pool" in refusal(viewer.get("imports/?pool=atlsa"))
    assert "limit" in refusal(viewer.get("imports/?taem=x"))["taem"]
    refusal(viewer.get("imports/999999/"), 404)


def test_usage_is_undone_once(admin):
    route = f"imports/{upload(admin, USAGE)['id']}/undo/"
    assert admin.post(route).json()["undone_at"] == "2030-06-01T00:00:00Z"
    refusal(admin.post(route), 409)
    assert upload(admin, USAGE)["new_jobs"] == 1


def test_the_list_makes_as_many_queries_for_many_imports_as_for_one(admin):
    def queries_after(years):
        for year in years:
            admin.post(f"imports/{upload(admin, USAGE.replace('2030', year))['id']}/undo/")
        with CaptureQueriesContext(connection) as queries:
            admin.read("imports/")
        return len(queries)

    assert queries_after(["2026"]) == queries_after(["2027", "2028"])
