"""The editor's pages. Each tab is one form."""

from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from costmodel.core.errors import SpecError, quoted
from costmodel.kinds.base import StageJob
from planner.accounts.access import can_write
from planner.accounts.models import User
from planner.core.editing import until_current, version_of
from planner.core.errors import NotFound
from planner.presentation.kinds import summarise
from planner.scenarios.access import access_plan, access_scenario, require_editor
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.names import has_made_up_name, with_suffix
from planner.scenarios.plans import estimate
from planner.scenarios.services import create_scenario, inherited_team, prepare_update
from planner.scenarios.stages import stage_of
from web.editor.tabs import FORMS, KIND_FORMS, switched, tab_for, tabs_of
from web.pages import page
from web.spec_forms.drafts import Draft, collapse_shorthand, expand_shorthand
from web.spec_forms.job import NotFetched
from web.spec_forms.scenario import ScenarioForm


@page
def start_scenario(request: HttpRequest, user: User) -> HttpResponse:
    """Asks what the person wants to plan. A model or hardware in the query goes on to the form that they choose."""
    return render(
        request,
        "web/editor/start.html",
        {"forms": [(form.tab, form.title, form.question) for form in KIND_FORMS.values()]},
    )


@page
def new_scenario(request: HttpRequest, user: User, tab: str) -> HttpResponse:
    """The editor for a new scenario. The query may name what to start from."""
    if request.method == "POST":
        return _handle_post(request, user, tab, None)
    try:
        spec = (KIND_FORMS.get(tab) or next(iter(KIND_FORMS.values()))).starting_spec(user, request.GET)
    except SpecError as refusal:
        messages.error(request, refusal.errors[0]["message"])
        return redirect("scenarios")
    return _editor(request, user, _unbound_form(user, tab, spec), None)


@page
def copy_plan(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    """The editor on a copy of a plan's spec.

    The query may name a stage to copy alone, and one of the remedies to apply, counted from 1.
    """
    plan = access_plan(user, plan_id)
    stage = stage_of(plan, request.GET["stage"]) if "stage" in request.GET else None
    spec = _with_remedy(plan, stage or plan, request.GET["remedy"]) if "remedy" in request.GET else (stage or plan).spec
    name, team = stage.name if stage else _own_name(plan.scenario), inherited_team(user, plan.scenario.team)
    about = {"name": name and with_suffix(name, " (copy)"), "team": team}
    return _editor(request, user, _unbound_form(user, tab_for(spec), spec, **about), None)


def _own_name(scenario: Scenario) -> str:
    """A made-up name is left out of the form, where it would stop being true as the fields change."""
    return "" if has_made_up_name(scenario) else scenario.name


def _with_remedy(plan: Plan, job: Plan | StageJob, number: str) -> Draft:
    remedies = summarise(job.result).remedies if job.result else []
    remedy = {str(place): each for place, each in enumerate(remedies, 1)}.get(number)
    if remedy is None:
        raise NotFound(f"Plan {plan.pk} has no remedy {quoted(number)}.")
    return collapse_shorthand(expand_shorthand({**expand_shorthand(job.spec), **remedy.spec}))


@page
def edit_scenario(request: HttpRequest, user: User, scenario_id: int, tab: str | None = None) -> HttpResponse:
    scenario = access_scenario(user, scenario_id)
    require_editor(user, scenario)
    if request.method == "POST" and tab:
        return _handle_post(request, user, tab, scenario)
    about = {"name": _own_name(scenario), "team": scenario.team and scenario.team.slug, "version": version_of(scenario)}
    tab = "yaml" if tab == "yaml" else tab_for(scenario.spec)
    return _editor(request, user, _unbound_form(user, tab, scenario.spec, **about), scenario)


@require_POST
@page
def live_estimate(request: HttpRequest, user: User, tab: str) -> HttpResponse:
    """Renders the estimate and every field's errors. Half-typed input is usual here, so the status is still 200."""
    form = FORMS[tab](user, request.POST)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        try:
            spec = form.spec(may_fetch=False)
            context["summary"] = summarise(estimate(spec=spec), spec)
        except SpecError as refusal:
            form.show_spec_errors(refusal)
        except NotFetched as model:
            context["not_fetched"] = model
    return render(request, "web/editor/estimate.html", context)


def _handle_post(request: HttpRequest, user: User, tab: str, scenario: Scenario | None) -> HttpResponse:
    left = FORMS.get(request.POST.get("leaving", ""))
    form = (left or FORMS[tab])(user, request.POST)
    if not form.is_valid():
        return _editor(request, user, form, scenario)
    if left:
        return _editor(request, user, _switch_tab(user, form, tab), scenario)
    try:
        initial = form.rearranged()
    except SpecError as refusal:
        form.show_spec_errors(refusal)
        return _editor(request, user, form, scenario)
    if initial is not None:
        return _editor(request, user, FORMS[tab](user, initial=initial | _about(form)), scenario)
    try:
        return _save(request, user, form, scenario)
    except SpecError as refusal:
        form.show_scenario_errors(refusal)
        return _editor(request, user, form, scenario)


def _save(request: HttpRequest, user: User, form: ScenarioForm, scenario: Scenario | None) -> HttpResponse:
    fields = form.scenario_fields(scenario)
    if scenario is None:
        return redirect("plan", create_scenario(user=user, fields=fields).plan_id)

    def attempt() -> Scenario:
        current = access_scenario(user, scenario.pk)
        require_editor(user, current)
        if form.cleaned_data["version"] != version_of(current):
            form.data = {**request.POST.dict(), "version": version_of(current)}
            raise SpecError.at("", "This scenario was changed after you opened it. Save again to replace that change.")
        return prepare_update(user=user, scenario=current, fields=fields)()

    saved = until_current(attempt)
    messages.success(request, "Saved.")
    return redirect("plan", saved.plan_id)


def _switch_tab(user: User, form: ScenarioForm, tab: str) -> ScenarioForm:
    """Another tab's form, with nothing typed lost. If the spec cannot move, the current form with the errors."""
    try:
        target, initial = switched(form, FORMS[tab])
    except SpecError as refusal:
        form.show_spec_errors(refusal)
        return form
    return target(user, initial=_about(form) | initial)


def _about(form: ScenarioForm) -> dict[str, Any]:
    """The fields that every tab has."""
    return {name: form.cleaned_data[name] for name in ScenarioForm.base_fields}


def _unbound_form(user: User, tab: str, spec: object, **about: object) -> ScenarioForm:
    return FORMS[tab](user, initial=FORMS[tab].initial_from_spec(spec) | about)


def _editor(request: HttpRequest, user: User, form: ScenarioForm, scenario: Scenario | None) -> HttpResponse:
    tab = form.tab
    if scenario is None:
        urls = {name: reverse("new-scenario", args=[name]) for name in FORMS}
    else:
        offered = (name for name in FORMS if name in (*tabs_of(scenario.kind), tab, "yaml"))
        urls = {name: reverse("edit-scenario", args=[scenario.pk, name]) for name in offered}
    context = {
        "form": form,
        "scenario": scenario,
        "tab": tab,
        "action": urls[tab],
        "tabs": [(name, FORMS[name].title, url) for name, url in urls.items()],
        "can_write": can_write(user),
    }
    status = HTTPStatus.BAD_REQUEST if form.errors else HTTPStatus.OK
    return render(request, "web/editor/editor.html", context, status=status)
