import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from planner.accounts.credentials import create_sign_in_secret
from planner.accounts.models import Token
from planner.accounts.users import set_password
from tests.support.forms import errors, send, signed_in

NEW_PASSWORD = dict.fromkeys(("new_password1", "new_password2"), "a phrase chosen today")


def call(method, secret):
    headers = {"Authorization": f"Bearer {secret}"}
    return Client().generic(method, "/api/v1/scenarios/", "{}", "application/json", headers=headers).status_code


def test_a_token_is_shown_once_and_works_until_it_is_revoked(owner):
    site = signed_in(owner)
    made = send(site, site.get("/account/tokens/"), name="<b>Finance</b>", expires_days="30", read_only="on")
    [secret] = re.findall(r"rl_\w{48}", made.text)
    token = Token.objects.get(name="<b>Finance</b>")
    assert "no-store" in made["Cache-Control"]
    assert abs(token.expires_at - timezone.now() - timedelta(days=30)) < timedelta(minutes=1)
    assert (call("GET", secret), call("POST", secret)) == (200, 403)

    listed = site.get("/account/tokens/").text
    assert secret not in listed
    assert "&lt;b&gt;Finance" in listed
    site.post(f"/account/tokens/{token.pk}/revoke/")
    assert call("GET", secret) == 401


def test_a_token_can_last_for_ever(viewer):
    signed_in(viewer).post("/account/tokens/", {"name": "Lasting", "expires_days": ""})
    assert Token.objects.get(name="Lasting").expires_at is None


@pytest.mark.parametrize(("who", "status", "left"), [("teammate", 404, 1), ("admin", 302, 0)])
def test_only_an_admin_revokes_anothers_token(request, owner, who, status, left):
    path = f"/account/tokens/{owner.user.tokens.get().pk}/revoke/"
    assert signed_in(request.getfixturevalue(who)).post(path).status_code == status
    assert owner.user.tokens.count() == left


def test_users_change_their_own_email(viewer):
    site = signed_in(viewer)
    assert "not an email address" in errors(site.post("/account/", {"email": "vi@"}))["email"]
    site.post("/account/", {"email": " vi@example.com ", "role": "admin"})
    viewer.user.refresh_from_db()
    assert (viewer.user.email, viewer.user.role) == ("vi@example.com", "viewer")


def test_a_calendar_address_works_until_it_is_replaced_or_revoked(owner, client):
    site = signed_in(owner)
    first, second = (site.post("/account/calendar/").context["feed_address"] for _ in range(2))
    assert (client.get(first).status_code, client.get(second).status_code) == (404, 200)
    assert second not in site.get("/account/").text
    site.post("/account/calendar/revoke/")
    assert client.get(second).status_code == 404


def test_a_link_lets_a_forgotten_password_be_replaced_once(owner, client):
    set_password(user=owner.user, password="long since forgotten")
    client.get(f"/sign-in/{create_sign_in_secret(user=owner.user)}/")
    client.post("/password/", NEW_PASSWORD)
    owner.user.refresh_from_db()
    assert owner.user.check_password(NEW_PASSWORD["new_password1"])
    assert "old_password" in errors(client.post("/password/", NEW_PASSWORD))


def test_an_hour_after_a_link_the_old_password_is_needed(owner, client, clock):
    set_password(user=owner.user, password="still well remembered")
    clock("2030-03-04T09:00")
    client.get(f"/sign-in/{create_sign_in_secret(user=owner.user)}/")
    clock("2030-03-04T10:01")
    assert "old_password" in errors(client.post("/password/", NEW_PASSWORD))
