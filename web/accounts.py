"""Signing in, and choosing a password."""

from http import HTTPStatus

from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET

from planner.accounts.credentials import redeem_sign_in_secret
from planner.accounts.models import User
from web.errors import error_page
from web.pages import page


@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = redeem_sign_in_secret(secret=secret)
    if user is not None:
        login(request, user)
    elif not request.user.is_authenticated:
        message = "This link has been used or has expired. Make another with: ridgeline user link USER"
        return error_page(HTTPStatus.FORBIDDEN, message)
    return redirect("scenarios")


@page
def password(request: HttpRequest, user: User) -> HttpResponse:
    form_class = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = form_class(user, request.POST if request.method == "POST" else None)
    form.fields["new_password1"].help_text = "At least 12 characters."
    form.fields["new_password2"].help_text = ""
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        return redirect(f"{request.path}?saved")
    return render(request, "web/password.html", {"form": form, "saved": "saved" in request.GET and not form.is_bound})
