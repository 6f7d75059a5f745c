import pytest

from tests.support.capacity import act, booked, column, day, upload
from tests.support.client import refusal

ROUTE = "bookings/import/"
HEADER = "Team,Pool,GPUs,Start,End,Purpose\n"
ROW = "pretraining,atlas,16,2030-03-01,2030-03-11,Ablations\n"
SHEET = HEADER + ROW * 2 + "Pretraining,Atlas,12,2030-03-01,,Chat\n"


def test_a_sheet_becomes_bookings_once_and_a_dry_run_only_says_so(admin):
    dry = upload(admin, SHEET, f"{ROUTE}?dry_run=true")
    assert admin.read("requests/")["count"] == 0
    assert upload(admin, SHEET, ROUTE) == dry | {"dry_run": False}
    assert (dry["added"], dry["added_gpu_hours"], len(dry["warnings"])) == (3, 2 * 16 * 240, 2)
    rows = admin.read("reports/bookings/")
    assert (column(rows, "gpus"), column(rows, "end")) == ([16, 16, 16], [day(11), day(11), None])
    act(admin, {"id": rows[0]["request_id"]}, "cancel")
    assert upload(admin, SHEET, ROUTE)["unchanged"] == 3 == admin.read("requests/")["count"]


def test_a_sheet_that_would_overbook_names_its_rows_and_books_none(admin):
    booked(admin, start="2030-03-05")
    message = refusal(admin.post(ROUTE, SHEET), 409)[""]
    assert "short by 16 GPUs on 2030-03-05" in message
    assert "2, 3, 4" in message
    assert admin.read("requests/")["count"] == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("pretraining", "pretrainig", "Did you mean 'pretraining'"),
        ("atlas", "", "column Pool"),
        ("16", "1.5", "whole number"),
        ("2030-03-11", "2030-03-01", "after the start"),
        ("2030-03-11", "04/05/2030", "day or the month"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_booked(admin, old, new, cause):
    message = refusal(admin.post(ROUTE, HEADER + ROW + ROW.replace(old, new)))[""]
    assert message.startswith("Row 3")
    assert cause in message
    assert admin.read("requests/")["count"] == 0
