"""The pages for allocating, buying, progress and Prometheus. The pool has 64 GPUs."""

import pytest

from planner.capacity.models import Booking, PrometheusSource
from tests.support.capacity import booked, submitted
from tests.support.capacity_pages import HTMX, signed_in, text
from tests.support.client import run_jobs
from tests.support.forms import chosen, errors, filled, send
from tests.support.measured import CLUSTER
from tests.support.outbox import run_periodic
from tests.support.pages import broken_links, charts_in, rows_in
from tests.support.prometheus import matrix
from tests.support.specs import TRAINING

ALLOCATION, MARKUP = "/pools/atlas/allocation/", "<script>x</script>"


@pytest.fixture(autouse=True)
def _fleet(clock, team, pool):
    clock("2030-01-01")


def test_a_reviewer_sees_the_proposal_leaves_one_out_and_approves_the_rest(owner, reviewer, viewer):
    first, *others = (submitted(owner, gpus=64, purpose=MARKUP)["id"] for _ in range(3))
    site = signed_in(reviewer)
    assert ALLOCATION in site.get("/requests/queue/").text
    page = site.get(ALLOCATION)
    assert "As asked 1 Later 2 On fewer GPUs 0 Left out 0" in text(page)
    assert (MARKUP in page.text, broken_links(site, page)) == (False, [])
    proposed = [row for row in rows_in(charts_in(page)["On the calendar"]) if "Asked for" in row]
    assert [(row["From"], row["To"]) for row in proposed if row["Asked for"] == 64][-1][1] == "2030-03-31"
    assert "Approve" not in text(signed_in(viewer).get(ALLOCATION))

    assert "where an id should be" in text(site.get(f"{ALLOCATION}?leave_out=x"), 400)
    unseen = send(site, page, approve="", leave_out=first, reason="Typed")
    assert ("Nothing was approved" in text(unseen, 412), filled(unseen)["reason"]) == (True, ["Typed"])
    again = site.get(f"{ALLOCATION}?leave_out={first}", headers=HTMX)
    assert "Approve 2 requests" in text(again)
    assert send(site, again, approve="").url == "/pools/atlas/"
    assert list(Booking.objects.values_list("request", flat=True)) == others


def test_a_reviewer_is_told_to_leave_out_their_own(reviewer, team):
    team.members.add(reviewer.user)
    own = submitted(reviewer)["id"]
    page = signed_in(reviewer).get(ALLOCATION)
    assert f"You filed or submitted request {own}" in text(page)
    assert 'name="approve" disabled' in page.text


def test_what_to_buy_draws_cost_against_the_gpus_reserved(admin):
    site = signed_in(admin)
    assert "Nothing to buy" in text(site.get("/capacity/procurement/"))
    booked(admin, gpus=64), submitted(admin, gpus=16), submitted(admin, end="2030-03-03")
    page = site.get("/capacity/procurement/?start=2030-03-01&end=2030-03-11&reserved_usd=$2&on_demand_usd=4")
    assert "Reserve 16 GPUs from 2030-03-01 to 2030-03-11, and rent 1,536 GPU-hours on demand" in text(page)
    assert "Break-even 50%" in text(page)
    costs = {
        row["gpus"]: row["cost_usd"] for row in rows_in(charts_in(page)["Cost against GPUs reserved"]) if "gpus" in row
    }
    assert costs == {0: 4 * (16 * 240 + 1536), 16: 2 * 16 * 240 + 4 * 1536, 48: 2 * 48 * 240}
    assert broken_links(site, page) == []
    assert list(errors(site.get("/capacity/procurement/?reserved_usd=cheap"))) == ["reserved_usd"]


def test_a_team_reports_a_slow_run_files_its_amendment_and_records_it(owner, admin, viewer, clock):
    admin.patch("pools/atlas/", {"accelerator": CLUSTER})
    scenario = owner.save("Run", TRAINING)
    run_jobs()
    plan = owner.plan_of(scenario)
    request = booked(admin, plan=plan["id"], gpus=8, end=None)
    clock("2030-03-02")
    site, address = signed_in(owner), f"/requests/{request['id']}/"
    assert "Matches its plan" in text(site.get(address))
    form = site.get(f"{address}progress/")
    assert "No training step" in errors(send(site, form, file=chosen("train.log", "Killed")))["file"]
    assert send(site, form, tokens_done="20B", step_time_s=plan["result"]["step_time_s"] / 0.6).url == address
    page = site.get(address)
    assert "The run goes at 60% of its planned speed" in text(page)
    for shown in (page, site.get("/requests/"), site.get("/pools/atlas/")):
        assert ("Overruns" in text(shown), "Matches its plan" in text(shown)) == (True, False)
    assert "Amend to end" not in text(signed_in(viewer).get(address))

    end = page.context["outlook"]["amendment"]["end"]
    assert f"{address}amend/?end={end:%Y-%m-%dT%H:%M}" in page.text
    filed = send(site, site.get(f"{address}amend/?end={end:%Y-%m-%dT%H:%M}"), save="submit")
    assert "before this amendment does" in text(site.get(filed.url))
    assert "Amend to end" not in text(site.get(address))
    recorded = site.post(f"{address}progress/record/", follow=True)
    assert ("The run is recorded" in text(recorded), owner.read("runs/")["count"]) == (True, 1)


def test_an_admin_names_a_prometheus_whose_password_never_comes_back(admin, receiver):
    site, address = signed_in(admin), "/pools/atlas/prometheus/"
    receiver.answer, typed = matrix, {"url": receiver.url, "username": "me", "password": "hunter2"}
    refused = send(site, site.get(address), **typed, team_label="a b")
    assert (list(errors(refused)), "hunter2" in refused.text) == (["team_label"], False)
    send(site, site.get(address), **typed, since="2029-12-31T00:00")
    run_periodic("prometheus")
    page = site.get(address)
    assert ("Up to date" in text(page), "hunter2" in page.text) == (True, False)
    assert f"{23 * 8} GPU-hours" in text(site.get("/capacity/imports/"))
    assert broken_links(site, site.get("/capacity/imports/")) == []
    send(site, page)
    assert list(PrometheusSource.objects.values_list("query", "authorization")) == [("", "Basic bWU6aHVudGVyMg==")]
    send(site, page, forget="on")
    assert PrometheusSource.objects.get().authorization == ""
    send(site, page, stop="")
    assert not PrometheusSource.objects.exists()


def test_a_drafts_smaller_sizes_go_with_its_plan(owner):
    plan = owner.save("Run", TRAINING)["plan"]["id"]
    draft = owner.create("requests/", {"plan": plan, "start": "2030-03-01"})
    site = signed_in(owner)
    form = site.get(f"/requests/{draft['id']}/edit/")
    assert "unchecked" in text(site.post(form.request["PATH_INFO"], filled(form) | {"plan": ""}, headers=HTMX))
