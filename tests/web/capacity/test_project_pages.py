"""Filing a project on the site, and deciding its stages together."""

import re

import pytest

from planner.capacity.models import Booking, Project, Request
from tests.support.capacity import act, booked, day, submitted
from tests.support.capacity_pages import as_shown, buttons, signed_in, text
from tests.support.projects import DIAMOND, START, filed, flags, planned, service

MARKUP = "<b>x</b>"


@pytest.fixture(autouse=True)
def _fleet(clock, team, pool):
    clock("2030-01-01")


@pytest.fixture
def stages(owner):
    return filed(owner, planned(owner, DIAMOND))


def address(stages):
    return f"/projects/{stages['a']['project']}/"


def hidden(response):
    return dict(re.findall(r'type="hidden" name="([\w-]+)" value="([^"]*)"', response.text))


def press(api, stages, action, **fields):
    site = signed_in(api)
    return site.post(address(stages), hidden(site.get(address(stages))) | {"action": action} | fields)


def statuses():
    return list(Request.objects.exclude(stage=None).order_by("id").values_list("status", flat=True))


def booked_days():
    return {
        each.request.stage.name: (each.start.day, each.end.day) for each in Booking.objects.exclude(request__stage=None)
    }


def test_the_options_page_files_what_it_showed_and_nothing_else(owner, admin):
    site, scenario = signed_in(owner), planned(owner, [service(MARKUP, 10), service("b", 5, MARKUP)], name=MARKUP)
    assert site.get(f"/requests/new/?plan={scenario['plan']['id']}", follow=True).context["found"]["end"]
    url = f"/capacity/options/?scenario={scenario['id']}&start={START}"
    page = site.get(url)
    assert "from 2030-03-01 to 2030-03-16 , for $5,760.00. It books 2,880 GPU-hours" in text(page)
    form = {"team": "pretraining", "priority": "high", "save": "submit"}
    booked(admin, gpus=64, start=day(2), end=day(3))
    moved = site.post(url, hidden(page) | form)
    assert "The dates have changed" in text(moved, 409)
    assert "Waits 2 days for room" in text(moved, 409)
    assert not Project.objects.exists()
    done = site.post(url, hidden(moved) | form, follow=True)
    assert "Ends 2030-03-18 from 2030-03-03 Cost $5,760" in text(done)
    requests = Request.objects.exclude(stage=None)
    assert set(requests.values_list("status", "priority")) == {("submitted", "high")}
    others = [site.get(each) for each in ("/requests/queue/", "/requests/", f"/requests/{requests[0].pk}/")]
    for each in (page, done, *others):
        assert MARKUP in text(each)
        assert MARKUP not in each.text


def test_a_stage_with_no_place_is_named_and_the_page_offers_no_filing(owner):
    scenario = planned(owner, [service("a", 1), service("serve", 1, hardware="h200-sxm")])
    page = text(signed_in(owner).get(f"/capacity/options/?scenario={scenario['id']}"))
    assert "1 of its stages has no place, so the project cannot be filed. serve No pool has h200-sxm" in page
    assert "Submit all" not in page


def test_the_queue_keeps_a_project_together_and_every_list_shows_the_flag(owner, reviewer):
    stages = filed(owner, planned(owner, DIAMOND))
    act(reviewer, stages["a"], "approve")
    alone = submitted(owner)
    amendment = act(owner, stages["a"], "amend", {"gpus": 16, "submit": True})
    site = signed_in(reviewer)
    queue = [asked.pk for asked, _ in site.get("/requests/queue/").context["rows"]]
    assert queue == [amendment["id"], *(stages[name]["id"] for name in "bcd"), alone["id"]]
    pages = ("/requests/queue/", "/requests/", "/capacity/", f"/pools/atlas/?start={START}", address(stages))
    pages += (f"/requests/{stages['d']['id']}/",)
    assert not any("Out of order" in text(site.get(page)) for page in pages)
    act(reviewer, stages["b"], "reject")
    assert all("Out of order" in text(site.get(page)) for page in pages)


def test_all_are_approved_or_none_and_the_earliest_fit_keeps_the_order(stages, reviewer, admin):
    booked(admin, gpus=56, start=day(12), end=day(14))  # It leaves room for either of b and c.
    refused = text(press(reviewer, stages, "approve"), 409)
    assert f"Stage 'c', request {stages['c']['id']}: The pool atlas is short of the 8 GPUs" in refused
    assert (statuses(), booked_days()) == (["submitted"] * 4, {})
    assert press(reviewer, stages, "approve_later").status_code == 302
    assert booked_days() == {"a": (1, 11), "b": (11, 16), "c": (14, 16), "d": (16, 19)}


def test_the_reviewer_is_told_when_the_stages_overdraw_a_budget_only_together(stages, reviewer, admin):
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 3000})
    assert reviewer.read(f"requests/{stages['a']['id']}/check/")["concerns"] == []
    assert f"{8 * 24 * 20 - 3000} GPU-hours over budget" in text(signed_in(reviewer).get(address(stages)))


def test_a_project_whose_start_has_passed_is_moved_as_a_whole(stages, reviewer, clock):
    clock("2030-03-03")
    assert press(reviewer, stages, "approve_later").status_code == 302
    assert booked_days() == {"a": (3, 13), "b": (13, 18), "c": (13, 15), "d": (18, 21)}
    assert flags(reviewer) == {}


def test_amendments_that_need_each_others_room_are_approved_together(owner, reviewer):
    stages = filed(owner, planned(owner, [service("a", 5, gpus=64), service("b", 5, "a", gpus=64)]))
    press(reviewer, stages, "approve")
    for name, start in (("a", 3), ("b", 8)):
        act(owner, stages[name], "amend", {"start": day(start), "end": day(start + 5), "submit": True})
    assert press(reviewer, stages, "approve").status_code == 302
    assert (statuses(), flags(owner)) == (["amended"] * 2 + ["approved"] * 2, {})


def test_deciding_together_follows_the_rules_for_each_request(stages, owner, reviewer, outsider, team):
    site = signed_in(reviewer)
    assert buttons(site.get(address(stages))) == {"approve", "send_back", "reject"}
    assert buttons(signed_in(outsider).get(address(stages))) == set()
    assert {press(who, stages, "approve").status_code for who in (owner, outsider)} == {403}
    assert "Say why" in text(press(reviewer, stages, "reject"), 400)
    stale = hidden(site.get(address(stages)))
    act(reviewer, stages["d"], "send-back")
    assert "Someone changed a stage" in text(site.post(address(stages), stale | {"action": "approve"}), 409)
    team.members.add(reviewer.user)
    act(reviewer, stages["d"], "submit")
    assert "another reviewer must approve" in text(press(reviewer, stages, "approve"), 403)
    assert statuses() == ["submitted"] * 4
    for who, action, status in ((reviewer, "send_back", "changes_requested"), (owner, "submit", "submitted")):
        press(who, stages, action, reason="Why")
        assert statuses() == [status] * 4


def test_a_refused_stage_is_filed_again_in_its_place_which_clears_the_flags(stages, owner, reviewer):
    site, refile = signed_in(owner), f"/stages/{Request.objects.get(pk=stages['b']['id']).stage_id}/refile/"
    assert "stands for the stage 'b'" in text(site.get(refile), 409)
    act(reviewer, stages["b"], "reject")
    assert refile in site.get(address(stages)).text
    assert site.post(refile, as_shown(site.get(refile)) | {"save": "submit"}).status_code == 302
    again = owner.read("requests/")["results"][0]
    assert (again["stage"], again["start"], again["end"], again["status"]) == ("b", day(11), day(16), "submitted")
    assert flags(owner) == {}


def test_drafts_are_edited_with_their_own_stage_and_deleted_together(owner):
    stages, site = filed(owner, planned(owner, DIAMOND), submit=False), signed_in(owner)
    edit = f"/requests/{stages['b']['id']}/edit/"
    assert site.post(edit, as_shown(site.get(edit)) | {"gpus": "4", "save": "draft"}).status_code == 302
    edited = owner.read(f"requests/{stages['b']['id']}/")
    assert (edited["gpus"], edited["plan"], edited["stage"]) == (4, stages["b"]["plan"], "b")
    stage_id = Request.objects.get(pk=stages["c"]["id"]).stage_id
    owner.delete(f"requests/{stages['c']['id']}/")
    assert "8 GPUs for 2 days" in text(site.get(f"/stages/{stage_id}/refile/"))
    assert press(owner, stages, "delete").status_code == 302
    assert not Project.objects.exists()
