import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from planner.capacity.imports.bookings import apply_bookings, prepare_bookings
from planner.capacity.models import Booking, Import
from planner.core.errors import Conflict
from tests.support.capacity import POOL, act, booked, column, day, upload
from tests.support.client import refusal

ROUTE = "bookings/import/"
HEADER = "Team,Pool,GPUs,Start,End,Purpose\n"
ROW = "pretraining,atlas,16,2030-03-01,2030-03-11,Ablations\n"
SHEET = HEADER + ROW * 2 + "Pretraining,Atlas,12,2030-03-01,,Chat\n"


def test_a_sheet_becomes_bookings_once_and_a_dry_run_only_says_so(admin):
    dry = upload(admin, SHEET, f"{ROUTE}?dry_run=true")
    assert admin.read("requests/")["count"] == 0
    assert upload(admin, SHEET, ROUTE) == dry | {"dry_run": False, "id": Import.objects.get().pk}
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


def sheet(*rows, header=HEADER):
    """Rows of `gpus,start,end,purpose` for the one team and pool, with dates in 2030."""
    return header + "".join(f"pretraining,atlas,{row}\n".replace(",0", ",2030-0") for row in rows)


def counts(answer):
    return answer["added"], answer["changed"], answer["unchanged"]


def held():
    """The GPUs and window of each booking that holds any hours, oldest first."""
    rows = [each for each in Booking.objects.order_by("request_id") if each.end != each.start]
    return [f"{each.gpus},{each.start:%m-%d},{f'{each.end:%m-%d}' if each.end else ''}" for each in rows]


def undo(admin, answer):
    return admin.post(f"imports/{answer['id']}/undo/")


def first_request(admin):
    return admin.read("requests/")["results"][-1]


MARCH, OTHER = "16,03-01,03-11,Ablations", "8,06-01,06-05,Evals"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([MARCH], ["32,03-01,03-11,Ablations"], (0, 1, 0)),
        ([MARCH], ["32,03-08,03-20,Ablations", "8,03-01,03-11,Ablations"], (1, 1, 0)),
        ([MARCH], ["16,03-08,03-18,Ablations"], (0, 1, 0)),
        ([MARCH], ["16,03-01,,Ablations"], (0, 1, 0)),
        ([MARCH], ["16,03-01,03-11,Sweeps"], (0, 1, 0)),
        (["16,03-01,03-11,"], ["24,03-01,03-14,"], (0, 1, 0)),
        ([MARCH, OTHER], [OTHER, "16,04-01,04-20,Ablations"], (0, 1, 1)),
        ([MARCH, OTHER], [OTHER, "24,03-01,03-11,Sweeps"], (0, 1, 1)),
        ([MARCH, MARCH], [MARCH, "8,03-01,03-11,Ablations"], (0, 1, 1)),
        (["8,03-01,03-11,A", "16,03-01,03-11,B"], ["32,03-01,03-11,B", "24,03-01,03-11,A"], (0, 2, 0)),
        # What follows is new: the old row is still listed, or this is plainly another sheet.
        ([MARCH], ["16,03-02,03-11,Ablations", MARCH], (1, 0, 1)),
        ([MARCH], ["8,03-01,03-11,Evals"], (1, 0, 0)),
        ([MARCH], ["16,03-11,03-21,Ablations"], (1, 0, 0)),
        (["16,02-01,05-01,CI"], ["16,04-30,08-01,CI"], (1, 0, 0)),
        (["16,02-01,09-01,"], ["16,04-01,04-03,"], (1, 0, 0)),
    ],
)
def test_a_changed_row_corrects_its_booking_and_a_new_one_does_not(admin, before, after, expected):
    upload(admin, sheet(*before), ROUTE)
    at_first, answer = held(), upload(admin, sheet(*after), ROUTE)
    assert counts(answer) == expected
    assert len(held()) == len(before) + expected[0]
    assert {row.rpartition(",")[0] for row in after} <= set(held())
    assert upload(admin, sheet(*after), ROUTE)["unchanged"] == len(after)
    assert undo(admin, answer).status_code == 200
    assert held() == at_first


def test_a_correction_is_previewed_and_recorded_and_keeps_its_rate(admin, clock):
    admin.patch("pools/atlas/", {"usd_per_gpu_hour": 3, "rate_from": "2030-03-02"})
    upload(admin, sheet(MARCH, OTHER), ROUTE)
    clock("2030-03-05")
    corrected = sheet("24,03-03,03-11,Ablations", OTHER)
    preview = upload(admin, corrected, f"{ROUTE}?dry_run=true")
    before = {"team": "pretraining", "gpus": 16, "start": day(1), "end": day(11), "purpose": "Ablations", "id": ""}
    after = before | {"gpus": 24, "start": day(3)}
    assert preview["changes"] == [{"line": 2, "request": first_request(admin)["id"], "before": before, "after": after}]
    assert (preview["added_gpu_hours"], preview["changed_gpu_hours"]) == (0, 24 * 8 * 24 - 16 * 10 * 24)
    assert "hours that have passed" in preview["warnings"][0]
    upload(admin, corrected, ROUTE)
    assert [each.usd_per_gpu_hour for each in Booking.objects.all()] == [2, 3]
    event = first_request(admin)["events"][-1]
    assert (event["action"], event["actor"]) == ("correct", "admin")
    assert "16 GPUs from 2030-03-01" in event["note"]


@pytest.mark.parametrize("is_first_release", [False, True])
def test_another_time_zone_moves_bookings_even_clear_of_their_old_hours(admin, is_first_release):
    short = sheet("8,03-01 09:00,03-01 11:00,", "8,03-02 09:00,03-02 11:00,")
    upload(admin, short, ROUTE)
    if is_first_release:
        Import.objects.all().delete()
    assert counts(upload(admin, short, f"{ROUTE}?timezone=Asia/Tokyo")) == (0, 2, 0)
    assert column(admin.read("reports/bookings/"), "start") == [day(1), day(2)]
    in_utc = sheet("8,03-01,03-01 02:00,", "8,03-02,03-02 02:00,")
    assert counts(upload(admin, in_utc, ROUTE)) == (0, 0, 2)


def test_back_to_back_bookings_in_another_zone_all_move(admin):
    hourly = sheet(*(f"8,03-01 {hour}:00,03-01 {hour + 1}:00," for hour in (10, 11, 12)))
    upload(admin, hourly, ROUTE)
    assert counts(upload(admin, hourly, f"{ROUTE}?timezone=Europe/Paris")) == (0, 3, 0)


@pytest.mark.parametrize("is_first_release", [False, True])
def test_neither_a_teams_spelling_nor_a_new_node_size_books_twice(admin, is_first_release):
    twelve = sheet("12,03-01,03-11,CI")
    upload(admin, twelve, ROUTE)
    if is_first_release:
        Import.objects.all().delete()
    admin.patch("pools/atlas/", {"gpus_per_node": 4})
    admin.patch("teams/pretraining/", {"account": "pre"})
    assert counts(upload(admin, twelve.replace("pretraining", "PRE"), ROUTE)) == (0, 0, 1)
    assert counts(upload(admin, twelve.replace("03-11", "03-12"), ROUTE)) == (0, 1, 0)
    assert held() == ["16,03-01,03-12"]


def test_an_id_holds_a_booking_through_any_change_and_tells_like_ones_apart(admin):
    admin.create("teams/", {"slug": "vision", "name": "Vision"})
    admin.create("pools/", POOL | {"slug": "other", "name": "Other"})

    def with_ids(*rows):
        return sheet(*rows, header=HEADER.replace("\n", ",ID\n"))

    upload(admin, sheet(MARCH), ROUTE)
    assert counts(upload(admin, with_ids(f"{MARCH},7"), ROUTE)) == (0, 1, 0)
    moved = with_ids("8,09-01,09-02,Else,7.0")
    assert counts(upload(admin, moved, ROUTE)) == (0, 1, 0)
    assert counts(upload(admin, moved.replace("7.0", "8"), ROUTE)) == (1, 0, 0)
    assert "another pool" in refusal(admin.post(ROUTE, moved.replace("atlas", "other")), 409)[""]
    assert "also row 2" in refusal(admin.post(ROUTE, with_ids(f"{MARCH},7", f"{OTHER},7")))[""]
    reused = with_ids(f"{MARCH},7").replace("pretraining", "vision")
    assert "another team and other dates" in refusal(admin.post(ROUTE, reused), 409)[""]
    assert counts(upload(admin, moved.replace("pretraining", "vision"), ROUTE)) == (0, 1, 0)
    assert first_request(admin)["team"] == "vision"


def test_a_known_sheet_corrects_a_team_and_names_the_rows_that_it_dropped(admin):
    admin.create("teams/", {"slug": "vision", "name": "Vision"})
    upload(admin, sheet(MARCH, OTHER, "8,07-01,07-02,Gone"), ROUTE)
    answer = upload(admin, sheet(MARCH, OTHER).replace("pretraining", "vision", 1), ROUTE)
    assert counts(answer) == (0, 1, 1)
    assert f"no longer lists these requests: {Booking.objects.last().request_id}." in answer["warnings"][0]


@pytest.mark.parametrize(
    ("action", "fate"), [("void", "voided"), ("release", "released"), ("amend", "amended"), ("cancel", "cancelled")]
)
def test_what_was_decided_since_is_not_rewritten_and_does_not_come_back(admin, clock, action, fate):
    upload(admin, sheet(MARCH), ROUTE)
    clock("2030-02-01" if action == "cancel" else "2030-03-05")
    if action == "amend":
        amendment = act(admin, first_request(admin), "amend", {"gpus": 8, "submit": True})
        act(admin, amendment, "approve")
    else:
        act(admin, first_request(admin), action, {"reason": "Not needed"})
    decided, corrected = held(), sheet("24,03-01,03-11,Ablations")
    for answer in (upload(admin, sheet(MARCH), f"{ROUTE}?timezone={zone}") for zone in ("UTC", "Asia/Tokyo")):
        assert (counts(answer), held()) == ((0, 0, 1), decided)
        assert f", {fate})" in answer["warnings"][0]
    # Voiding says that the row was wrong, so the right one can be booked.
    assert counts(upload(admin, corrected, ROUTE)) == ((1, 0, 0) if action == "void" else (0, 0, 1))


def test_a_booking_approved_in_ridgeline_is_recognised_and_never_rewritten(admin):
    booked(admin, gpus=16)
    assert upload(admin, sheet(MARCH), ROUTE)["id"] is None
    answer = upload(admin, sheet("24,03-01,03-11,Ablations"), ROUTE)
    assert (counts(answer), held()) == ((1, 0, 0), ["16,03-01,03-11", "24,03-01,03-11"])
    assert "beside a booking of the same team" in answer["warnings"][0]


def test_room_is_tested_with_the_corrections_applied(admin):
    upload(admin, sheet("64,03-01,03-11,Ablations"), ROUTE)
    assert counts(upload(admin, sheet("32,03-01,03-11,Evals", "32,03-01,03-11,Ablations"), ROUTE)) == (1, 1, 0)
    message = refusal(admin.post(ROUTE, sheet("32,03-01,03-11,Evals", "40,03-01,03-11,Ablations")), 409)[""]
    assert "short by 8 GPUs" in message


def test_the_team_beats_an_account_and_unread_columns_are_named(admin):
    admin.create("teams/", {"slug": "vision", "name": "Vision"})
    answer = upload(admin, sheet(f"{MARCH},vision,H100", header=HEADER.replace("\n", ",Account,GPU\n")), ROUTE)
    assert (first_request(admin)["team"], answer["unread_columns"]) == ("pretraining", ["Account", "GPU"])
    assert "'Account', 'GPU'" in answer["warnings"][0]


def test_times_of_day_in_their_own_columns_are_read(admin):
    table = (
        "Team;Pool;GPUs;Start date;Start time;End date;End time\npretraining;atlas;8;04/03/2030;9:00;25/03/2030;6:00 PM"
    )
    for wrong, cause in [("9", "like 18:30"), ("29:00", "not a date or time")]:
        assert cause in refusal(admin.post(ROUTE, table.replace("9:00", wrong)))[""]
    upload(admin, table, f"{ROUTE}?timezone=Europe/Paris")
    assert [first_request(admin)[name] for name in ("start", "end")] == ["2030-03-04T08:00:00Z", "2030-03-25T17:00:00Z"]


def test_a_row_whose_status_is_not_booked_is_left_out(admin):
    table = sheet(f"{MARCH},Approved", f"{OTHER},Cancelled", header=HEADER.replace("\n", ",Status\n"))
    assert "not booked: 3." in upload(admin, table, ROUTE)["warnings"][0]
    assert "Row 2, column Status" in refusal(admin.post(ROUTE, table.replace("Approved", "Maybe")))[""]
    assert "until you release or void" in upload(admin, table.replace("Approved", "void"), ROUTE)["warnings"][1]
    assert held() == ["16,03-01,03-11"]


def test_a_pool_with_no_price_is_named(admin):
    admin.create("accelerators/", {"key": "ours", "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 900})
    nodes = {"gpus_per_node": 8, "node_network_gbit_per_gpu": 100}
    admin.create("pools/", {"slug": "lab", "name": "Lab", "accelerator": "ours", "gpus": 64} | nodes)
    assert "no price" in upload(admin, sheet(MARCH).replace("atlas", "lab"), ROUTE)["warnings"][0]


def test_reading_opens_no_transaction_and_the_write_sees_what_was_booked_meanwhile(admin):
    with CaptureQueriesContext(connection) as queries:
        prepared = prepare_bookings(user=admin.user, source=sheet(MARCH).encode())
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    in_the_way = booked(admin, gpus=64)
    with pytest.raises(Conflict, match="short by 16"):
        apply_bookings(prepared)
    act(admin, in_the_way, "cancel")
    assert [counts(apply_bookings(prepared)) for _ in range(2)] == [(1, 0, 0), (0, 0, 1)]


def test_undoing_voids_past_hours_too_and_the_sheet_can_then_be_booked_again(admin, clock):
    answer = upload(admin, sheet(MARCH, OTHER), ROUTE)
    clock("2030-03-05")
    act(admin, first_request(admin), "release")
    amendment = act(admin, {"id": Booking.objects.last().request_id}, "amend", {"gpus": 16})
    assert undo(admin, answer).json()["undone_by"] == "admin"
    assert (held(), admin.read(f"requests/{amendment['id']}/")["status"]) == ([], "withdrawn")
    assert first_request(admin)["events"][-1]["reason"] == f"Import {answer['id']} was undone."
    assert "already" in refusal(undo(admin, answer), 409)[""]
    assert counts(upload(admin, sheet(MARCH, OTHER), ROUTE)) == (2, 0, 0)


def test_undoing_waits_for_what_depends_on_it_and_changes_nothing_meanwhile(admin):
    first = upload(admin, sheet("64,03-01,03-11,Ablations"), ROUTE)
    second = upload(admin, sheet(MARCH, OTHER), ROUTE)
    assert f"undo import {second['id']} first" in refusal(undo(admin, first), 409)[""]
    in_the_way = booked(admin)
    assert "short by 32 GPUs on 2030-03-01. Rows that hold it then: 2." in refusal(undo(admin, second), 409)[""]
    assert held() == ["16,03-01,03-11", "8,06-01,06-05", "32,03-01,03-11"]
    act(admin, in_the_way, "cancel")
    assert undo(admin, second).status_code == 200
    amendment = act(admin, first_request(admin), "amend", {"gpus": 8, "submit": True})
    act(admin, amendment, "approve")
    assert f"void request {amendment['id']} first" in refusal(undo(admin, first), 409)[""]
    act(admin, amendment, "void", {"reason": "A mistake"})
    assert (undo(admin, first).status_code, held()) == (200, [])
