import html
import re

import pytest

from planner.capacity.models import Booking, Request
from tests.support.capacity import ASK, act, booked, day, submitted
from tests.support.capacity_pages import HTMX, buttons, press, signed_in, text, version

pytestmark = pytest.mark.usefixtures("pool")


def page(api, request):
    return signed_in(api).get(f"/requests/{request['id']}/")


def one_click(api, request):
    """Presses the button that grants other terms, while the form still holds those asked for."""
    shown = page(api, request)
    url = html.unescape(re.search(r'formaction="(.*?)"', shown.content.decode())[1])
    typed = {"action": "approve", "version": version(shown), "start": request["start"], "reason": "Later"}
    return api.read(signed_in(api).post(url, typed).url[1:])


def test_each_role_is_offered_only_what_it_may_do(owner, teammate, outsider, viewer, reviewer, admin):
    decide = {"approve", "send_back", "reject"}
    for request, of_the_team, of_a_reviewer in (
        (owner.create("requests/", ASK), {"submit", "delete"}, set()),
        (submitted(owner), {"withdraw"}, decide),
        (booked(admin), {"cancel"}, {"cancel"}),
    ):
        of_an_admin = of_the_team | of_a_reviewer | ({"void"} if request["status"] == "approved" else set())
        offered = [buttons(page(api, request)) for api in (teammate, reviewer, admin, outsider, viewer)]
        assert offered == [of_the_team, of_a_reviewer, of_an_admin, set(), set()]


def test_a_button_that_was_not_offered_is_refused(owner, outsider, viewer, reviewer, team):
    team.members.add(reviewer.user)
    request = submitted(reviewer)
    assert "another reviewer must approve" in text(page(reviewer, request))
    typed = {"action": "approve", "version": version(page(reviewer, request))}
    for api in (owner, outsider, viewer, reviewer):
        assert signed_in(api).post(f"/requests/{request['id']}/", typed).status_code == 403
    assert not Booking.objects.exists()


def test_the_check_shows_cost_budget_room_and_competitors(owner, reviewer, admin):
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 10_000})
    request, rival = submitted(owner), submitted(owner, gpus=8)
    shown = text(page(reviewer, request))
    # 32 GPUs for 240 hours are 7,680 GPU-hours.
    for part in (
        "Cost $15,360.00 $2.00 a GPU-hour",
        "Budget left after 2,320",
        "at least 64 GPUs free",
        f"Request {rival['id']} Pretraining",
    ):
        assert part in shown


def test_the_bars_set_the_hours_asked_for_against_the_plans_own_range(owner, reviewer, scenario):
    request = submitted(owner, plan=scenario["plan"]["id"], gpus=8, contingency=0.5)
    bars, planned = page(reviewer, request).context["against_plan"], Request.objects.get().plan
    planned = owner.post("estimates/", planned.spec).json()
    hours, spread = planned["gpu_hours"], planned["ranges"]["gpu_hours"]
    figures = [bars.asked, bars.needed, bars.with_contingency, bars.low, bars.high]
    assert figures == pytest.approx([8 * 240, hours, 1.5 * hours, spread["low"], spread["high"]])


def test_smaller_terms_are_checked_before_they_are_granted(owner, reviewer, admin):
    booked(admin, gpus=48)
    request = submitted(owner)
    site, url = signed_in(reviewer), f"/requests/{request['id']}/check/?version={version(page(reviewer, request))}"
    assert "short by up to 16 GPUs" in text(site.get(url, headers=HTMX))
    assert "There is room" in text(site.get(f"{url}&gpus=16", headers=HTMX))
    assert "Grant at most the 32" in text(site.get(f"{url}&gpus=64", headers=HTMX))
    assert "earliest fit starts 2030-03-11" in text(press(reviewer, request, "approve"), 409)
    assert "Grant at most the 32" in text(press(reviewer, request, "approve", gpus="64"), 400)
    assert press(reviewer, request, "approve", gpus="16").status_code == 302
    shown = text(page(owner, request))
    assert "16 GPUs from 2030-03-01 to 2030-03-11." in shown
    assert "short by" not in shown


def test_one_click_grants_the_earliest_fit(owner, reviewer, admin):
    in_the_way, request = booked(admin, gpus=48, end="2030-03-05"), submitted(owner)
    assert f"In the way GPUs When Request {in_the_way['id']}" in text(page(reviewer, request))
    granted = one_click(reviewer, request)
    assert (granted["booking"]["start"], granted["booking"]["end"]) == (day(5), day(15))
    assert granted["events"][-1]["reason"] == "Later"


def test_one_click_keeps_the_length_of_a_request_whose_start_has_passed(owner, reviewer, clock):
    request = submitted(owner)
    clock("2030-03-03T23:30")
    booking = one_click(reviewer, request)["booking"]
    assert (booking["start"], booking["end"]) == (day(4), day(14))


@pytest.mark.parametrize(("action", "status"), [("send_back", "changes_requested"), ("reject", "rejected")])
def test_turning_a_request_down_takes_a_reason_that_the_team_then_reads(owner, reviewer, action, status):
    request = submitted(owner)
    assert "reason" in press(reviewer, request, action, reason="  ").context["form"].errors
    assert Request.objects.get().status == "submitted"
    press(reviewer, request, action, reason="Too <b>long</b>")
    assert Request.objects.get().status == status
    assert "by reviewer: Too <b>long</b>" in text(page(owner, request))


@pytest.mark.parametrize("action", ["approve", "send_back", "reject", "withdraw"])
def test_nothing_is_done_to_a_request_that_changed_after_it_was_shown(owner, reviewer, admin, action):
    request = submitted(owner, gpus=8)
    url, seen = f"/requests/{request['id']}/", version(page(admin, request))
    act(reviewer, request, "send-back")
    owner.patch(url[1:], {"gpus": 64, "submit": True})
    refused = signed_in(admin).post(url, {"action": action, "version": seen, "gpus": "8", "reason": "My words"})
    for part in ("changed this after you opened it", "asks for 64 GPUs", "Approving books 64 GPUs", "My words"):
        assert part in text(refused, 409)
    assert Request.objects.get().status == "submitted"
    assert signed_in(admin).get(f"{url}check/?version={seen}").status_code == 409
    again = signed_in(admin).post(url, {"action": action, "version": version(refused), "reason": "Seen"})
    assert again.status_code == 302


@pytest.mark.parametrize(("gpus", "added"), [(8, [0, 8]), (24, [8, 24])])
def test_an_amendments_chart_adds_only_what_its_booking_lacks(owner, admin, gpus, added):
    request = act(admin, submitted(owner, gpus=16, start=day(1), end=day(11)), "approve")
    amendment = act(owner, request, "amend", {"gpus": gpus, "end": day(21), "submit": True})
    asked = {row.cells[0][:10]: row.cells[3] for row in page(admin, amendment).context["timeline"].table.rows}
    assert [asked[day(1)[:10]], asked[day(11)[:10]], asked[day(21)[:10]]] == [*map(str, added), "0"]


def test_an_amendment_of_a_running_booking_is_checked_whole_and_booked_from_now(owner, admin, scenario, clock):
    request = act(admin, submitted(owner, plan=scenario["plan"]["id"], gpus=8), "approve")
    clock("2030-03-06")
    amendment = act(owner, request, "amend", {"end": "2030-03-21", "submit": True})
    shown = page(admin, amendment)
    assert "Approving books 8 GPUs from 2030-03-06 to 2030-03-21." in text(shown)
    assert shown.context["against_plan"].asked == pytest.approx(8 * 20 * 24)
    press(admin, amendment, "approve", gpus="8", start="2030-03-01T00:00")
    assert "8 GPUs from 2030-03-06 to 2030-03-21." in text(page(owner, amendment))
    assert "8 GPUs from 2030-03-01 to 2030-03-06." in text(page(owner, request))


def test_a_team_deletes_submits_and_releases(owner, admin, clock):
    assert press(owner, owner.create("requests/", ASK), "delete").url == "/requests/"
    request = owner.create("requests/", ASK)
    press(owner, request, "submit")
    act(admin, request, "approve")
    clock("2030-03-04")
    press(owner, request, "cancel")
    assert Request.objects.get().status == "cancelled"
    assert "32 GPUs from 2030-03-01 to 2030-03-04." in text(page(owner, request))


def test_the_queue_is_in_order_of_priority_and_says_what_has_room(owner, reviewer, admin):
    booked(admin, gpus=48)
    usual, urgent = submitted(owner, gpus=16), submitted(owner, priority="urgent")
    past = submitted(owner, start="2020-01-01", end="2020-01-02", priority="low")
    rows = signed_in(reviewer).get("/requests/queue/").context["rows"]
    assert [(asked.pk, short) for asked, short in rows] == [(urgent["id"], 16), (usual["id"], 0), (past["id"], None)]


def test_the_list_is_filtered_and_an_unknown_filter_shows_nothing(owner, outsider, admin):
    admin.create("teams/", {"slug": "evals", "name": "Evals", "members": ["outsider"]})
    ours, theirs = submitted(owner, purpose="Ablations"), outsider.create("requests/", ASK | {"team": "evals"})
    site = signed_in(owner)

    def found(query):
        return [asked.pk for asked in site.get(f"/requests/?{query}").context["page"]]

    assert found("pool=atlas") == [theirs["id"], ours["id"]]
    assert found("mine=on") == found("q=ablat") == found("status=submitted") == found(f"q={ours['id']}") == [ours["id"]]
    assert found("team=evals") == found("q=outsider") == [theirs["id"]]
    assert found("team=evalz") == []
    assert "evalz is not one of" in text(site.get("/requests/?team=evalz"), 400)
