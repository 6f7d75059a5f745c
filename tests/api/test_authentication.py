import base64
from datetime import timedelta

import pytest
from django.test import Client

from planner.accounts.credentials import revoke_token
from planner.accounts.models import Token
from tests.support.client import Api, refusal
from tests.support.specs import CHAIN


def test_a_token_is_prefixed_and_stored_only_as_a_digest(owner):
    assert owner.token.startswith("rl_")
    assert owner.token not in str(list(Token.objects.values()))


def test_a_token_works_as_a_basic_password(owner):
    basic = base64.b64encode(f"excel:{owner.token}".encode()).decode()
    assert owner.get("scenarios/", Authorization=f"Basic {basic}").status_code == 200


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer rl_wrong", "Bearer é", "Basic !", "Basic /w==", "Token x"])
def test_a_missing_or_wrong_token_is_a_401_with_a_challenge(owner, header):
    response = owner.get("scenarios/", Authorization=header)
    assert "token" in refusal(response, 401)[""].lower()
    assert response["WWW-Authenticate"].startswith("Bearer")


@pytest.mark.parametrize(("days", "status"), [(1, 200), (-1, 401)])
def test_a_token_works_until_it_expires(owner, days, status):
    assert Api(owner.user, lifetime=timedelta(days=days)).get("scenarios/").status_code == status


def test_a_revoked_token_stops_and_others_go_on(owner):
    other = Api(owner.user)
    revoke_token(prefix=owner.token[:11])
    refusal(owner.get("scenarios/"), 401)
    assert other.get("scenarios/").status_code == 200


def test_a_deactivated_users_token_stops(owner):
    owner.user.is_active = False
    owner.user.save()
    refusal(owner.get("scenarios/"), 401)


def test_a_read_only_token_reads_and_estimates_but_does_not_write(admin):
    dashboard = Api(admin.user, read_only=True)
    assert dashboard.get("scenarios/").status_code == 200
    assert dashboard.post("estimates/", CHAIN).status_code == 200
    assert "read-only" in refusal(dashboard.post("scenarios/", {"name": "x", "spec": CHAIN}), 403)[""]


def test_a_browsers_cookie_reads_but_writes_only_with_a_csrf_token(owner):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(owner.user)
    assert browser.get("/api/v1/scenarios/").status_code == 200
    refusal(browser.post("/api/v1/scenarios/", {"name": "x", "spec": CHAIN}, "application/json"), 403)


def test_the_health_check_needs_no_token(db, client):
    assert client.get("/healthz").json() == {"status": "ok"}
