"""A user's own settings pages: email, calendar feed, tokens and password."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from planner.accounts.access import access_token
from planner.accounts.credentials import (
    create_feed_secret,
    create_token,
    revoke_feed,
)
from planner.accounts.models import CalendarFeed, User
from planner.accounts.users import set_own_email
from web.account.editing import api_command, form_page, public_url, refusals_in
from web.account.sign_in import MAY_RESET_UNTIL
from web.account.users import ROLES
from web.pages import page, posted
from web.plain_forms import PlainForm
from web.repeats import shown_once


class EmailForm(PlainForm):
    email = forms.CharField(
        required=False, widget=forms.EmailInput, help_text="News of capacity requests goes here. Blank means no mail."
    )


class TokenForm(PlainForm):
    name = forms.CharField(
        label="What it is for",
        required=False,
        max_length=200,
        widget=forms.TextInput({"placeholder": "Finance dashboard"}),
    )
    expires_days = forms.TypedChoiceField(
        label="Expires",
        required=False,
        coerce=int,
        initial=90,
        choices=[(7, "In 7 days"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), ("", "Never")],
    )
    read_only = forms.BooleanField(label="Read-only: it can change nothing", required=False)


class NewPasswordForm(PlainForm, SetPasswordForm):  # type: ignore[type-arg]
    pass


class ChangedPasswordForm(PlainForm, PasswordChangeForm):
    pass


@page
def profile(request: HttpRequest, user: User) -> HttpResponse:
    form = EmailForm(posted(request), initial={"email": user.email})
    if form.is_valid():
        with refusals_in(form):
            set_own_email(user=user, email=form.cleaned_data["email"])
            messages.success(request, "Your email address is saved.")
            return redirect("account")
    return _profile_page(request, user, form)


@never_cache
@page
@require_POST
def new_feed(request: HttpRequest, user: User) -> HttpResponse:
    address = public_url(request, reverse("api:calendar-feed", args=[create_feed_secret(user=user)]))
    shown = _profile_page(request, user, EmailForm(initial={"email": user.email}), feed_address=address)
    return shown_once(shown, "address", reverse("account"))


@page
@require_POST
def end_feed(request: HttpRequest, user: User) -> HttpResponse:
    revoke_feed(user=user)
    messages.success(request, "Your calendar address is revoked.")
    return redirect("account")


def _profile_page(request: HttpRequest, user: User, form: EmailForm, **context: Any) -> HttpResponse:
    context |= {"rights": ROLES[user.role], "has_feed": CalendarFeed.objects.filter(user=user).exists()}
    return form_page(request, "web/account/profile.html", form, **context)


@never_cache
@page
def tokens(request: HttpRequest, user: User) -> HttpResponse:
    """Lists and creates tokens. A new secret is shown in this response, since a redirect would need it stored."""
    form, template, listed = TokenForm(posted(request)), "web/account/tokens.html", user.tokens.order_by("-id")
    if not form.is_valid():
        return form_page(request, template, form, tokens=listed)
    asked = form.cleaned_data
    lifetime = timedelta(days=asked["expires_days"]) if asked["expires_days"] else None
    secret = create_token(user=user, name=asked["name"], read_only=asked["read_only"], lifetime=lifetime)
    example = api_command(request, "scenarios/")
    shown = form_page(request, template, TokenForm(), tokens=listed, secret=secret, example=example)
    return shown_once(shown, "token", reverse("tokens"))


@page
@require_POST
def revoke_token(request: HttpRequest, user: User, token_id: int) -> HttpResponse:
    token = access_token(user, token_id)
    token.delete()
    messages.success(request, f"The token {token.prefix} is revoked.")
    return redirect("tokens") if token.user_id == user.pk else redirect("edit-user", token.user_id)


@page
def password(request: HttpRequest, user: User) -> HttpResponse:
    may_reset = not user.has_usable_password() or timezone.now().timestamp() < request.session.get(MAY_RESET_UNTIL, 0)
    form = (NewPasswordForm if may_reset else ChangedPasswordForm)(user, posted(request))
    form.fields["new_password1"].help_text = "At least 12 characters."
    form.fields["new_password2"].help_text = ""
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop(MAY_RESET_UNTIL, None)
        messages.success(request, "Your password is saved, and your other browsers are signed out.")
        return redirect("account")
    return form_page(request, "web/password.html", form)
