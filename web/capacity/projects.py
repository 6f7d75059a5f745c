"""A filed project's page: its stages on a timeline, and the actions that are taken on all of them at once."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from costmodel.core.errors import SpecError
from planner.accounts.access import can_write, require_writer, teams_to_act_for
from planner.accounts.models import User
from planner.capacity.access import access_project, project_requests
from planner.capacity.decisions import Grant, Reason
from planner.capacity.life_cycle import ACTIONS
from planner.capacity.models import UNDECIDED, Project
from planner.capacity.projects.decisions import (
    JOINT_ACTIONS,
    act_on_project,
    earliest_fit,
    joint_actions,
    project_version,
)
from planner.capacity.projects.totals import filed_totals
from planner.capacity.stage_order import FiledStage, filed_stages
from planner.capacity.standing import finding
from planner.core.errors import Conflict
from web.capacity.actions import DecisionForm
from web.capacity.stage_bars import DateScale
from web.ids import as_id
from web.pages import page, posted

APPROVE_LATER = "approve_later"


class ProjectActionForm(DecisionForm):
    action = forms.ChoiceField(choices=[(name, name) for name in (*JOINT_ACTIONS, APPROVE_LATER)])

    def starts(self) -> dict[int, datetime]:
        """The later starts that the page offered, by the request's id."""
        offered = {name.removeprefix("start-"): value for name, value in self.data.items() if name.startswith("start-")}
        grants = {as_id(key, "start"): Grant.parse({"start": value}) for key, value in offered.items()}
        return {request_id: grant.start for request_id, grant in grants.items() if grant.start}


@page
def project_detail(request: HttpRequest, user: User, project_id: str) -> HttpResponse:
    project, form = access_project(user, int(project_id)), ProjectActionForm(posted(request))
    if form.is_bound:
        require_writer(user)
    if form.is_valid():
        try:
            return _act(request, user, project, form)
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal)
    context = {"project": project, "form": form, **_standing(user, project)}
    return render(request, "web/capacity/project.html", context, status=form.http_status)


def _act(request: HttpRequest, user: User, project: Project, form: ProjectActionForm) -> HttpResponse:
    action, starts = form.cleaned_data["action"], {}
    if action == APPROVE_LATER:
        action, starts = "approve", form.starts()
    version, reason = form.cleaned_data["version"], Reason.parse(form.given("reason")).reason
    done = act_on_project(
        user=user, project_id=project.pk, version=version, action=action, reason=reason, starts=starts
    )
    counted = "1 request is" if len(done) == 1 else f"{len(done)} requests are"
    messages.success(request, f"{counted} {ACTIONS[action].done}.")
    return redirect("requests") if action == "delete" else redirect("project", project.pk)


def _standing(user: User, project: Project) -> dict[str, Any]:
    # The version is read first, so that it is never newer than what is shown.
    requests = list(project_requests(project))
    stages = list(filed_stages([project.pk]).values())
    fits, totals = earliest_fit(stages), filed_totals(stages)
    later = {
        stage: fit for stage in stages if stage.request and (fit := fits.get(stage.request)) and fit != stage.terms
    }
    scale = DateScale.around([*(stage.terms for stage in stages if stage.terms), *later.values()])
    flagged: dict[str, list[str]] = {}
    for stage in stages:
        if stage.fault:
            flagged.setdefault(stage.fault, []).append(stage.stage.name)
    own_teams = set(teams_to_act_for(user)) if can_write(user) else set()

    def row(stage: FiledStage) -> dict[str, Any]:
        return {
            "stage": stage,
            "asked": stage.request,
            "bar": stage.terms and scale.bar(stage.terms),
            "later": later.get(stage),
            "later_bar": stage in later and scale.bar(later[stage]),
            "cost_usd": totals.by_stage_usd.get(stage),
            "amendments": [each for each in stage.requests if each.amends and each.status in UNDECIDED],
            "can_refile": stage.stopped and (stage.request or requests[0]).team in own_teams,
        }

    return {
        "rows": [row(stage) for stage in stages],
        "scale": scale,
        "totals": totals,
        "teams": sorted({each.team.name for each in requests}),
        "flagged": list(flagged.items()),
        "all_match": all(each.request and finding(each.request).verdict == "matches" for each in stages),
        "in_review": len(fits),
        "never_fit": [asked for asked, fit in fits.items() if fit is None],
        "later_end": max((fit.end for fit in fits.values() if fit and fit.end), default=None),
        "is_later": bool(later),
        "actions": joint_actions(user, requests),
        "version": project_version(requests),
    }
