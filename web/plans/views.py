"""A plan's page, and what can be done from it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from costmodel.core.errors import SpecError
from costmodel.kinds.base import StageJob
from planner.accounts.access import can_write
from planner.accounts.models import User
from planner.core.editing import until_current
from planner.core.errors import Conflict
from planner.jobs.models import Status
from planner.jobs.queue import cancel
from planner.presentation.labels import in_words
from planner.scenarios.access import access_plan, access_scenario, can_change, listed_plans, require_editor
from planner.scenarios.models import Plan
from planner.scenarios.names import title_of
from planner.scenarios.services import prepare_rerun
from planner.scenarios.stages import stage_of
from planner.scenarios.staleness import changes_since
from web.pages import page
from web.plan_overview import plan_overview
from web.plans.display import neighbour_charts, plan_display
from web.spec_forms.drafts import as_yaml

LISTED_PLANS = 20


@page
def newest_plan(request: HttpRequest, user: User, scenario_id: int) -> HttpResponse:
    return redirect("plan", access_scenario(user, scenario_id).plan_id)


@page
def plan_detail(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    """The query may name a stage, to show its own plan."""
    plan = access_plan(user, plan_id)
    if stage := _stage(request, plan):
        of_stage = {
            "plan": plan,
            "title": title_of(plan),
            "stage": stage,
            "display": plan_display(plan, stage),
            "spec_yaml": as_yaml(stage.spec),
        }
        return render(request, "web/plans/stage.html", of_stage)
    plans, is_done = listed_plans().filter(scenario=plan.scenario), plan.job.status == Status.DONE
    listed = list(plans[:LISTED_PLANS])
    context = {
        "plan": plan,
        "title": title_of(plan),
        "scenario": plan.scenario,
        "is_newest": plan.scenario.plan_id == plan.pk,
        "display": plan_display(plan) if is_done else None,
        "changes": changes_since(plan) if is_done else [],
        "history": [(each, plan_overview(each)) for each in listed],
        "listed_plans": listed,
        "plan_count": plans.count(),
        "spec_yaml": as_yaml(plan.spec),
        "can_write": can_write(user),
        "can_change": can_change(user, plan.scenario),
    }
    return render(request, "web/plans/plan.html", context)


@page
def plan_progress(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    plan = access_plan(user, plan_id)
    if plan.job.is_finished:
        return HttpResponseClientRefresh()
    return render(request, "web/plans/progress.html", {"plan": plan})


@page
def plan_neighbours(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    plan = access_plan(user, plan_id)
    return render(request, "web/plans/charts.html", {"charts": neighbour_charts(plan, _stage(request, plan))})


def _stage(request: HttpRequest, plan: Plan) -> StageJob | None:
    return stage_of(plan, request.GET["stage"]) if "stage" in request.GET else None


@require_POST
@page
def cancel_plan(request: HttpRequest, user: User, plan_id: int) -> HttpResponse:
    plan = access_plan(user, plan_id, to_change=True)
    try:
        cancel(job=plan.job)
    except Conflict as too_late:
        messages.warning(request, str(too_late))
    return redirect("plan", plan.pk)


@require_POST
@page
def rerun_scenario(request: HttpRequest, user: User, scenario_id: int) -> HttpResponse:
    require_editor(user, access_scenario(user, scenario_id))
    try:
        scenario = until_current(lambda: prepare_rerun(scenario=access_scenario(user, scenario_id))())
    except SpecError as refusal:
        messages.error(request, f"This scenario needs an edit before it can run again. {in_words(str(refusal))}")
        return redirect("edit-scenario", scenario_id)
    return redirect("plan", scenario.plan_id)
