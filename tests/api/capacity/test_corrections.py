"""Postponing and calling off amendments, and voiding bookings."""

import pytest

from tests.support.capacity import act, booked, column, day
from tests.support.client import refusal


def peaks(api):
    return column(api.read("reports/utilization/?from=2030-03-01&to=2030-03-13"), "peak_booked_gpus")


def amended(admin, request, **changes):
    return act(admin, act(admin, request, "amend", changes | {"submit": True}), "approve")


def now_of(api, request):
    return api.read(f"requests/{request['id']}/")


@pytest.fixture
def running(admin, clock):
    """32 GPUs from 1 to 11 March, on 2 March."""
    made = booked(admin)
    clock(day(2))
    return made


@pytest.fixture
def later(admin, running):
    """An amendment of it to 8 GPUs from 6 March."""
    amendment = amended(admin, running, gpus=8, start=day(6))
    assert peaks(admin) == [32] * 5 + [8] * 5 + [0, 0]
    return amendment


@pytest.mark.parametrize("action", ["cancel", "release", "void"])
def test_the_old_terms_go_on_when_an_amendment_is_called_off(admin, running, later, action):
    called_off = act(admin, later, action, {"reason": "Plans changed"})
    assert peaks(admin) == [32] * 10 + [0, 0]
    assert (called_off["status"], called_off["booking"]["phase"]) == ("cancelled", "void")
    resumed = now_of(admin, running)
    assert (resumed["status"], resumed["events"][-1]["action"]) == ("approved", "resume")
    amended(admin, running, gpus=16, start=day(9))
    assert peaks(admin) == [32] * 8 + [16] * 2 + [0, 0]


def test_an_amendment_that_has_not_begun_moves_later_and_earlier(admin, later):
    postponed = amended(admin, later, start=day(9))
    assert peaks(admin) == [32] * 8 + [8] * 2 + [0, 0]
    act(admin, amended(admin, postponed, start=day(4)), "cancel")
    assert peaks(admin) == [32] * 10 + [0, 0]


def test_postponing_past_the_old_end_does_not_lengthen_the_old_terms(admin, later):
    amended(admin, later, start=day(12), end=day(13))
    assert peaks(admin) == [32] * 10 + [0, 8]


def test_gpus_given_up_and_since_booked_cannot_be_taken_back(admin, running, later):
    other = booked(admin, gpus=56, start=day(7), end=day(9))
    before = peaks(admin)
    refused = admin.post(f"requests/{later['id']}/cancel/")
    assert f"Request {running['id']} would go on" in refusal(refused, 409)[""]
    assert (refused.json()["shortfall_gpus"], refused.json()["in_the_way"][0]["request"]) == (24, other["id"])
    postponement = act(admin, later, "amend", {"start": day(9), "submit": True})
    assert "no longer free" in " ".join(admin.read(f"requests/{postponement['id']}/check/")["concerns"])
    refusal(admin.post(f"requests/{postponement['id']}/approve/"), 409)
    assert (peaks(admin), now_of(admin, later)["status"]) == (before, "approved")


def test_releasing_the_running_booking_ends_the_amendment_that_was_to_follow(admin, running, later):
    assert act(admin, running, "release")["booking"]["end"] == day(2)
    assert peaks(admin) == [32] + [0] * 11
    assert now_of(admin, later)["status"] == "cancelled"


def test_a_booking_that_an_amendment_has_taken_over_cannot_be_released(admin, running, later, clock):
    clock(day(7))
    assert "is amended" in refusal(admin.post(f"requests/{running['id']}/release/"), 409)[""]
    act(admin, later, "release")
    assert peaks(admin) == [32] * 5 + [8] + [0] * 6


def test_an_admin_voids_a_past_booking_with_a_reason(admin, reviewer, running, clock):
    clock(day(20))
    route = f"requests/{running['id']}/void/"
    refusal(reviewer.post(route, {"reason": "Entered twice"}), 403)
    assert "reason" in refusal(admin.post(route, {"reason": " "}))
    assert column(admin.read("reports/chargeback/"), "charged_usd") == [32 * 240 * 2]
    event = act(admin, running, "void", {"reason": "Entered twice"})["events"][-1]
    assert (event["actor"], event["action"], event["reason"]) == ("admin", "void", "Entered twice")
    assert event["note"] == "Voided 32 GPUs from 2030-03-01 to 2030-03-11."
    assert admin.read("reports/chargeback/") == []
    assert column(admin.read("reports/requests/"), "cost_usd") == [0]
    assert "nothing to void" in refusal(admin.post(route, {"reason": "Again"}), 409)[""]


def test_voiding_one_part_of_a_series_leaves_the_other(admin, running, later):
    act(admin, running, "void", {"reason": "The nodes came late"})
    assert peaks(admin) == [0] * 5 + [8] * 5 + [0, 0]
