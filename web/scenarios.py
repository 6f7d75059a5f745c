"""Listing and creating scenarios, and reading their plans."""

from http import HTTPStatus

import yaml
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from costmodel.errors import SpecError
from planner.accounts.access import can_write, require_writer
from planner.accounts.models import User
from planner.presentation import summarise
from planner.scenarios.access import access_plan, access_scenario, readable_scenarios
from planner.scenarios.services import create_scenario
from web.forms import FORMS, ScenarioForm, YamlForm
from web.glance import glance
from web.pages import page

PAGE_SIZE = 50
REFRESH_S = 1


@page
def scenario_list(request: HttpRequest, user: User) -> HttpResponse:
    shown = Paginator(readable_scenarios(), PAGE_SIZE).get_page(request.GET.get("page"))
    rows = [(scenario, glance(scenario)) for scenario in shown]
    return render(request, "web/scenarios.html", {"page": shown, "rows": rows, "can_write": can_write(user)})


@page
def new_scenario(request: HttpRequest, user: User, tab: str) -> HttpResponse:
    require_writer(user)
    return _create(request, user, FORMS[tab], {})


@page
def copy_plan(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    require_writer(user)
    plan = access_plan(user, plan_id)
    return _create(request, user, YamlForm, {"name": f"{plan.scenario.name} (copy)", "text": _as_yaml(plan.spec)})


@page
def newest_plan(request: HttpRequest, user: User, scenario_id: int) -> HttpResponse:
    return redirect("plan", access_scenario(user, scenario_id).plan_id)


@page
def plan_detail(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    plan = access_plan(user, plan_id)
    context = {
        "plan": plan,
        "summary": plan.result and summarise(plan.result),
        "spec_yaml": _as_yaml(plan.spec),
        "can_write": can_write(user),
    }
    response = render(request, "web/plan.html", context)
    if not plan.job.is_finished:
        response["Refresh"] = REFRESH_S
    return response


def _create(request: HttpRequest, user: User, form_class: type[ScenarioForm], initial: dict[str, str]) -> HttpResponse:
    form = form_class(user, request.POST if request.method == "POST" else None, initial)
    if form.is_valid():
        try:
            return redirect("plan", create_scenario(user=user, fields=form.scenario_fields()).plan_id)
        except SpecError as refusal:
            form.show(refusal)
    context = {"form": form, "tabs": {tab: each.title for tab, each in FORMS.items()}}
    return render(request, "web/new.html", context, status=HTTPStatus.BAD_REQUEST if form.errors else HTTPStatus.OK)


def _as_yaml(spec: object) -> str:
    return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)
