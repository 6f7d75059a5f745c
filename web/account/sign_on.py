"""Single sign-on. allauth speaks OpenID Connect, and `planner.accounts.sign_on` says whose account it is.

None of allauth's own pages is routed, so there is no sign-up form to leave open.
"""

import logging
from http import HTTPStatus
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect import views as openid
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from requests import RequestException

from planner.accounts.models import User
from planner.accounts.sign_on import Claims, connect, disconnect, user_signing_on
from planner.core.errors import Refusal
from planner.core.redaction import REDACTED
from web.account.sign_in import BACKEND, sign_in_again
from web.errors import error_page
from web.pages import page

logger = logging.getLogger(__name__)

PROVIDER_ID = "oidc"
# A provider's documents are read without a schema, so a key can be missing.
PROVIDER_FAULTS = (RequestException, KeyError)


@never_cache
@require_POST
def start(request: HttpRequest) -> HttpResponse:
    """Sends the browser to the provider, to sign in or to connect the account that is already signed in."""
    _require_provider()
    process = AuthProcess.CONNECT if "connect" in request.POST and request.user.is_authenticated else AuthProcess.LOGIN
    asked = request.POST.get("next", "")
    next_url = asked if asked.startswith("/") and url_has_allowed_host_and_scheme(asked, allowed_hosts=None) else None
    try:
        address = get_adapter().get_provider(request, PROVIDER_ID).redirect(request, process, next_url).url
    except PROVIDER_FAULTS as fault:
        return _failed(request, fault)
    # The Content-Security-Policy lets no form lead to another host, even through a redirect.
    response = render(request, "web/account/leaving.html", {"address": address, "provider": settings.SIGN_ON})
    response["Refresh"] = f"0; url={address}"
    return response


@never_cache
@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    _require_provider()
    try:
        response: HttpResponse = openid.callback(request, provider_id)
    except PROVIDER_FAULTS as fault:
        return _failed(request, fault)
    return response


@page
@require_POST
def end(request: HttpRequest, user: User) -> HttpResponse:
    disconnect(user=user)
    messages.success(request, "Single sign-on is disconnected from your account.")
    return redirect("account")


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, request: HttpRequest, provider: str | None = None, client_id: str | None = None) -> list[Any]:
        ours = settings.SIGN_ON
        if ours is None:
            return []
        options = {"server_url": ours.issuer, "oauth_pkce_enabled": True}
        client = {"client_id": ours.client_id, "secret": ours.client_secret}
        return [SocialApp(provider="openid_connect", provider_id=PROVIDER_ID, settings=options, **client)]

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        """Takes the sign-in over, once allauth has checked the state and the ID token's issuer, audience and expiry."""
        try:
            raise ImmediateHttpResponse(_complete_sign_on(request, sociallogin))
        except Refusal as refusal:
            raise ImmediateHttpResponse(_refusal_page(request, refusal.status, str(refusal))) from None

    def on_authentication_error(
        self, request: HttpRequest, provider: object, error: str, exception: Exception | None, extra_context: object
    ) -> NoReturn:
        if exception:
            raise ImmediateHttpResponse(_failed(request, exception))
        cause = "was cancelled or refused" if error == AuthError.CANCELLED else "did not finish, or began elsewhere"
        raise ImmediateHttpResponse(_refusal_page(request, HTTPStatus.FORBIDDEN, f"Single sign-on {cause}. Try again."))


def _complete_sign_on(request: HttpRequest, sociallogin: SocialLogin) -> HttpResponse:
    provider, claims = settings.SIGN_ON, _claims(sociallogin.account.extra_data)
    assert provider is not None
    if sociallogin.state["process"] == AuthProcess.CONNECT and request.user.is_authenticated:
        connect(user=request.user, provider=provider, claims=claims)
        messages.success(request, f"You can now sign in with {provider.name}.")
        return redirect("account")
    login(request, user_signing_on(provider=provider, claims=claims), BACKEND)
    return redirect(sociallogin.state.get("next") or "scenarios")


def _claims(answers: dict[str, Claims]) -> Claims:
    """The ID token's claims, or else the user info's: `email` and `email_verified` must come from the same one."""
    token, profile = answers["id_token"], answers["userinfo"]
    if token["sub"] != profile["sub"]:
        raise OAuth2Error("The ID token and the user info are about different subjects.")
    return token if {"email", "email_verified"} <= token.keys() else profile


def _require_provider() -> None:
    if settings.SIGN_ON is None:
        raise Http404


def _failed(request: HttpRequest, fault: Exception) -> HttpResponse:
    cause, code = f"{fault!r}, from {fault.__cause__!r}", request.GET.get("code")
    # A provider may quote the code in words of its own, where no pattern would find it.
    logger.error("Single sign-on failed: %s", cause.replace(code, REDACTED) if code else cause)
    message = "The single sign-on provider could not be reached, or its answer was not valid. The log has the cause."
    return _refusal_page(request, HTTPStatus.BAD_GATEWAY, message)


def _refusal_page(request: HttpRequest, status: HTTPStatus, message: str) -> HttpResponse:
    if request.user.is_authenticated:
        return error_page(status, message, request)
    return sign_in_again(request, status, message)
