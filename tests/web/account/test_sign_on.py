from dataclasses import replace

import pytest
import requests
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from django.contrib.auth import get_user
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from planner.accounts.models import Identity, User
from planner.accounts.provider import configured_provider
from planner.accounts.users import ensure_user, set_active
from tests.support.forms import send, signed_in
from tests.support.provider import running_provider

RITA = {"sub": "7001", "email": "Rita@example.com", "email_verified": True}


@pytest.fixture
def provider(db, settings, monkeypatch):
    with running_provider() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        settings.SIGN_ON, server.claims = configured_provider(), dict(RITA)
        yield server


@pytest.fixture
def rita(db):
    return ensure_user(username="rita", email="rita@example.com", role="reviewer")


@pytest.fixture
def open_sign_up(provider, settings, monkeypatch):
    monkeypatch.setenv("RIDGELINE_OIDC_SIGN_UP_DOMAINS", "@Example.com, example.org")
    settings.SIGN_ON = configured_provider()


def way_back(client, **form):
    leaving = client.post("/sign-on/", form)
    return requests.get(leaving.context["address"], allow_redirects=False, timeout=10).headers["Location"]


def sign_on(client=None, **form):
    """Who the browser then is, and the site's last answer."""
    client = client or Client()
    answer = client.get(way_back(client, **form))
    return get_user(client).username, answer


def test_a_user_whom_an_admin_added_signs_on_and_lands_where_they_were_going(provider, rita, client):
    assert "Continue with Company ID" in client.get("/sign-in/").text
    who, answer = sign_on(next="/account/tokens/")
    assert (who, answer.url) == ("rita", "/account/tokens/")
    assert sign_on(next="//elsewhere.invalid/")[1].url == "/"


def test_once_connected_the_subject_counts_and_not_the_address(provider, rita):
    sign_on()
    provider.claims = RITA | {"email": "married@example.com"}
    assert sign_on()[0] == "rita"
    provider.claims = RITA | {"sub": "7002"}
    who, answer = sign_on()
    assert (who, answer.status_code) == ("", 409)


def test_a_subject_of_another_provider_is_someone_else(provider, rita):
    Identity.objects.create(user=rita, issuer="https://earlier.invalid", subject=RITA["sub"])
    provider.claims = RITA | {"email": "other@example.com"}
    assert sign_on()[0] == ""


@pytest.mark.parametrize(
    "claims",
    [
        {"email_verified": False},
        {"email_verified": "false"},
        {"email_verified": None},
        {"email": None, "preferred_username": "rita"},
        {"email": "else@example.net", "preferred_username": "rita"},
    ],
    ids=str,
)
def test_an_unverified_address_or_a_name_opens_no_account(provider, open_sign_up, rita, claims):
    provider.claims = RITA | claims
    who, answer = sign_on()
    assert (who, answer.status_code, User.objects.count()) == ("", 403, 1)


def test_an_address_that_a_user_typed_counts_once_an_admin_confirms_it(provider, owner, admin):
    signed_in(owner).post("/account/", {"email": "rita@example.com"})
    site, page = signed_in(admin), f"/account/users/{owner.user.pk}/"
    send(site, site.get(page), role="reviewer")
    assert sign_on()[0] == ""
    send(site, site.get(page), trust_email="on")
    assert sign_on()[0] == "owner"


def test_an_address_of_two_accounts_opens_neither(provider, rita):
    ensure_user(username="ritas-bot", email=rita.email)
    assert sign_on()[0] == ""


def test_a_deactivated_user_stays_out(provider, rita):
    sign_on()
    set_active(account=rita, active=False)
    assert "deactivated" in sign_on()[1].text


def test_sign_up_is_closed_by_default(provider):
    assert "There is no account for rita@example.com" in sign_on()[1].text
    assert not User.objects.exists()


def test_open_sign_up_makes_viewers_of_its_domains_alone(provider, open_sign_up):
    assert sign_on()[0] == "rita@example.com"
    provider.claims = RITA | {"sub": "7002", "email": "rita@not-example.com"}
    assert sign_on()[0] == ""
    assert User.objects.get().role == "viewer"


def test_sign_up_never_takes_an_account_of_the_same_name(provider, open_sign_up):
    ensure_user(username="rita@example.com", role="admin")
    assert sign_on()[0] == ""


def test_a_signed_in_user_connects_an_identity_that_has_no_address_and_disconnects_it(provider, owner, teammate):
    provider.claims, site = {"sub": "7003"}, signed_in(owner)
    sign_on(site, connect="")
    assert sign_on()[0] == "owner"
    assert sign_on(signed_in(teammate), connect="")[1].status_code == 409
    assert "Disconnect Company ID" in site.get("/account/").text
    site.post("/account/sign-on/disconnect/")
    assert sign_on()[0] == ""


@pytest.mark.parametrize("in_token", [{"aud": "another-app"}, {"iss": "https://x.invalid"}, {"exp": 1}, {"sub": "1"}])
def test_an_id_token_that_is_not_for_this_sign_in_is_refused(provider, rita, in_token):
    provider.in_token = in_token
    who, answer = sign_on()
    assert (who, answer.status_code) == ("", 502)


def test_the_way_back_works_only_in_the_browser_that_set_out(provider, rita, client):
    assert client.get(way_back(Client())).status_code == 403
    assert get_user(client).is_anonymous


def test_a_refusal_an_outage_and_a_wrong_secret_each_leave_the_password_form(provider, rita, client, settings):
    provider.claims = {}
    answers = [sign_on()[1]]
    provider.claims, settings.SIGN_ON = RITA, replace(settings.SIGN_ON, client_secret="mistyped")
    answers.append(sign_on()[1])
    provider.is_down = True
    answers.append(client.post("/sign-on/"))
    assert [answer.status_code for answer in answers] == [403, 502, 502]
    assert all('type="password"' in answer.text for answer in answers)


def test_without_a_provider_there_is_no_sign_on(db, client):
    assert "Continue with" not in client.get("/sign-in/").text
    assert client.post("/sign-on/").status_code == 404


@pytest.mark.parametrize(
    ("name", "value"),
    [("ISSUER", "http://login.invalid"), ("CLIENT_SECRET", ""), ("SIGN_UP_DOMAINS", "*"), ("SIGN_UP_ROLE", "admin")],
)
def test_a_bad_variable_is_named(provider, monkeypatch, name, value):
    monkeypatch.setenv(f"RIDGELINE_OIDC_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=f"^RIDGELINE_OIDC_{name}: "):
        configured_provider()


def test_a_code_that_the_provider_quotes_in_its_refusal_is_not_logged(provider, rita, client, caplog, monkeypatch):
    def refuse(self, code, **_):
        raise OAuth2Error(f"The grant {code} is not known")

    monkeypatch.setattr(OAuth2Client, "get_access_token", refuse)
    assert client.get(way_back(client)).status_code == 502
    assert "The grant SECRET is not known" in caplog.text
