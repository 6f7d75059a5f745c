"""The pages of teams, which everyone reads and admins edit."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from planner.accounts.access import access_team, readable_teams, readable_users, require_admin
from planner.accounts.models import Period, Team, User
from planner.accounts.teams import TeamFields, create_team, update_team
from planner.catalog.files.writing import plain
from planner.core.editing import delete_unless_used, version_of
from web.account.editing import VersionedForm, form_page, refusals_in, require_unchanged
from web.pages import page, posted

_TYPED = [name for name in TeamFields.model_fields if name != "former_names"]


class TeamForm(VersionedForm):
    name = forms.CharField()
    slug = forms.CharField(help_text="Its name in addresses and the API, such as pretraining.")
    account = forms.CharField(
        label="Scheduler account", required=False, help_text="As in Slurm's usage exports. Blank means the slug."
    )
    cost_centre = forms.CharField(required=False, help_text="Finance's code for the team, which the chargeback shows.")
    budget_gpu_hours = forms.CharField(
        label="Budget, GPU-hours", required=False, help_text="Such as 250k or 1.5M. Blank means no budget."
    )
    budget_usd = forms.CharField(
        label="Budget, dollars",
        required=False,
        help_text="Such as $5M. Bookings draw on both budgets, and so does unbooked use.",
    )
    budget_period = forms.ChoiceField(
        label="For each", choices=Period.choices, initial=Period.QUARTER, help_text="Of the calendar, in UTC."
    )
    weight = forms.CharField(
        required=False, initial=1, help_text="In a crowded pool, twice the weight is due twice the GPU-hours."
    )
    forget = forms.MultipleChoiceField(
        label="Former names to remove",
        help_text="Usage under a former name stays the team's. Remove one, and those hours are no longer its own.",
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "people"}),
    )
    members = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple({"class": "people"}))

    def __init__(self, request: HttpRequest, user: User, team: Team | None = None) -> None:
        super().__init__(posted(request), initial=_initial(team) if team else {})
        people = readable_users(user).values_list("username", "is_active")
        choices = [(name, name if is_active else f"{name} (deactivated)") for name, is_active in people]
        self.fields["members"].choices = choices  # type: ignore[attr-defined]
        self.former_names = _former_names(team) if team else []
        self.fields["forget"].choices = [(name, name) for name in self.former_names]  # type: ignore[attr-defined]
        if not self.former_names:
            del self.fields["forget"]

    def document(self) -> TeamFields:
        kept = [name for name in self.former_names if name not in self.cleaned_data["forget"]]
        return TeamFields.parse({name: self.cleaned_data[name] or None for name in _TYPED} | {"former_names": kept})


def _former_names(team: Team) -> list[str]:
    return sorted({former.name for former in team.former_names.all()})


def _initial(team: Team) -> dict[str, Any]:
    values = {name: plain(getattr(team, name)) for name in _TYPED}
    values |= {name: f"{values[name]:,}" for name in ("budget_gpu_hours", "budget_usd") if values[name] is not None}
    return values | {"members": [member.username for member in team.members.all()], "version": version_of(team)}


@page
def team_list(request: HttpRequest, user: User) -> HttpResponse:
    return render(request, "web/account/teams.html", {"teams": readable_teams()})


@page
def new_team(request: HttpRequest, user: User) -> HttpResponse:
    require_admin(user)
    form = TeamForm(request, user)
    if form.is_valid():
        with refusals_in(form):
            messages.success(request, f"{create_team(user=user, fields=form.document()).name} is added.")
            return redirect("teams")
    return form_page(request, "web/account/team.html", form)


@page
def edit_team(request: HttpRequest, user: User, key: str) -> HttpResponse:
    require_admin(user)
    team = access_team(user, key)
    form = TeamForm(request, user, team)
    if form.is_valid():
        with refusals_in(form), transaction.atomic():
            locked = access_team(user, key, to_change=True)
            require_unchanged(request, locked)
            messages.success(request, f"{update_team(team=locked, fields=form.document()).name} is saved.")
            return redirect("teams")
    return form_page(request, "web/account/team.html", form, team=team)


@page
@require_POST
@transaction.atomic
def delete_team(request: HttpRequest, user: User, key: str) -> HttpResponse:
    team = access_team(user, key, to_change=True)
    require_unchanged(request, team)
    delete_unless_used(row=team)
    messages.success(request, f"{team.name} is deleted.")
    return redirect("teams")
