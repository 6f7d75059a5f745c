"""Signing in by a one-time link, and the pages for a refused or locked-out sign-in."""

from http import HTTPStatus

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from planner.accounts.credentials import LINK_LIFETIME, redeem_sign_in_secret, valid_sign_in_link
from web.errors import error_page

BACKEND = "django.contrib.auth.backends.ModelBackend"
MAY_RESET_UNTIL = "may_reset_password_until"


@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if _redeem(request, secret) or request.user.is_authenticated:
        return redirect("scenarios")
    return _expired_link_page()


@never_cache
def welcome(request: HttpRequest, secret: str) -> HttpResponse:
    """The page of a link sent to someone. It signs in only on a POST, since chat and mail programs preview links."""
    if request.method == "POST":
        return redirect("password") if _redeem(request, secret) else _expired_link_page()
    link = valid_sign_in_link(secret)
    return render(request, "web/account/welcome.html", {"account": link.user}) if link else _expired_link_page()


def _redeem(request: HttpRequest, secret: str) -> bool:
    """Signs in by a link. That is also how a forgotten password is reset, so for a while the old one is not needed."""
    user = redeem_sign_in_secret(secret=secret)
    if user is None:
        return False
    login(request, user, BACKEND)
    request.session[MAY_RESET_UNTIL] = (timezone.now() + LINK_LIFETIME).timestamp()
    return True


def _expired_link_page() -> HttpResponse:
    message = "This link has been used or has expired. Ask an admin for another, or run: ridgeline user link USER"
    return error_page(HTTPStatus.FORBIDDEN, message)


def sign_in_again(request: HttpRequest, status: HTTPStatus, refusal: str) -> HttpResponse:
    context = {"form": AuthenticationForm(request), "refusal": refusal, "next": request.POST.get("next", "")}
    return render(request, "web/sign_in.html", context, status=status)


def locked_out(request: HttpRequest, response: HttpResponse, credentials: object) -> HttpResponse:
    """The lockout page of django-axes. It hides whether the user exists, and whether the password was right."""
    wait_s = round(settings.AXES_COOLOFF_TIME.total_seconds())
    refusal = f"Too many wrong passwords for this name. Wait {wait_s // 60} minutes, or ask an admin for a link."
    refused = sign_in_again(request, HTTPStatus.TOO_MANY_REQUESTS, refusal)
    refused["Retry-After"] = wait_s
    return refused
