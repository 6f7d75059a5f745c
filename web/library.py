"""The list of scenarios, and keeping it in order: clone, tag and archive."""

import re

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS, OTHER_NAMES
from planner.accounts.access import can_write, readable_teams
from planner.accounts.models import User
from planner.presentation.kinds import words_for
from planner.scenarios.access import access_scenario, readable_scenarios
from planner.scenarios.models import Scenario
from planner.scenarios.search import matching, tagged, tags_in_use
from planner.scenarios.services import CopyFields, archive_scenario, prepare_clone, tag_scenario
from web.pages import page
from web.plan_overview import scenario_overview

PAGE_SIZE = 50
MINE = "@me"  # No team's slug has an @.


class Filters(forms.Form):
    search = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.SearchInput(
            {"placeholder": "Name, model, hardware or owner", "aria-label": "Search", "class": "grows"}
        ),
    )
    owner = forms.ChoiceField(required=False, widget=forms.Select({"aria-label": "Owner"}))
    kind = forms.ChoiceField(required=False, widget=forms.Select({"aria-label": "Kind"}))
    tag = forms.ChoiceField(required=False, widget=forms.Select({"aria-label": "Tag"}))
    archived = forms.BooleanField(required=False)

    def __init__(self, query: QueryDict) -> None:
        asked = query.dict()
        super().__init__(asked | {"kind": OTHER_NAMES.get(kind := str(asked.get("kind", "")), kind)})
        choices = {
            "owner": [("", "Everyone’s"), (MINE, "Mine"), *readable_teams().values_list("slug", "name")],
            "kind": [("", "Any kind"), *((kind, words_for(kind).label) for kind in KINDS)],
            "tag": [("", "Any tag"), *((tag, tag) for tag in tags_in_use())],
        }
        for name, options in choices.items():
            self.fields[name].choices = options  # type: ignore[attr-defined]

    def scenarios(self, user: User) -> QuerySet[Scenario]:
        """The scenarios that match. A link to a tag or a team that has gone finds nothing, rather than everything."""
        if not self.is_valid():
            return Scenario.objects.none()
        asked = self.cleaned_data
        found = matching(readable_scenarios().filter(archived=asked["archived"]), asked["search"])
        if asked["owner"]:
            found = found.filter(author=user) if asked["owner"] == MINE else found.filter(team__slug=asked["owner"])
        if asked["kind"]:
            found = found.filter(kind=asked["kind"])
        return tagged(found, [asked["tag"]]) if asked["tag"] else found


@page
def scenario_list(request: HttpRequest, user: User) -> HttpResponse:
    filters = Filters(request.GET)
    shown = Paginator(filters.scenarios(user), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "filters": filters,
        "page": shown,
        "rows": [(scenario, scenario_overview(scenario)) for scenario in shown],
        "any_saved": Scenario.objects.exists(),
        "can_write": can_write(user),
    }
    return render(request, "web/library/list.html", context)


@require_POST
@page
def clone(request: HttpRequest, user: User, scenario_id: int) -> HttpResponse:
    try:
        copy = prepare_clone(user=user, scenario=access_scenario(user, scenario_id), fields=CopyFields())()
    except SpecError as refusal:
        messages.error(request, f"This cannot be cloned, since its spec no longer works. {refusal}")
        return redirect("scenario", scenario_id)
    messages.success(request, "This is your copy. The original is unchanged.")
    return redirect("scenario", copy.pk)


@require_POST
@page
@transaction.atomic
def archive(request: HttpRequest, user: User, scenario_id: int) -> HttpResponse:
    archived = "restore" not in request.POST
    archive_scenario(scenario=access_scenario(user, scenario_id, to_change=True), archived=archived)
    messages.success(request, "Archived. Its plans and links still work." if archived else "It is back in the list.")
    return redirect("scenario", scenario_id)


@require_POST
@page
@transaction.atomic
def tag(request: HttpRequest, user: User, scenario_id: int) -> HttpResponse:
    scenario = access_scenario(user, scenario_id, to_change=True)
    tags = [text for text in re.split("[,;]", request.POST.get("tags", "")) if text.strip()]
    try:
        tag_scenario(scenario=scenario, tags=tags)
    except SpecError as refusal:
        messages.error(request, f"The tags were not changed. {refusal.errors[0]['message']}")
    return redirect("scenario", scenario_id)


urlpatterns = [
    path("", scenario_list, name="scenarios"),
    path("scenarios/<int:scenario_id>/clone/", clone, name="clone-scenario"),
    path("scenarios/<int:scenario_id>/archive/", archive, name="archive-scenario"),
    path("scenarios/<int:scenario_id>/tags/", tag, name="tag-scenario"),
]
