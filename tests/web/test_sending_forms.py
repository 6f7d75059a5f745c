"""What holds for every form: it does its work once, and what was typed outlives the session."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from planner.accounts.models import Team
from planner.calibrations.models import Calibration
from planner.capacity.models import Import, Request
from planner.core import slots
from planner.idempotency import IdempotencyRecord
from planner.scenarios.models import Scenario
from tests.support.capacity import booked
from tests.support.forms import chosen, filled
from tests.support.measured import CLUSTER, NCCL
from tests.support.specs import CHAIN
from web.repeats import REPEATED

NEW_TEAM, TEAM = "/account/teams/new/", {"name": 'Evals "<b>', "slug": "evals"}
ASK = {"gpus": "8", "start": "2040-01-01T00:00", "end": "2040-01-02T00:00", "save": "submit"}
SHEET = "team,pool,gpus,start,end\npretraining,atlas,16,2040-03-01,2040-03-11\n"


@pytest.fixture
def browser(admin, team):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin.user)
    return client


def twice(browser, path, values):
    """Sends one rendered form twice, and gives the page that the second lands on."""
    first, again = browser.post(path, values), browser.post(path, values, follow=True)
    assert again.redirect_chain[0] == (first.url, 302)
    assert REPEATED in again.text
    return again


def test_a_request_that_is_sent_twice_is_filed_once_and_a_fresh_form_files_another(browser, pool):
    for expected in (1, 2):
        twice(browser, "/requests/new/", filled(browser.get("/requests/new/")) | ASK)
        assert Request.objects.count() == expected


def test_a_clone_and_a_fit_are_made_once(browser, admin):
    scenario = admin.save("Original", CHAIN)
    admin.post(f"clusters/{CLUSTER}/runs/", NCCL)
    token = {"csrfmiddlewaretoken": filled(browser.get("/account/"))["csrfmiddlewaretoken"]}
    twice(browser, f"/scenarios/{scenario['id']}/clone/", token)
    twice(browser, f"/calibration/{CLUSTER}/fit/", token)
    assert (Scenario.objects.count(), Calibration.objects.count()) == (2, 1)


def test_an_import_that_is_confirmed_twice_says_that_it_was_imported(browser, pool):
    path = "/capacity/import/bookings/"
    preview = browser.post(path, filled(browser.get(path)) | {"file": chosen("q1.csv", SHEET)})
    assert "Imported." in twice(browser, path, filled(preview) | {"import": "yes"}).text
    assert Import.objects.count() == 1


def test_the_same_form_with_other_values_or_another_file_is_no_repeat(browser, admin, pool):
    form = filled(browser.get("/requests/new/")) | ASK
    assert browser.post("/requests/new/", form).url != browser.post("/requests/new/", form | {"gpus": "16"}).url
    running = booked(admin, start="2020-01-01", end="2039-01-01")["id"]
    path = f"/requests/{running}/progress/"
    form = filled(browser.get(path))
    for steps_done in (1, 2):
        log = f'{{"steps_done": {steps_done}, "steps": 9, "step_time_s": 1}}'
        browser.post(path, form | {"file": chosen("log.json", log)})
    assert Request.objects.get(pk=running).progress.count() == 2


def test_a_refused_form_may_be_sent_again(browser):
    taken = Team.objects.create(name="Taken", slug="evals")
    form = filled(browser.get(NEW_TEAM)) | TEAM
    assert browser.post(NEW_TEAM, form).status_code in (400, 409)
    taken.delete()
    assert browser.post(NEW_TEAM, form).status_code == 302
    assert Team.objects.get(slug="evals").name == TEAM["name"]


def test_a_repeat_waits_for_the_first_on_the_busy_page_whose_resend_is_the_same_form(browser, pool, monkeypatch):
    form = filled(browser.get("/requests/new/")) | ASK
    first = browser.post("/requests/new/", form)
    monkeypatch.setattr(slots, "MAX_WAIT_S", 0.05)
    IdempotencyRecord.objects.update(status=0, lease_expires_at=timezone.now() + timedelta(hours=1))
    busy = browser.post("/requests/new/", form)
    assert (busy.status_code, "data-resend-after" in busy.text) == (429, True)
    IdempotencyRecord.objects.update(status=302)
    assert browser.post("/requests/new/", held_in(busy)).url == first.url
    assert Request.objects.count() == 1


def held_in(page):
    """The values of the form in the page's content, without those of the sign-out form above it."""
    return {name: values[-1] for name, values in filled(page).items()}


@pytest.mark.parametrize("lost", [["sessionid"], ["sessionid", "csrftoken"], ["csrftoken"]])
def test_a_form_is_held_when_the_session_or_its_token_has_gone(browser, admin, owner, lost):
    form = filled(browser.get(NEW_TEAM)) | TEAM | {"members": ["admin", "owner"]}
    for name in lost:
        del browser.cookies[name]
    held = browser.post(NEW_TEAM, form)
    assert (held.status_code, "Sign in in another tab" in held.text) == (403, "sessionid" in lost)
    assert "data-resend-after" not in held.text
    assert not Team.objects.filter(slug="evals").exists()
    browser.force_login(admin.user)
    assert browser.post(NEW_TEAM, filled(held)).status_code == 302
    made = Team.objects.get(slug="evals")
    assert (made.name, made.members.count()) == (TEAM["name"], 2)


def test_a_held_form_keeps_no_password_and_asks_for_its_file_again(browser, pool):
    path = "/pools/atlas/prometheus/"
    form = filled(browser.get(path)) | {"url": "http://127.0.0.1:9", "password": "hunter2", "token": "hunter3"}
    del browser.cookies["sessionid"]
    held = browser.post(path, form | {"file": chosen("q1.csv", SHEET)})
    assert filled(held)["url"] == ["http://127.0.0.1:9"]
    assert "hunter" not in held.text
    assert "type those again" in held.text
    assert 'type="file" name="file" required' in held.text


def test_a_form_from_another_site_is_not_held(browser):
    form = filled(browser.get(NEW_TEAM)) | TEAM
    refused = browser.post(NEW_TEAM, form, headers={"Origin": "https://elsewhere.example"})
    assert (refused.status_code, filled(refused)) == (403, {})
    assert browser.post(NEW_TEAM, form, headers={"Origin": "http://testserver"}).status_code == 302


def test_a_live_part_of_a_page_says_that_the_session_has_ended_and_does_not_reload(client):
    response = client.get("/plans/1/progress/", headers={"HX-Request": "true"})
    assert (response.status_code, "HX-Refresh" in response) == (403, False)
    assert '<a href="/sign-in/" target="_blank">' in response.text
