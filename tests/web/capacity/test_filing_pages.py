import html
import re

import pytest

from planner.capacity.models import Request
from tests.support.capacity import ASK, POOL, act, booked, day, submitted
from tests.support.capacity_pages import HTMX, as_shown, signed_in, text
from tests.support.client import run_jobs
from tests.support.forms import filled
from tests.support.specs import CHAIN, SERVING

pytestmark = pytest.mark.usefixtures("pool")
UNCHECKED = ASK | {"priority": "normal"}


@pytest.fixture
def site(owner):
    return signed_in(owner)


@pytest.fixture
def url(scenario):
    run_jobs()
    return f"/requests/new/?plan={scenario['plan']['id']}"


def test_a_plan_is_filed_in_one_step_on_the_terms_that_the_api_gives(site, url, owner, scenario, clock):
    clock("2030-01-01T10:30")
    site = signed_in(owner)
    form = site.get(url)
    assert "Matches its plan" in text(form)
    assert not Request.objects.exists()
    filed = owner.read(site.post(url, as_shown(form) | {"save": "submit"}).url[1:])
    body = {"plan": scenario["plan"]["id"], "purpose": "Baseline", "whole_run": True, "submit": True}
    expected = owner.create("requests/", body)
    for name in ("status", "plan", "team", "pool", "gpus", "start", "end", "purpose", "whole_run"):
        assert filed[name] == expected[name]


def test_the_preview_follows_what_is_typed_and_saves_nothing(site, url):
    typed = as_shown(site.get(url)) | {"start": "2030-03-01T00:00", "end": "2031-03-01T00:00", "save": "submit"}
    shown = text(site.post(url, typed, headers=HTMX))
    assert "8 GPUs for 365 days" in shown
    assert "Cost $140,160.00" in shown  # 8 × 8,760 hours at $2.
    assert "times what the plan needs" in shown
    assert "GPUs: Cannot read" in text(site.post(url, typed | {"gpus": "many"}, headers=HTMX))
    assert not Request.objects.exists()


def test_the_contingency_on_offer_is_the_least_that_covers_a_slow_run(site, url):
    form = site.get(url)
    percent, late = form.context["cover_percent"], "At the slow end"
    covered = site.post(url, as_shown(form) | {"cover": f"{percent} end", "end": "2099-01-01T00:00"})
    assert covered.context["draft"].contingency == percent / 100
    assert covered.context["check"]["verdict"] == "matches"
    assert late not in str(covered.context["check"]["warnings"])
    assert covered.context["cover_percent"] is None
    less = site.post(url, as_shown(form) | {"contingency": percent - 2}, headers=HTMX)
    assert late in str(less.context["check"]["warnings"])


def test_steady_training_alone_can_be_chosen_and_is_told_that_it_will_overrun(site, url, scenario):
    typed, overrun = as_shown(site.get(url)), "A whole run will likely overrun"
    assert overrun not in text(site.post(url, typed, headers=HTMX))
    filed = text(site.post(url, typed | {"whole_run": "False", "save": "submit"}, follow=True))
    assert (overrun in filed, "The whole run needs" in filed, Request.objects.get().whole_run) == (True, True, False)
    options = f"/capacity/options/?scenario={scenario['id']}"
    assert [overrun in text(site.get(options + query)) for query in ("", "&whole_run=False")] == [False, True]


def test_a_request_without_a_plan_needs_its_terms_and_keeps_what_was_typed(site, owner):
    refused = site.post("/requests/new/", UNCHECKED | {"end": "2030-02-01", "purpose": "Evals", "save": "draft"})
    assert refused.status_code == 400
    assert "must come after the start" in refused.context["form"].errors["end"][0]
    assert as_shown(refused)["purpose"] == "Evals"
    filed = owner.read(site.post("/requests/new/", UNCHECKED | {"runs": "3", "save": "draft"}).url[1:])
    assert (filed["status"], filed["verdict"], filed["runs"]) == ("draft", "unchecked", 1)


def test_a_serving_plan_has_no_end_whatever_the_hidden_fields_hold(site, owner):
    url = f"/requests/new/?plan={owner.save('Chat', SERVING)['plan']['id']}"
    typed = as_shown(site.get(url)) | {"kind": "training", "runs": "4", "save": "submit"}
    filed = owner.read(site.post(url, typed).url[1:])
    assert (filed["kind"], filed["end"]) == ("inference", None)
    assert "Cost a day $48.00" in text(site.get(f"/requests/{filed['id']}/"))


def test_a_pool_of_other_gpus_says_that_it_plans_again(site, url, admin, owner, scenario):
    admin.create("pools/", POOL | {"slug": "aged", "accelerator": "a100-sxm-80gb"})
    typed = as_shown(site.get(url))
    assert typed["pool"] == ["atlas"]
    assert "a copy of its scenario" in text(site.post(url, typed | {"pool": "aged"}, headers=HTMX))
    filed = owner.read(site.post(url, typed | {"pool": "aged", "save": "submit"}).url[1:])
    assert filed["plan"] != scenario["plan"]["id"]


def test_a_draft_saved_untouched_stays_as_it_was(site, owner, scenario):
    odd = {"plan": scenario["plan"]["id"], "start": "2030-03-01T01:02:03Z", "contingency": 0.075, "runs": 2}
    draft = owner.create("requests/", odd | {"purpose": "Two runs", "priority": "low"})
    url = f"/requests/{draft['id']}/edit/"
    saved = owner.read(site.post(url, as_shown(site.get(url)) | {"save": "draft"}).url[1:])
    assert saved | {"events": [], "updated_at": ""} == draft | {"events": [], "updated_at": ""}


def test_an_edit_never_overwrites_a_teammates(site, owner, teammate):
    draft = owner.create("requests/", ASK)
    url = f"/requests/{draft['id']}/edit/"
    typed = as_shown(site.get(url)) | {"gpus": "8", "save": "draft"}
    teammate.patch(f"requests/{draft['id']}/", {"gpus": 16})
    assert "changed this after you opened it" in text(site.post(url, typed), 409)
    assert Request.objects.get().gpus == 16


def test_an_amendment_starts_from_the_terms_that_were_granted(site, owner, admin):
    request = act(admin, submitted(owner), "approve", {"gpus": 16})
    url = f"/requests/{request['id']}/amend/"
    filed = owner.read(site.post(url, as_shown(site.get(url)) | {"end": "2030-03-21", "save": "submit"}).url[1:])
    assert (filed["amends"], filed["gpus"], filed["start"], filed["end"]) == (request["id"], 16, day(1), day(21))
    assert f"Request {filed['id']} asks to amend it" in text(site.get(f"/requests/{request['id']}/"))
    assert "already amends" in text(site.post(url, as_shown(site.get(url)) | {"save": "submit"}), 409)


def test_only_the_team_gets_the_forms(owner, teammate, outsider, viewer, reviewer, admin):
    draft, booking = owner.create("requests/", ASK), booked(admin)
    for url in (f"/requests/{draft['id']}/edit/", f"/requests/{booking['id']}/amend/"):
        statuses = [signed_in(api).get(url).status_code for api in (teammate, admin, outsider, viewer, reviewer)]
        assert statuses == [200, 200, 403, 403, 403]
    assert signed_in(viewer).post("/requests/new/", UNCHECKED | {"save": "draft"}).status_code == 403
    assert "Ask an admin to add you" in text(signed_in(outsider).post("/requests/new/", UNCHECKED | {"save": "draft"}))
    assert Request.objects.count() == 2


def test_a_link_to_what_cannot_be_filed_says_why(site, owner):
    chain = owner.save("Chain", CHAIN)
    assert "Name one of these kinds: training, inference" in text(
        site.get(f"/requests/new/?plan={chain['plan']['id']}"), 409
    )
    refusal = text(site.get(f"/capacity/options/?scenario={chain['id']}"), 400)
    assert "Only a training, offline serving or RL job" in refusal
    for url in ("/requests/new/?plan=x", "/requests/new/?plan=999999", "/capacity/options/?scenario=-1"):
        assert site.get(url).status_code == 404


def test_an_option_is_filed_or_adjusted_as_it_was_shown(site, owner, viewer, scenario, admin):
    booked(admin, gpus=64, start="2020-01-01", end="2030-03-01")
    url = f"/capacity/options/?scenario={scenario['id']}&runs=2&contingency=10"
    offered = owner.read(f"scenarios/{scenario['id']}/options/?runs=2&contingency=0.1&whole_run=true")
    page = site.get(url)
    body = html.unescape(re.search(r'name="option" value="(.*?)"', page.content.decode())[1])
    assert signed_in(viewer).post(url, as_shown(page) | {"option": body}).status_code == 403
    assert "Request this" not in text(signed_in(viewer).get(url))
    adjusted = site.get(f"/requests/new/?{page.context['soonest'][0]['query']}").context["draft"]
    filed = owner.read(site.post(url, as_shown(page) | {"option": body}).url[1:])
    assert (filed["status"], filed["start"], filed["runs"]) == ("submitted", day(1), 2)
    assert (filed["gpus"], filed["end"]) == (offered["soonest"][0]["gpus"], offered["soonest"][0]["end"])
    assert (adjusted.gpus, f"{adjusted.end:%Y-%m-%dT%H:%M:%SZ}") == (filed["gpus"], filed["end"])
    assert "No pool can run it" in text(site.get(f"{url}&end=2029-01-01T00:00"))


def test_adjusting_an_option_or_searching_again_keeps_what_was_typed(site, scenario):
    url = f"/capacity/options/?scenario={scenario['id']}"
    page = site.get(url)
    typed = filled(page) | {"purpose": "Mine & <yours>", "priority": "high", "runs": "2"}
    option = page.context["soonest"][0]
    for _ in range(2):  # As after the Back button, which is no repeat of any work.
        adjusting = site.post(url, typed | {"adjust": option["query"]}, follow=True)
        shown = as_shown(adjusting)
        assert (shown["purpose"], shown["priority"], shown["gpus"]) == ("Mine & <yours>", ["high"], str(option["gpus"]))
        assert not list(adjusting.context["messages"])
    again = filled(site.post(url, typed | {"search": ""}, follow=True))
    assert (again["purpose"], again["priority"], again["runs"]) == (["Mine & <yours>"], ["high"], ["2"])
    assert not Request.objects.exists()


def test_a_plan_that_is_out_of_date_is_marked_where_it_is_offered_and_shown(site, url, owner, admin, scenario):
    request = submitted(owner, plan=scenario["plan"]["id"])
    paths = [url, "/capacity/options/", f"/capacity/options/?scenario={scenario['id']}", f"/requests/{request['id']}/"]
    assert ["out of date" in text(site.get(path)).lower() for path in paths] == [False] * 4
    admin.patch("accelerators/h100-sxm/", {"memory_bandwidth_gb_s": 3000})
    assert ["out of date" in text(site.get(path)).lower() for path in paths] == [True] * 4


def test_the_summary_gives_the_hours_that_are_asked_for_exactly(site, url):
    form = site.get(url)
    draft = form.context["draft"]
    hours = draft.gpus * (draft.end - draft.start).total_seconds() / 3600
    assert hours != float(f"{hours:.3g}")
    assert f"asks for {hours:,.0f} GPU-hours" in text(form)
