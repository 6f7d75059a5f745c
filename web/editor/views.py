"""The editor's pages. Each tab is one form, and moving to another takes the unsaved spec along."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from costmodel.core.errors import SpecError, quoted
from costmodel.kinds import KINDS
from planner.accounts.access import can_write
from planner.accounts.models import User
from planner.core.editing import until_current, version_of
from planner.core.errors import NotFound
from planner.presentation.kinds import summarise
from planner.scenarios.access import access_plan, access_scenario, require_editor
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.plans import estimate
from planner.scenarios.services import create_scenario, inherited_team, prepare_update, with_suffix
from web.kinds import page_for
from web.pages import page
from web.spec_forms.drafts import Draft, collapse_shorthand, expand_shorthand, kind_of
from web.spec_forms.job import JobForm, NotFetched
from web.spec_forms.scenario import ScenarioForm, YamlForm

JOB_FORMS: dict[str, type[JobForm]] = {form.title.lower(): form for kind in KINDS if (form := page_for(kind).form)}
"""The job forms by the name of their tab, which is in the page's address."""
FORMS: dict[str, type[ScenarioForm]] = {**JOB_FORMS, "yaml": YamlForm}
SHARED_KEYS = ("model", "hardware")
"""What the specs of all these forms have in common."""


@page
def new_scenario(request: HttpRequest, user: User, tab: str) -> HttpResponse:
    """The editor for a new scenario. The query may name a model and hardware to start from."""
    if request.method == "POST":
        return _handle_post(request, user, tab, None)
    chosen = {key: request.GET[key] for key in SHARED_KEYS if request.GET.get(key)}
    spec = (JOB_FORMS.get(tab) or next(iter(JOB_FORMS.values()))).starter | chosen
    return _editor(request, user, _unbound_form(user, tab, spec), None)


@page
def copy_plan(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    """The editor on a copy of a plan's spec. The query may name one of its remedies to apply, counted from 1."""
    plan = access_plan(user, plan_id)
    spec = _with_remedy(plan, request.GET["remedy"]) if "remedy" in request.GET else plan.spec
    name, team = with_suffix(plan.scenario.name, " (copy)"), inherited_team(user, plan.scenario.team)
    return _editor(request, user, _unbound_form(user, _tab_for(plan.kind), spec, name=name, team=team), None)


def _with_remedy(plan: Plan, number: str) -> Draft:
    remedies = summarise(plan.result).remedies if plan.result else []
    remedy = {str(place): each for place, each in enumerate(remedies, 1)}.get(number)
    if remedy is None:
        raise NotFound(f"Plan {plan.pk} has no remedy {quoted(number)}.")
    return collapse_shorthand(expand_shorthand({**expand_shorthand(plan.spec), **remedy.spec}))


@page
def edit_scenario(request: HttpRequest, user: User, scenario_id: int, tab: str | None = None) -> HttpResponse:
    scenario = access_scenario(user, scenario_id)
    require_editor(user, scenario)
    if request.method == "POST" and tab:
        return _handle_post(request, user, tab, scenario)
    about = {"name": scenario.name, "team": scenario.team and scenario.team.slug, "version": version_of(scenario)}
    tab = "yaml" if tab == "yaml" else _tab_for(scenario.kind)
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
        return _save(request, user, form, scenario)
    except SpecError as refusal:
        form.show_scenario_errors(refusal)
        return _editor(request, user, form, scenario)


def _save(request: HttpRequest, user: User, form: ScenarioForm, scenario: Scenario | None) -> HttpResponse:
    fields = form.scenario_fields()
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
    """Another tab's form with the unsaved spec. If the spec cannot move, the current form with the errors."""
    about = {name: form.cleaned_data[name] for name in ScenarioForm.base_fields}
    try:
        spec = form.spec()
        if form.cleaned_data.get("source") == "hub":
            about["name"] = about["name"] or form.default_name(spec)
        return _unbound_form(user, tab, _as_kind(spec, JOB_FORMS[tab]) if tab in JOB_FORMS else spec, **about)
    except SpecError as refusal:
        form.show_spec_errors(refusal)
        return form


def _as_kind(spec: Any, form: type[JobForm]) -> Mapping[str, Any]:
    if _tab_for(kind_of(spec)) not in JOB_FORMS:
        shown = " and ".join(each.kind for each in JOB_FORMS.values())
        raise SpecError.at("kind", f"The forms show only {shown}. Carry on in YAML, or change this.")
    if kind_of(spec) == form.kind:
        return dict(spec)
    return form.starter | {
        key: value for key, value in collapse_shorthand(expand_shorthand(spec)).items() if key in SHARED_KEYS
    }


def _unbound_form(user: User, tab: str, spec: object, **about: object) -> ScenarioForm:
    return FORMS[tab](user, initial=FORMS[tab].initial_from_spec(spec) | about)


def _editor(request: HttpRequest, user: User, form: ScenarioForm, scenario: Scenario | None) -> HttpResponse:
    tab = next(name for name, form_class in FORMS.items() if isinstance(form, form_class))
    if scenario is None:
        urls = {name: reverse("new-scenario", args=[name]) for name in FORMS}
    else:
        offered = (name for name in FORMS if name in (_tab_for(scenario.kind), "yaml", tab))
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


def _tab_for(kind: str) -> str:
    return next((tab for tab, form in JOB_FORMS.items() if form.kind == kind), "yaml")
