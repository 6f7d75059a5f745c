"""A booking by default holds 32 GPUs at $2 from 1 to 11 March: 7,680 GPU-hours."""

import pytest

from tests.support.capacity import act, booked, day, upload
from tests.support.outbox import run_periodic, send_due

EVENTS = ["booking.starting", "booking.ending", "booking.idle", "booking.overrun", "budget.crossed"]


@pytest.fixture
def told(admin, receiver, clock):
    """Call it with a time. It gives the events that are new by then, with their data."""
    admin.create("webhooks/", {"url": receiver.url, "events": EVENTS})

    def at(moment):
        clock(moment)
        receiver.posts.clear()
        for _ in range(2):
            run_periodic("reminders")
        send_due()
        return [(post.json["type"], post.json["data"]) for post in receiver.posts]

    return at


def types(events):
    return [event for event, _ in events]


def test_a_start_and_an_end_are_each_told_once_a_day_ahead(admin, told):
    request = booked(admin)
    act(admin, booked(admin), "cancel")
    assert told("2030-02-27T23:00:00") == []
    [(event, data)] = told("2030-02-28T01:00:00")
    assert (event, data["request"], data["start"]) == ("booking.starting", request["id"], day(1))
    assert told("2030-03-09T23:00:00") == []
    assert types(told("2030-03-10T01:00:00")) == ["booking.ending"]
    assert told("2030-03-10T20:00:00") == told("2030-03-12") == []


def test_a_booking_that_an_amendment_continues_does_not_end(admin, told):
    request = booked(admin)
    told("2030-03-02")
    act(admin, act(admin, request, "amend", {"start": "2030-03-11", "end": "2030-03-20", "submit": True}), "approve")
    assert types(told("2030-03-10T01:00:00")) == ["booking.starting"]
    assert types(told("2030-03-19T01:00:00")) == ["booking.ending"]


def test_a_booking_is_idle_only_where_it_was_measured(admin, told):
    booked(admin)
    assert told("2030-03-04") == []
    upload(admin, "team,start,end,gpus\npretraining,2030-03-01,2030-03-03,8\n")
    [(event, data)] = told("2030-03-04")
    assert (event, data["used_share"]) == ("booking.idle", 0.25)
    assert told("2030-03-05") == []


def test_an_overrun_is_told_with_the_report_and_once_for_each_end(admin, told):
    request, slow = booked(admin), {"steps_done": 1, "steps": 2_000_001, "step_time_s": 1}
    told("2030-03-02")
    for _ in range(2):
        admin.post(f"requests/{request['id']}/progress/", slow)
    [(event, data)] = told("2030-03-02")
    assert (event, data["projected_end"]) == ("booking.overrun", "2030-03-25T03:33:20Z")
    act(admin, act(admin, request, "amend", {"end": "2030-03-20", "submit": True}), "approve")
    admin.post(f"requests/{request['id']}/progress/", slow)
    assert types(told("2030-03-03")) == ["booking.overrun"]


def test_a_budget_is_crossed_by_bookings_and_unbooked_use_together(admin, told):
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 7680, "budget_usd": 16_000})
    booked(admin)
    assert told("2030-01-05") == []
    upload(admin, "team,start,end,gpus\npretraining,2030-01-02,2030-01-03,8\n")
    [(event, data)] = told("2030-01-05")
    assert (event, data["drawn_gpu_hours"], data["period_start"]) == ("budget.crossed", 7872, day(1, "2030-01"))
    assert (
        data["text"]
        == "Pretraining is 192 GPU-hours over its budget of 7,680 GPU-hours in the quarter from 2030-01-01."
    )
    assert told("2030-01-06") == []
    admin.patch("teams/pretraining/", {"budget_usd": 15_000})
    assert [data["drawn_usd"] for _, data in told("2030-01-06")] == [2 * 7872]


def test_each_team_is_held_to_its_own_period(admin, told):
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 8000, "budget_period": "year"})
    admin.create("teams/", {"slug": "evals", "name": "Evals", "budget_gpu_hours": 8000, "budget_period": "month"})
    for team in ("pretraining", "evals"):
        booked(admin, team=team)
        booked(admin, team=team, start="2030-12-01", end="2030-12-11")
    assert [(data["team"], data["drawn_gpu_hours"]) for _, data in told("2030-06-01")] == [("pretraining", 2 * 7680)]


def test_a_service_with_no_end_is_told_of_one_period_ahead(admin, told):
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 100, "budget_period": "month"})
    booked(admin, kind="inference", end=None)
    assert [data["period_start"] for _, data in told("2030-01-05")] == [day(1)]
    assert [data["period_start"] for _, data in told("2030-03-05")] == [day(1, "2030-04")]
