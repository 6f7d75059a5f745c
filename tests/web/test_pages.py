import re
from datetime import timedelta

import pytest
from django import forms
from django.template import Context, Template
from django.utils import timezone

from costmodel.core.errors import SpecError
from planner.accounts.credentials import create_sign_in_secret
from planner.accounts.models import SignInLink
from web.form_errors import show_errors


@pytest.mark.parametrize(
    "path", ["/", "/scenarios/new/yaml/", "/scenarios/1/", "/plans/1/", "/plans/1/copy/", "/password/", "/explore/"]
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


@pytest.mark.parametrize(
    ("path", "part"), [("/", "Scenarios"), ("/scenarios/new/yaml/", "Scenarios"), ("/explore/chain/", "Explore")]
)
def test_the_navigation_marks_the_part_of_the_site_that_is_open(site, path, part):
    assert re.findall(r'aria-current="true">(\w+)', site.get(path).text) == [part]


@pytest.mark.parametrize(
    ("expression", "value", "written"),
    [
        ("usd", 18_249_000, "$18.2M"),
        ("usd", -2_500_000, "−$2.5M"),
        ("usd", None, "–"),
        ("count", -1.5e9, "-1.5B"),
        ("whole", 16384, "16,384"),
        ("days", 0.5, "12 hours"),
        ("percent", 0, "0%"),
        ("unit:'ms'", 27.94, "27.9 ms"),
    ],
)
def test_figures_are_written_as_in_the_terminal(expression, value, written):
    assert Template(f"{{% load figures %}}{{{{ value|{expression} }}}}").render(Context({"value": value})) == written


@pytest.mark.parametrize(
    ("path", "errors"),
    [
        ("layout.tp", {"layout__tp": ["Wrong."]}),
        ("layout", {"layout__tp": ["Wrong."]}),
        ("spec.a.b", {"text": ["a.b: Wrong."]}),
        ("layout.pp", {"__all__": ["Pipeline stages (pp): Wrong."]}),
        ("", {"__all__": ["Wrong."]}),
    ],
)
def test_an_error_goes_to_the_nearest_field_or_else_the_top(path, errors):
    class Form(forms.Form):
        text = forms.CharField(required=False)
        layout__tp = forms.CharField(required=False)

    form = Form({})
    show_errors(form, SpecError.at(path, "Wrong."), fields={"spec": "text"})
    assert form.errors == errors


@pytest.mark.parametrize("path", ["/plans/999999/", f"/plans/{'9' * 30}/", "/nothing/"])
def test_what_is_not_there_gets_a_page_under_the_same_policy(site, path):
    page = site.get(path)
    assert page.status_code == 404
    assert "Go to the scenarios" in page.text
    assert "default-src 'none'" in page["Content-Security-Policy"]
