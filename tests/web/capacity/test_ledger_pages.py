"""The pages that change the ledger, and those that show it to the hour and the cent."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from planner.capacity.models import Booking
from tests.support.capacity import POOL, act, booked, column, day, submitted, upload
from tests.support.capacity_pages import buttons, press, signed_in, text, version
from tests.support.forms import errors, send

pytestmark = pytest.mark.usefixtures("pool", "team")
EDIT = "/pools/atlas/edit/"
DELIVERY = {"size_changes": [{"gpus": 32, "start": "2030-03-03"}]}


def page(api, request):
    return text(signed_in(api).get(f"/requests/{request['id']}/"))


def sizes(admin):
    """The pool's size on each of the first six days of March."""
    return column(admin.read("reports/utilization/?from=2030-03-01&to=2030-03-07"), "capacity_gpus")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({}, [64, 64, 96, 96, 96, 96]),
        ({"gpus": "104"}, [64, 64, 96, 104, 104, 104]),
        ({"gpus": "80", "size_from": "2030-03-06T00:00"}, [64, 64, 96, 96, 96, 80]),
        ({"gpus": "104", "size_from": "2030-03-02T00:00"}, [64, 72, 104, 104, 104, 104]),
        ({"gpus": "104", "always": "on"}, [72, 72, 104, 104, 104, 104]),
        ({"gpus": "104", "change_gpus_1": "8", "change_start_1": "2030-03-04T00:00"}, [64, 64, 96, 104, 104, 104]),
    ],
)
def test_a_new_size_leaves_the_past_alone_unless_it_was_always_so(admin, clock, typed, expected):
    clock("2030-03-04")
    admin.patch("pools/atlas/", DELIVERY)
    site = signed_in(admin)
    form = site.get(EDIT)
    assert form.context["form"]["gpus"].value() == 96
    assert send(site, form, **typed).status_code == 302
    assert sizes(admin) == expected


def test_a_delivery_that_arrives_while_the_form_is_open_is_not_undone(admin, clock):
    clock("2030-03-02")
    admin.patch("pools/atlas/", DELIVERY)
    site = signed_in(admin)
    form = site.get(EDIT)
    clock("2030-03-04")
    assert send(site, form, name="Atlas II").status_code == 302
    assert sizes(admin) == [64, 64, 96, 96, 96, 96]


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"gpus": "8", "always": "on"}, "gpus"),
        ({"gpus": "104", "always": "on", "size_from": "2030-03-02T00:00"}, "size_from"),
        ({"gpus": "104", "size_from": "soon"}, "size_from"),
        ({"usd_per_gpu_hour": "3", "rate_from": "soon"}, "rate_from"),
    ],
)
def test_a_change_that_makes_no_sense_is_marked_beside_its_field(admin, clock, typed, field):
    clock("2030-03-04")
    admin.patch("pools/atlas/", DELIVERY)
    site = signed_in(admin)
    assert list(errors(send(site, site.get(EDIT), **typed))) == [field]
    assert sizes(admin) == [64, 64, 96, 96, 96, 96]


def test_a_new_price_is_dated_and_a_booking_keeps_its_own(admin, clock):
    clock("2030-03-04")
    request, site = booked(admin), signed_in(admin)
    send(site, site.get(EDIT), usd_per_gpu_hour="3.125", rate_from="2030-03-05T00:00")
    assert "The rate now is $2.00 a GPU-hour, and $3.125 from 2030-03-05" in text(site.get(EDIT))
    clock("2030-03-12")
    shown = text(site.get("/pools/atlas/"))
    assert "$2.00 At first $3.125 From 2030-03-05 Set by admin on 2030-03-04" in shown
    # 32 GPUs for 240 hours.
    assert "7,680 not measured $15,360.00 at $2.00" in shown
    assert "Not measured no import of usage covers it Cost $15,360.00 at $2.00 a GPU-hour" in page(admin, request)


def test_a_released_booking_costs_the_hours_that_it_held(admin, clock):
    request = booked(admin, gpus=7, end="2030-04-30")
    clock("2030-03-23")
    assert "Booked 10,080 3,696 so far" in page(admin, request)
    press(admin, request, "cancel")
    shown = page(admin, request)
    assert "Booked 3,696 Used" in shown
    assert "Cost $7,392.00" in shown
    assert "$20,160" not in shown


def test_use_outside_an_idle_booking_is_shown_apart_and_draws_on_both_budgets(admin, clock):
    clock("2030-03-25")
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 5000, "budget_usd": 8000})
    booked(admin, gpus=7, start=day(2), end=day(3))
    upload(admin, f"team,start,end,gpus\nother,{day(1)},{day(2)},1\npretraining,{day(3)},{day(25)},7\n")
    # 7 GPUs are booked for one day, 168 GPU-hours, and run for the 22 after it, 3,696.
    shown = text(signed_in(admin).get("/capacity/teams/"))
    assert "2030-03-24 0% 0% 11% 2030-03-25 0% 0% Not measured" in shown
    for row in ("168 0 3,696 3,696 $7,728.00 0%", "5,000 168 3,696 1,136", "$8,000.00 $7,728.00 $272.00 97%"):
        assert row in shown
    shown = page(admin, submitted(admin, gpus=8, start=day(26), end=day(27)))
    assert "Budget left after 944 GPU-hours" in shown
    assert "Over budget by $112.00 in the quarter from Jan 2030" in shown


def test_the_queue_makes_the_same_queries_however_long_it_is(admin, clock):
    clock("2030-03-02")
    site, running = signed_in(admin), booked(admin, gpus=48)
    act(admin, running, "amend", {"gpus": 72, "submit": True})
    with CaptureQueriesContext(connection) as queries:
        site.get("/requests/queue/")
    with_one = len(queries)
    admin.create("pools/", POOL | {"slug": "small", "gpus": 8})
    submitted(admin)
    submitted(admin, pool="small")
    with CaptureQueriesContext(connection) as queries:
        rows = site.get("/requests/queue/").context["rows"]
    assert len(queries) == with_one
    assert [short for _, short in rows] == [72 - 64, 32 - (64 - 48), 32 - 8]


def test_the_cancel_button_says_what_it_will_do(owner, admin, clock):
    request = act(admin, submitted(owner), "approve")
    assert "Cancel the booking" in page(owner, request)
    clock("2030-03-03")
    amendment = act(admin, act(owner, request, "amend", {"gpus": 16, "start": day(6), "submit": True}), "approve")
    assert f"Request {amendment['id']}, which was to follow it, is cancelled too" in page(owner, request)
    assert "Release now" in page(owner, request)
    assert f"request {request['id']} goes on with its old terms, until 2030-03-11" in page(owner, amendment)
    assert "Call off the amendment" in page(owner, amendment)
    press(owner, amendment, "cancel")
    assert "Resumed by owner" in page(owner, request)
    assert "32 GPUs from 2030-03-01 to 2030-03-11." in page(owner, request)


def test_only_an_admin_voids_and_must_say_why(owner, reviewer, admin, clock):
    request, released = booked(admin), booked(admin)
    clock("2030-03-02")
    act(admin, released, "cancel")
    clock("2030-04-01")
    site, url = signed_in(admin), f"/requests/{request['id']}/"
    typed = {"action": "void", "version": version(site.get(url)), "reason": "Booked <b>twice</b>"}
    assert [signed_in(api).post(url, typed).status_code for api in (owner, reviewer)] == [403, 403]
    assert "Say why this booking was a mistake" in text(site.post(url, typed | {"reason": " "}), 400)
    assert Booking.objects.get(request=request["id"]).phase == "ended"

    assert site.post(url, typed).status_code == 302
    assert "Voided by admin: Booked <b>twice</b>" in page(owner, request)
    assert not buttons(site.get(url))
    for status, expected in (("voided", request), ("cancelled", released)):
        listed = site.get(f"/requests/?status={status}")
        assert [asked.pk for asked in listed.context["page"]] == [expected["id"]]
        assert f"Unchecked {status.capitalize()}" in text(listed)
