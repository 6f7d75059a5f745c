import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import escape

from planner.accounts.credentials import create_sign_in_secret
from planner.accounts.models import SignInLink
from planner.jobs.claims import claim_job
from planner.jobs.models import Job
from planner.presentation import summarise
from planner.scenarios.models import Scenario
from tests.support.client import run_jobs
from tests.support.specs import CHAIN, EVERY_KIND, TRAINING

FORM = {"name": "From the form", "model": "llama-3.2-1b", "hardware": "h100-sxm", "tokens": "1T", "gpus": "8"}
SERVING_FORM = FORM | {"input_tokens": "1000", "output_tokens": "100"}


@pytest.fixture
def site(client, owner):
    client.force_login(owner.user)
    return client


@pytest.mark.parametrize(
    "path", ["/", "/scenarios/new/yaml/", "/scenarios/1/", "/plans/1/", "/plans/1/copy/", "/password/"]
)
def test_pages_need_a_sign_in(client, path):
    assert client.get(path).url == f"/sign-in/?next={path}"


def test_a_link_signs_in_once(client, owner):
    link = f"/sign-in/{create_sign_in_secret(user=owner.user)}/"
    assert client.get(link, follow=True).context["user"] == owner.user
    client.logout()
    assert client.get(link).status_code == 403


def test_an_expired_link_does_not_sign_in(client, owner):
    link = f"/sign-in/{create_sign_in_secret(user=owner.user)}/"
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.get(link).status_code == 403


def test_changing_a_password_takes_the_old_one(site, owner):
    def choose(password, **others):
        site.post("/password/", {"new_password1": password, "new_password2": password, **others})
        owner.user.refresh_from_db()
        return owner.user.check_password(password)

    assert not choose("short")
    assert choose("the first long phrase")
    assert not choose("the second long phrase")
    assert choose("the second long phrase", old_password="the first long phrase")


@pytest.mark.parametrize("spec", [*EVERY_KIND, TRAINING | {"model": "llama-3.1-405b"}], ids=lambda spec: spec["kind"])
def test_a_plan_of_any_kind_refreshes_until_it_has_its_answer(site, owner, spec):
    waiting = site.post("/scenarios/new/yaml/", {"name": "Any", "text": json.dumps(spec)}, follow=True)
    assert waiting["Refresh"] == "1"
    run_jobs()
    page = site.get(waiting.request["PATH_INFO"])
    assert "Refresh" not in page
    assert escape(summarise(page.context["plan"].result).answer) in page.text
    assert "Any" in site.get("/").text


def test_a_failed_plan_says_why(site, scenario):
    claim_job(Job.objects.get().pk).fail("It ran out of memory.")
    assert "It ran out of memory." in site.get(f"/scenarios/{scenario['id']}/", follow=True).text


@pytest.mark.parametrize(
    ("tab", "data", "field", "words"),
    [
        ("training", FORM | {"tokens": "lots"}, "tokens", "Cannot read"),
        ("training", FORM | {"gpus": ""}, "gpus", "deadline"),
        ("training", FORM | {"name": ""}, "name", "blank"),
        ("training", FORM | {"team": "absent"}, "team", "Unknown team"),
        (
            "serving",
            SERVING_FORM | {"load__concurrency": "0"},
            "load__concurrency",
            "1",
        ),
        (
            "serving",
            SERVING_FORM | {"load__concurrency": "1", "load__requests_per_s": "1"},
            "load__requests_per_s",
            "one of",
        ),
        ("yaml", {"name": "x", "text": "kind: [chain"}, "text", "Not valid YAML"),
        ("yaml", {"name": "x", "text": "kind: chain\nname: x"}, "text", "name: Unknown key"),
        ("yaml", {"name": "x", "text": '{"kind": NaN}'}, "text", "kind: Give a finite"),
    ],
)
def test_an_error_is_shown_beside_its_field(site, tab, data, field, words):
    page = site.post(f"/scenarios/new/{tab}/", data)
    assert page.status_code == 400
    assert list(page.context["form"].errors) == [field]
    assert words in page.context["form"].errors[field][0]
    assert not Scenario.objects.exists()


def test_the_serving_form_writes_its_traffic_and_targets_into_the_spec(site):
    site.post(
        "/scenarios/new/serving/", SERVING_FORM | {"gpus": "", "load__requests_per_s": "5", "slo__ttft_ms": "500"}
    )
    spec = Scenario.objects.get().spec
    assert (spec["load"], spec["slo"], "gpus" in spec) == ({"requests_per_s": 5}, {"ttft_ms": 500}, False)


def test_a_copy_starts_from_the_plans_spec(site, scenario):
    route = f"/plans/{scenario['plan']['id']}/copy/"
    site.post(route, site.get(route).context["form"].initial)
    assert Scenario.objects.get(name="Baseline (copy)").spec == TRAINING


@pytest.mark.parametrize(("who", "status"), [("owner", 302), ("outsider", 403), ("viewer", 403)])
def test_the_form_keeps_the_apis_rules_on_who_may_write(request, client, team, who, status):
    client.force_login(request.getfixturevalue(who).user)
    assert client.post("/scenarios/new/training/", FORM | {"team": team.slug}).status_code == status


def test_the_list_makes_as_many_queries_for_many_rows_as_for_one(site, owner, team):
    def queries_after_adding(count):
        for _ in range(count):
            owner.save("More", CHAIN, team=team.slug)
        run_jobs()
        with CaptureQueriesContext(connection) as queries:
            site.get("/")
        return len(queries)

    assert queries_after_adding(1) == queries_after_adding(5)


@pytest.mark.parametrize("path", ["/plans/999999/", f"/plans/{'9' * 30}/", "/nothing/"])
def test_what_is_not_there_gets_a_page_under_the_same_policy(site, path):
    page = site.get(path)
    assert page.status_code == 404
    assert "Go to the scenarios" in page.text
    assert "default-src 'none'" in page["Content-Security-Policy"]
