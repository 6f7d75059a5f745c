"""When can I have it, for a project: its stages on the pools' calendars, ready to file together."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from costmodel.core.errors import SpecError
from planner.accounts.access import can_write, require_writer, teams_to_act_for
from planner.accounts.models import User
from planner.capacity.options import OptionsQuery
from planner.capacity.projects.filing import ProjectFiling, digest, prepare_project
from planner.capacity.projects.options import placement_for, project_options
from planner.capacity.workload.kinds import has_whole_run
from planner.core.editing import until_current
from planner.core.errors import Conflict
from planner.scenarios.access import access_plan
from planner.scenarios.models import Plan
from web.capacity import fields
from web.capacity.request_form import usual_team
from web.capacity.stage_bars import DateScale
from web.pages import posted


class ProjectWishesForm(fields.Form):
    whole_run = fields.whole_run()
    start = fields.moment("Not before")
    end = fields.moment("Finished by")


class ProjectFilingForm(fields.Form):
    team = forms.ChoiceField()
    priority = fields.priority()
    shown = forms.CharField(required=False)
    save = forms.ChoiceField(choices=[("submit", "submit"), ("draft", "draft")])


def project_options_page(request: HttpRequest, user: User, plan: Plan) -> HttpResponse:
    teams, wishes = fields.by_slug(teams_to_act_for(user)), ProjectWishesForm(request.GET)
    form = ProjectFilingForm(posted(request), initial={"team": usual_team(user, plan.scenario.team)})
    form.offer("team", teams)
    if form.is_bound:
        require_writer(user)
    if form.is_valid() and wishes.is_valid():
        try:
            return _file(request, user, plan, form, wishes)
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal)
    context = {"plan": plan, "form": form, "wishes": wishes, "can_file": can_write(user) and bool(teams)}
    context |= _placed(plan, wishes)
    status = max(form.http_status, wishes.http_status)
    return render(request, "web/capacity/project_options.html", context, status=status)


def _file(request: HttpRequest, user: User, plan: Plan, form: fields.Form, wishes: fields.Form) -> HttpResponse:
    is_submitted, shown = form.cleaned_data["save"] == "submit", form.cleaned_data["shown"]
    given = form.given("team", "priority") | wishes.given("start", "whole_run") | {"submit": is_submitted}
    filing = ProjectFiling.parse(given)
    filed = until_current(
        lambda: prepare_project(user=user, plan=access_plan(user, plan.pk), fields=filing, shown=shown)()
    )
    messages.success(request, f"The project is {'with the reviewers' if is_submitted else 'saved, not submitted'}.")
    return redirect("project", filed[0].stage and filed[0].stage.project_id)


def _placed(plan: Plan, wishes: ProjectWishesForm) -> dict[str, Any]:
    if not wishes.is_valid():
        return {}
    try:
        placement = placement_for(plan, OptionsQuery.parse(wishes.given(*wishes.fields)))
    except SpecError as refusal:
        wishes.refuse(refusal)
        return {}
    found, scale = project_options(placement), DateScale.around([each.terms for each in placement.stages])
    return {
        "found": found,
        "scale": scale,
        "shown": digest(placement),
        "max_gpus": placement.max_gpus,
        "rows": [(each, scale.bar(each.terms)) for each in placement.stages],
        "overruns": any(
            has_whole_run(each.stage.kind, each.stage.spec) and not each.whole_run for each in placement.stages
        ),
        "filed_before": plan.projects.all()[:5],
    }
