"""When can I have it? The soonest and the cheapest ways to run a scenario, each ready to file."""

import json
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.urls import reverse

from costmodel.core.errors import SpecError
from costmodel.core.results import Range
from planner.accounts.access import can_write, require_writer, teams_to_act_for
from planner.accounts.models import User
from planner.capacity.access import named_pools
from planner.capacity.contingency import contingency_to_cover
from planner.capacity.filing import Filing, file_request
from planner.capacity.models import Pool
from planner.capacity.options import CapacityOption, OptionsQuery, options_for_scenario
from planner.capacity.workload.kinds import has_stages, is_run
from planner.core.moments import DAY
from planner.scenarios.access import access_plan, access_scenario
from planner.scenarios.models import Scenario
from planner.scenarios.search import recent_unarchived
from planner.scenarios.staleness import out_of_date
from web.capacity import fields
from web.capacity.filing import filed
from web.capacity.project_options import project_options_page
from web.capacity.request_form import usual_team
from web.pages import page, posted
from web.repeats import repeatable

_FILED_AS: tuple[str, ...] = ("team", "purpose", "priority")


class WishesForm(fields.Form):
    runs = fields.runs()
    whole_run = fields.whole_run()
    contingency = fields.contingency()
    start = fields.moment("Not before")
    end = fields.moment("Finished by")


class ChoiceForm(fields.Form):
    """Each option's button sends the body that files it."""

    team = forms.ChoiceField()
    purpose = fields.text("Purpose")
    priority = fields.priority()
    option = forms.JSONField()

    def clean_option(self) -> dict[str, Any]:
        if not isinstance(option := self.cleaned_data["option"], dict):
            raise forms.ValidationError("Choose one of the options.")
        return option


@page
def options(request: HttpRequest, user: User) -> HttpResponse:
    scenario_id, pools = fields.id_in_query(request, "scenario"), {pool.slug: pool for pool in named_pools([])}
    if not pools:
        return render(request, "web/capacity/not_yet.html")
    if (plan_id := fields.id_in_query(request, "plan")) is not None:
        return project_options_page(request, user, access_plan(user, plan_id))
    if scenario_id is None:
        rows = recent_unarchived().only("name", "kind", "spec", "plan")
        runs = [each for each in rows if is_run(each.kind, each.spec) or has_stages(each.kind)]
        stale = out_of_date(each.plan_id for each in runs if each.plan_id)
        return render(request, "web/capacity/choose.html", {"scenarios": runs, "stale": stale})
    scenario, teams = access_scenario(user, scenario_id), fields.by_slug(teams_to_act_for(user))
    if scenario.plan_id and has_stages(scenario.kind):
        return project_options_page(request, user, access_plan(user, scenario.plan_id))
    if "adjust" in request.POST or "search" in request.POST:
        return _with_what_was_typed(request, scenario)
    initial = {"team": usual_team(user, scenario.team), "purpose": scenario.name}
    initial |= {name: request.GET[name] for name in _FILED_AS if name in request.GET}
    form = ChoiceForm(posted(request), initial=initial)
    form.offer("team", teams)
    if form.is_bound:
        require_writer(user)
    if form.is_valid():
        body = form.cleaned_data["option"] | form.given(*_FILED_AS) | {"submit": True}
        try:
            return filed(request, file_request(user=user, fields=Filing.parse(body)))
        except SpecError as refusal:
            form.refuse(refusal)
    wishes = WishesForm(request.GET)
    context = {"scenario": scenario, "form": form, "wishes": wishes, "can_file": can_write(user) and bool(teams)}
    context |= _found(scenario, wishes, pools)
    return render(request, "web/capacity/options.html", context, status=max(form.http_status, wishes.http_status))


def _with_what_was_typed(request: HttpRequest, scenario: Scenario) -> HttpResponse:
    """Goes on to the request form for one option, or to another search. The address carries what was typed."""
    if "adjust" in request.POST:
        name, query, kept = "new-request", QueryDict(request.POST["adjust"]).dict(), _FILED_AS
    else:
        name, query, kept = "capacity-options", {"scenario": str(scenario.pk)}, (*WishesForm.base_fields, *_FILED_AS)
    query |= {field: request.POST[field] for field in kept if field in request.POST}
    return repeatable(HttpResponseRedirect(reverse(name, query=query)))


def _found(scenario: Scenario, wishes: WishesForm, pools: dict[str, Pool]) -> dict[str, Any]:
    if not wishes.is_valid():
        return {}
    try:
        query = OptionsQuery.parse(wishes.given(*wishes.fields))
        found = options_for_scenario(scenario, query)
    except SpecError as refusal:
        wishes.refuse(refusal)
        return {}
    listed = found["soonest"] + found["cheapest"]
    cover = max((contingency_to_cover(*_booked_days(each, query)) for each in listed), default=0)
    return {
        "whole_run": query.whole_run,
        "overruns": any(each["end"] - each["start"] < each["whole_run_days"] * DAY for each in listed),
        "cover_percent": round(100 * cover) if cover > wishes.cleaned_data["contingency"] else None,
        "soonest": [_shown(option, pools) for option in found["soonest"]],
        "cheapest": [_shown(option, pools) for option in found["cheapest"]],
        "unavailable": [(pools[slug], reason) for slug, reason in found["unavailable"].items()],
    }


def _booked_days(option: CapacityOption, query: OptionsQuery) -> tuple[float, Range]:
    if query.whole_run:
        return option["whole_run_days"], option["whole_run_days_range"]
    return option["days"], option["days_range"]


def _shown(option: CapacityOption, pools: dict[str, Pool]) -> dict[str, Any]:
    body = option["request"]
    query = {name: body[name] for name in ("plan", "pool", "gpus", "runs", "whole_run")}
    query |= {"start": f"{option['start']:%Y-%m-%dT%H:%M}", "contingency": f"{100 * body['contingency']:.10g}"}
    return {**option, "pool": pools[option["pool"]], "body": json.dumps(body, default=str), "query": urlencode(query)}
