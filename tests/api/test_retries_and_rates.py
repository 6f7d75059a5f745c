import json
import logging
from datetime import timedelta

import pytest
from django.utils import timezone

from api import scenarios, throttling
from api.models import IdempotencyRecord
from planner.accounts.models import Token
from planner.core import slots
from planner.core.logs import json_formatter
from tests.support.client import refusal
from tests.support.specs import CHAIN

BODY, KEY = {"name": "Once", "spec": CHAIN}, {"Idempotency-Key": "abc-1"}


def test_a_retried_post_makes_one_object_and_gets_the_same_answer(owner):
    first, again = (owner.post("scenarios/", BODY, **KEY) for _ in range(2))
    assert (again.status_code, again.content, again["Location"]) == (201, first.content, first["Location"])
    assert (owner.read("scenarios/")["count"], owner.read("plans/")["count"]) == (1, 1)


def test_a_key_is_its_users_own_and_stands_for_one_request(owner, teammate):
    owner.post("scenarios/", BODY, **KEY)
    assert teammate.post("scenarios/", BODY, **KEY).json()["author"] == "teammate"
    assert "another request" in refusal(owner.post("scenarios/", BODY | {"name": "Other"}, **KEY), 422)[""]
    Token.objects.all().delete()
    refusal(owner.post("scenarios/", BODY, **KEY), 401)


def test_two_large_bodies_of_one_length_are_told_apart(admin, pool):
    header = "team,start,end,gpus,note\n" + f"a,2030-01-01,2030-01-02,1,{'x' * 2000}\n" * 600
    first, other = (f"{header}a,2030-01-03,2030-01-04,{gpus},\n" for gpus in (1, 2))
    assert len(first) == len(other) > 2**20
    taken, again = (admin.post("pools/atlas/usage/", first, **KEY) for _ in range(2))
    assert (again.content, again["Idempotent-Replayed"]) == (taken.content, "true")
    assert "another request" in refusal(admin.post("pools/atlas/usage/", other, **KEY), 422)[""]


def test_a_retry_waits_for_an_attempt_under_way_and_takes_over_from_a_dead_one(owner, monkeypatch):
    monkeypatch.setattr(slots, "MAX_WAIT_S", 0.1)
    held = timezone.now() + timedelta(hours=1)
    IdempotencyRecord.objects.create(user=owner.user, key=KEY["Idempotency-Key"], lease_expires_at=held)
    waited = owner.post("scenarios/", BODY, **KEY)
    assert ("still under way" in refusal(waited, 429)[""], waited["Retry-After"]) == (True, "2")
    IdempotencyRecord.objects.update(lease_expires_at=held - timedelta(hours=2))
    monkeypatch.setattr(slots, "MAX_WAIT_S", 20)
    assert owner.post("scenarios/", BODY, **KEY).status_code == 201
    assert owner.read("scenarios/")["count"] == 1


def test_an_attempt_whose_key_was_taken_over_saves_nothing(owner, monkeypatch):
    prepare = scenarios.prepare_new_scenario

    def stalled(**arguments):
        IdempotencyRecord.objects.all().delete()
        return prepare(**arguments)

    monkeypatch.setattr(scenarios, "prepare_new_scenario", stalled)
    refusal(owner.post("scenarios/", BODY, **KEY), 429)
    assert owner.read("scenarios/")["count"] == 0


def test_a_refused_request_does_not_use_up_its_key(owner):
    refusal(owner.post("scenarios/", {"name": "No spec"}, **KEY))
    assert owner.post("scenarios/", BODY, **KEY).status_code == 201


def test_a_key_is_forgotten_after_a_day(owner):
    owner.post("scenarios/", BODY, **KEY)
    IdempotencyRecord.objects.update(created_at=timezone.now() - timedelta(hours=25))
    owner.post("scenarios/", BODY, **KEY)
    assert owner.read("scenarios/")["count"] == 2


def test_an_answer_that_holds_a_secret_is_not_kept(owner):
    assert owner.post("calendar-feed/", **KEY).status_code == 201
    assert not IdempotencyRecord.objects.exists()


def test_past_the_rate_one_users_writes_wait_and_nothing_else_does(settings, monkeypatch, owner, teammate):
    settings.WRITES_PER_MINUTE = 2
    monkeypatch.setattr(throttling, "WINDOW_S", 10**9)
    *allowed, refused = (owner.post("estimates/", CHAIN) for _ in range(3))
    assert [response.status_code for response in allowed] == [200, 200]
    refusal(refused, 429)
    assert int(refused["Retry-After"]) > 0
    assert (owner.get("plans/").status_code, teammate.post("estimates/", CHAIN).status_code) == (200, 200)


def test_a_log_line_is_json_with_the_requests_id_and_without_its_secret(caplog, monkeypatch, owner, client):
    url = owner.create("calendar-feed/", None)["url"]
    monkeypatch.setattr(caplog.handler, "formatter", json_formatter())
    with caplog.at_level(logging.INFO, "ridgeline.requests"):
        response = client.get(url, headers={"X-Request-ID": "from-the-proxy"})
    line = json.loads(caplog.text.splitlines()[-1])
    assert (line["request_id"], response["X-Request-ID"]) == ("from-the-proxy", "from-the-proxy")
    assert (line["path"], line["status"]) == ("/api/v1/calendar-feed/SECRET.ics", 200)
    assert client.get("/healthz", headers={"X-Request-ID": 'a" b'})["X-Request-ID"].isalnum()


@pytest.mark.parametrize("path", ["/sign-in/{}/", "/welcome/{}", "/api/v1/calendar-feed/{}.ics"])
def test_a_secret_is_not_logged_when_its_request_is_only_redirected(caplog, client, settings, path):
    settings.SECURE_SSL_REDIRECT = True
    with caplog.at_level(logging.INFO, "ridgeline.requests"):
        assert client.get(path.format("hush-Hush_1")).status_code == 301
    assert caplog.records[-1].path == path.format("SECRET")
