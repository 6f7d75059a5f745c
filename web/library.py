"""The list of scenarios, and keeping it in order: rerun, clone, tag and archive."""

import re
from collections.abc import Iterable

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS, OTHER_NAMES
from planner.accounts.access import can_write, readable_teams
from planner.accounts.models import User
from planner.presentation.kinds import words_for
from planner.presentation.labels import in_words
from planner.scenarios.access import access_plan, access_scenario, changeable, newest_plan, readable_scenarios
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.reruns import rerun_out_of_date
from planner.scenarios.search import matching, tagged, tags_in_use
from planner.scenarios.services import CopyFields, archive_scenario, prepare_clone, tag_scenario
from planner.scenarios.staleness import out_of_date
from web.downloads import download
from web.ids import chosen_ids
from web.library_download import spreadsheet_rows
from web.pages import page
from web.plan_overview import scenario_overview
from web.reruns import report_reruns, stale_notice

PAGE_SIZE = 50
MAX_TICKED = 100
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
    """The filters, the ticks and the page are one form, so changing any of them keeps the others."""
    ticked = chosen_ids(request.GET, "scenarios")[:MAX_TICKED]
    if target := _with_ticked(request.GET.get("then")):
        return redirect(f"{target}?scenarios={','.join(map(str, ticked))}" if ticked else target)
    filters = Filters(request.GET)
    found = filters.scenarios(user)
    if file := download(request, "scenarios", lambda: spreadsheet_rows(found)):
        return file
    shown = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    elsewhere = Scenario.objects.filter(pk__in=set(ticked) - {scenario.pk for scenario in shown})
    stale = out_of_date(_plan_ids(shown))
    context = {
        "filters": filters,
        "page": shown,
        "rows": [(scenario, scenario_overview(scenario)) for scenario in shown],
        "ticked": ticked,
        "ticked_elsewhere": elsewhere.values_list("id", "name"),
        "stale_plans": stale,
        "stale": stale_notice(stale, _plan_ids(changeable(user, shown))),
        "any_saved": Scenario.objects.exists(),
        "can_write": can_write(user),
    }
    return render(request, "web/library/list.html", context)


def _plan_ids(scenarios: Iterable[Scenario]) -> list[int]:
    return [scenario.plan_id for scenario in scenarios if scenario.plan_id]


def _with_ticked(button: str | None) -> str | None:
    """The page to which a button beneath the list takes the ticked scenarios."""
    return {"compare": reverse("compare"), "project": reverse("new-scenario", args=["project"])}.get(button or "")


@require_POST
@page
def rerun(request: HttpRequest, user: User) -> HttpResponse:
    """The query is the list's own, to go back to."""
    report_reruns(request, rerun_out_of_date(user=user, plan_ids=chosen_ids(request.POST, "plans")[:PAGE_SIZE]))
    return redirect(reverse("scenarios", query=request.GET))


@require_POST
@page
def clone(request: HttpRequest, user: User, scenario_id: int) -> HttpResponse:
    return _clone(request, user, newest_plan(user, scenario_id))


@require_POST
@page
def clone_plan(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    return _clone(request, user, access_plan(user, plan_id))


def _clone(request: HttpRequest, user: User, plan: Plan) -> HttpResponse:
    try:
        copy = prepare_clone(user=user, scenario=plan.scenario, fields=CopyFields(), plan=plan)()
    except SpecError as refusal:
        messages.error(request, f"This cannot be cloned, since its spec no longer works. {in_words(str(refusal))}")
        return redirect("plan", plan.pk)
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
    path("scenarios/rerun/", rerun, name="rerun-scenarios"),
    path("scenarios/<int:scenario_id>/clone/", clone, name="clone-scenario"),
    path("plans/<int:plan_id>/clone/", clone_plan, name="clone-plan"),
    path("scenarios/<int:scenario_id>/archive/", archive, name="archive-scenario"),
    path("scenarios/<int:scenario_id>/tags/", tag, name="tag-scenario"),
]
