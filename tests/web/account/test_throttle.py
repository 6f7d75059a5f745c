from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from planner.accounts.credentials import create_sign_in_secret
from planner.accounts.throttle import client_address
from planner.accounts.users import set_password

PASSWORD = "the right long phrase"
OFFICE, HOME = "192.0.2.1", "192.0.2.2"
IN, WRONG, LOCKED = 302, 200, 429


@pytest.fixture(autouse=True)
def behind_a_proxy(owner, teammate, settings):
    settings.PROXIES = 1
    for who in (owner, teammate):
        set_password(user=who.user, password=PASSWORD)


def attempt(username="owner", password=PASSWORD, address=OFFICE):
    form = {"username": username, "password": password}
    return Client().post("/sign-in/", form, headers={"X-Forwarded-For": address}).status_code


def mistype(times=5, **how):
    return [attempt(password="mistyped phrase", **how) for _ in range(times)]


def test_five_wrong_passwords_lock_one_name_at_one_address():
    assert mistype() == [WRONG] * 4 + [LOCKED]
    assert [attempt(), attempt(" OWNER"), attempt(address=f"{HOME}, {OFFICE}")] == [LOCKED] * 3
    assert [attempt("teammate"), attempt(address=HOME)] == [IN, IN]
    assert "mistyped" not in AccessAttempt.objects.get().post_data


def test_a_lock_ends_after_fifteen_minutes_however_often_it_is_tried():
    def wait(minutes):
        AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))

    mistype()
    wait(14)
    assert mistype(2) == [LOCKED] * 2
    wait(2)
    assert attempt() == IN


def test_a_right_password_starts_the_count_again():
    assert [*mistype(4), attempt(), *mistype(4), attempt()] == ([WRONG] * 4 + [IN]) * 2


def test_a_lock_stops_neither_links_nor_tokens(owner, client):
    mistype()
    assert owner.get("teams/", **{"X-Forwarded-For": OFFICE}).status_code == 200
    assert client.get(f"/sign-in/{create_sign_in_secret(user=owner.user)}/").status_code == IN


def test_a_name_that_does_not_exist_is_treated_alike():
    assert mistype(username="nobody") == mistype()


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, OFFICE, "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
        (1, f"{OFFICE}:50123", OFFICE),
        (1, f"::ffff:{OFFICE}", OFFICE),
        (1, "[2001:db8:1:2:3:4:5:6]:443", "2001:db8:1:2::"),
        (2, f"{HOME}, {OFFICE}, 192.0.2.9", OFFICE),
        (2, OFFICE, "127.0.0.1"),
        (1, f'"{HOME}, {OFFICE}', OFFICE),
    ],
)
def test_the_address_is_the_one_that_the_outermost_proxy_saw(rf, settings, proxies, forwarded, address):
    settings.PROXIES = proxies
    assert client_address(rf.get("/", headers={"X-Forwarded-For": forwarded})) == address
