"""The admins' pages of users."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from planner.accounts.access import access_user, is_admin, readable_users, require_admin
from planner.accounts.credentials import create_sign_in_secret
from planner.accounts.models import Role, User
from planner.accounts.users import create_user, set_active, update_user
from planner.core.editing import version_of
from web.account.editing import VersionedForm, form_page, public_url, refusals_in, require_unchanged
from web.pages import page, posted
from web.repeats import shown_once

PAGE_SIZE = 50
ROLES: dict[str, str] = {
    Role.VIEWER: "reads everything, and changes nothing",
    Role.MEMBER: "also plans, imports models and requests capacity",
    Role.REVIEWER: "also decides capacity requests",
    Role.ADMIN: "also manages users, teams, pools and the catalog",
}


class UserForm(VersionedForm):
    email = forms.CharField(
        required=False, widget=forms.EmailInput, help_text="For news of capacity requests, and for single sign-on."
    )
    trust_email = forms.BooleanField(
        label="This address is theirs",
        required=False,
        help_text="They typed it themselves. Single sign-on matches it only once you tick this.",
    )
    role = forms.ChoiceField(
        widget=forms.RadioSelect,
        initial=Role.MEMBER,
        choices=[(role, f"{role.capitalize()}: {rights}") for role, rights in ROLES.items()],
    )


class NewUserForm(UserForm):
    username = forms.CharField(help_text="What they sign in as. It cannot be changed.")


@page
def user_list(request: HttpRequest, user: User) -> HttpResponse:
    users, typed = readable_users(user), request.GET.get("q", "").replace("\0", "").strip()
    users = users.filter(Q(username__icontains=typed) | Q(email__icontains=typed)).order_by("-is_active", "username")
    shown = Paginator(users, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "web/account/users.html", {"page": shown, "typed": typed})


@page
def new_user(request: HttpRequest, user: User) -> HttpResponse:
    require_admin(user)
    form = NewUserForm(posted(request))
    if form.is_valid():
        with refusals_in(form, {"user": "username"}):
            asked = form.cleaned_data
            account = create_user(user=user, username=asked["username"], role=asked["role"], email=asked["email"])
            messages.success(request, f"{account} is added. Make a sign-in link to let them in.")
            return redirect("edit-user", account.pk)
    return form_page(request, "web/account/new_user.html", form)


@page
def edit_user(request: HttpRequest, user: User, user_id: int) -> HttpResponse:
    account = access_user(user, user_id)
    form = UserForm(posted(request), initial=_initial(account))
    if form.is_valid():
        with refusals_in(form), transaction.atomic():
            locked, asked = access_user(user, user_id, to_change=True), form.cleaned_data
            require_unchanged(request, locked)
            update_user(account=locked, role=asked["role"], email=asked["email"], trust_email=asked["trust_email"])
            messages.success(request, f"{account} is saved.")
            return redirect("account" if locked == user and not is_admin(locked) else "users")
    return form_page(request, "web/account/user.html", form, account=account)


@page
@require_POST
@transaction.atomic
def switch_user(request: HttpRequest, user: User, user_id: int, active: bool) -> HttpResponse:
    account = set_active(account=access_user(user, user_id, to_change=True), active=active)
    messages.success(request, f"{account} is {'active again' if active else 'deactivated'}.")
    return redirect("edit-user", user_id)


@never_cache
@page
@require_POST
def new_link(request: HttpRequest, user: User, user_id: int) -> HttpResponse:
    account = access_user(user, user_id)
    link = public_url(request, reverse("welcome", args=[create_sign_in_secret(user=account)]))
    shown = form_page(request, "web/account/user.html", UserForm(initial=_initial(account)), account=account, link=link)
    return shown_once(shown, "link", reverse("edit-user", args=[user_id]))


def _initial(account: User) -> dict[str, str]:
    return {"role": account.role, "email": account.email, "version": version_of(account)}
