"""What ends a session, a token, a calendar address or a link, and what must not."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth import HASH_SESSION_KEY
from django.contrib.auth.base_user import AbstractBaseUser
from django.core.management import call_command
from django.test import Client

from planner.accounts.credentials import create_feed_secret, create_sign_in_secret, valid_sign_in_link
from planner.accounts.models import CalendarFeed, SignInLink, Token, User
from planner.accounts.users import set_password
from tests.support.forms import filled, signed_in

PASSWORD = "a phrase chosen today"
ALL = {"session", "token", "feed", "link"}


def credentials_of(who):
    """Gives a user one of each, and returns a function that names those that work."""
    browser, feed, link = signed_in(who), create_feed_secret(user=who.user), create_sign_in_secret(user=who.user)

    def working():
        answers = {
            "session": browser.get("/account/"),
            "token": who.get("teams/"),
            "feed": Client().get(f"/api/v1/calendar-feed/{feed}.ics"),
            "link": Client().get(f"/welcome/{link}/"),
        }
        return {name for name, answer in answers.items() if answer.status_code == 200}

    return working


def switch(admin, who, action):
    return signed_in(admin).post(f"/account/users/{who.user.pk}/{action}/")


def test_deactivating_ends_a_users_credentials_for_good_and_nobody_elses(admin, owner, teammate, client):
    set_password(user=owner.user, password=PASSWORD)
    theirs, others = credentials_of(owner), credentials_of(teammate)
    switch(admin, owner, "deactivate")
    assert not owner.user.tokens.exists()
    assert switch(admin, owner, "link").status_code == 409
    switch(admin, owner, "reactivate")
    assert (theirs(), others()) == (set(), ALL)
    client.post("/sign-in/", {"username": "owner", "password": PASSWORD})
    assert client.get("/account/").status_code == 200


def test_they_stay_dead_for_a_user_who_was_deactivated_in_the_database(admin, owner):
    working = credentials_of(owner)
    User.objects.filter(username="owner").update(is_active=False)
    switch(admin, owner, "reactivate")
    assert working() == set()


def test_reactivating_an_active_user_ends_nothing(admin, owner):
    working = credentials_of(owner)
    switch(admin, owner, "reactivate")
    assert working() == ALL


def test_an_upgrade_ends_the_credentials_of_inactive_users_only(owner, teammate):
    inactive, active = credentials_of(owner), credentials_of(teammate)
    User.objects.filter(username="owner").update(is_active=False)
    import_module("planner.accounts.migrations.0004_revoke_for_inactive_users").revoke(apps, None)
    User.objects.update(is_active=True)
    assert (inactive(), active()) == (set(), ALL)
    first_releases_hash = AbstractBaseUser.get_session_auth_hash(teammate.user)
    assert signed_in(teammate).session[HASH_SESSION_KEY] == first_releases_hash


@pytest.mark.parametrize("path", ["site", "ridgeline", "manage.py"])
def test_an_unused_link_does_not_outlive_a_password_change(owner, teammate, monkeypatch, path):
    theirs, others = (create_sign_in_secret(user=who.user) for who in (owner, teammate))
    if path == "site":
        signed_in(owner).post("/password/", {"new_password1": PASSWORD, "new_password2": PASSWORD})
    elif path == "ridgeline":
        set_password(user=owner.user, password=PASSWORD)
    else:
        monkeypatch.setattr("getpass.getpass", lambda **_: PASSWORD)
        call_command("changepassword", "owner")
    assert (valid_sign_in_link(theirs), valid_sign_in_link(others).user) == (None, teammate.user)
    assert owner.get("teams/").status_code == 200


@pytest.mark.parametrize(
    ("opened", "action", "table", "shown"),
    [
        ("/account/tokens/", "/account/tokens/", Token, "secret"),
        ("/account/", "/account/calendar/", CalendarFeed, "feed_address"),
        ("/account/users/{}/", "/account/users/{}/link/", SignInLink, "link"),
    ],
)
def test_a_reload_makes_no_second_secret_and_pressing_the_button_again_does(admin, opened, action, table, shown):
    site, opened, action = signed_in(admin), opened.format(admin.user.pk), action.format(admin.user.pk)

    def stored():
        return set(table.objects.values_list("digest", flat=True))

    form = filled(site.get(opened))
    made, digests = site.post(action, form), stored()
    reloaded = site.post(action, form, follow=True)
    assert (stored(), reloaded.request["PATH_INFO"]) == (digests, opened)
    assert "nothing has changed" in reloaded.text
    assert made.context[shown][-30:-5] not in f"{reloaded.text} {site.session.items()} {site.cookies}"

    site.post(action, filled(made))
    assert len(stored() - digests) == 1


def test_a_reload_does_not_bring_back_a_revoked_token(owner):
    site = signed_in(owner)
    form = filled(site.get("/account/tokens/"))
    site.post("/account/tokens/", form)
    Token.objects.all().delete()
    site.post("/account/tokens/", form)
    assert not Token.objects.exists()
