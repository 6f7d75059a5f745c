"""The form that files, edits and amends a request."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django import forms

from costmodel.core.errors import SpecError
from planner.accounts.access import teams_to_act_for
from planner.accounts.models import Team, User
from planner.capacity.access import named_pools
from planner.capacity.models import Pool, Request, Stage
from planner.capacity.projects.filing import stage_purpose
from planner.capacity.terms import HasTerms, Terms
from planner.capacity.workload.kinds import REQUESTABLE, has_stages, has_whole_run, is_run
from planner.capacity.workload.planned import PlannedJob, named_stage
from planner.core.moments import written
from planner.scenarios.models import Plan
from planner.scenarios.names import title_of
from planner.scenarios.search import recent_unarchived
from planner.scenarios.staleness import out_of_date
from web.capacity import fields
from web.capacity.following_end import FollowingEndForm, filled


class PlanSelect(forms.Select):
    """Marks the plans for which the page's style shows `runs`, and those for which it shows `whole_run`."""

    runs: Collection[int] = ()
    whole_runs: Collection[int] = ()

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"]["data-runs"] = value in self.runs
        option["attrs"]["data-whole-run"] = value in self.whole_runs
        return option


class RequestForm(FollowingEndForm):
    plan = forms.ChoiceField(required=False, widget=PlanSelect)
    kind = forms.ChoiceField(
        label="For", choices=REQUESTABLE.items(), required=False, help_text="Serving may have no end."
    )
    team = forms.ChoiceField()
    pool = forms.ChoiceField()
    purpose = fields.prose("Purpose", "What the reviewer should know.")
    runs = fields.runs()
    whole_run = fields.whole_run()
    contingency = fields.contingency()
    priority = fields.priority()
    gpus = fields.text("GPUs", inputmode="numeric")
    start = fields.moment("Start")
    end = fields.moment("End")
    version = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, user: User, data: Any, initial: dict[str, Any], base: Request) -> None:
        """An amendment keeps its booking's team and pool."""
        super().__init__(data, initial=initial)
        plans = _plans_on_offer(base)
        self._kinds, menu = {str(plan_id): kind for plan_id, kind, _, _ in plans}, self.fields["plan"].widget
        menu.runs = {plan_id for plan_id, kind, spec, _ in plans if is_run(kind, spec)}
        menu.whole_runs = {plan_id for plan_id, kind, spec, _ in plans if has_whole_run(kind, spec)}
        grouped, stale = defaultdict(list), out_of_date(plan_id for plan_id, *_ in plans)
        for plan_id, kind, _, name in plans:
            grouped[REQUESTABLE[kind]].append((plan_id, f"{name} (out of date)" if plan_id in stale else name))
        self.offer("plan", [("", "No plan: the request stays unchecked"), *grouped.items()])
        self.offer("team", fields.by_slug([base.amends.team] if base.amends else teams_to_act_for(user)))
        pools = [base.amends.pool] if base.amends else named_pools([])
        self.offer(
            "pool", [(pool.slug, f"{pool.name} ({pool.accelerator.name or pool.accelerator_id})") for pool in pools]
        )

    def is_for_a_run(self) -> bool:
        return str(self.data.get("plan")) in map(str, self.fields["plan"].widget.runs)

    def filing(self) -> dict[str, Any]:
        """The fields that the page hides for this kind of plan are left out."""
        given = self.given("plan", "kind", "team", "pool", "purpose", "runs", "whole_run", "contingency", "priority")
        given |= self.given("gpus", "start", "end") | {"replan": True}
        if given["plan"]:
            given["kind"] = self._kinds[given["plan"]]
        if not self.is_for_a_run():
            given["runs"] = given["whole_run"] = None
        if not given["plan"]:
            given["contingency"] = None
        return given


def from_plan(user: User, plan: Plan | None, pools: list[Pool]) -> dict[str, Any]:
    """It starts on a pool with the plan's GPUs, if there is one."""
    return _from_job(user, PlannedJob.of(plan) if plan else None, pools)


def from_stage(user: User, stage: Stage, pools: list[Pool]) -> dict[str, Any]:
    """The stage's last request, or else its plan, with the dates left to follow from the order."""
    if last := stage.requests.first():
        return from_request(last, last) | {"start": None} | filled(last.gpus, None)
    purpose = {"purpose": stage_purpose(stage.project.name, stage.name)}
    if (plan := stage.project.plan) is None:
        return _from_job(user, None, pools) | purpose
    job = named_stage(plan, stage.name)
    planned = {"runs": job.runs, "contingency": _percent(job.contingency)}
    return _from_job(user, PlannedJob.of_stage(plan, job), pools) | planned | purpose


def _from_job(user: User, job: PlannedJob | None, pools: list[Pool]) -> dict[str, Any]:
    plan = job.plan if job else None
    pool = next((pool for pool in pools if job and not job.is_for_other_hardware(pool)), pools[0])
    initial = {"team": usual_team(user, plan.scenario.team if plan else None), "pool": pool.slug, "priority": "normal"}
    return initial | ({"plan": plan.pk, "purpose": title_of(plan)} if plan else {})


def from_request(request: Request, terms: HasTerms) -> dict[str, Any]:
    kept = {name: getattr(request, name) for name in ("kind", "purpose", "runs", "whole_run", "priority")}
    holder = {"plan": request.plan_id, "team": request.team.slug, "pool": request.pool.slug}
    shown = vars(Terms.of(terms)) | filled(terms.gpus, terms.end)
    return kept | holder | shown | {"contingency": _percent(request.contingency)}


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.10g}"


def usual_team(user: User, owner: Team | None) -> str | None:
    """The one that owns the work, else the user's own. An admin may be on none."""
    allowed = list(teams_to_act_for(user))
    return next((team.slug for team in (owner, *user.teams.all(), *allowed) if team in allowed and team), None)


def _plans_on_offer(base: Request) -> list[tuple[int, str, Any, str]]:
    rows = recent_unarchived().values_list("plan", "kind", "spec", "name")
    newest = [(plan_id, kind, spec, name) for plan_id, kind, spec, name in rows if kind in REQUESTABLE]
    chosen = base.plan
    if chosen and base.stage and has_stages(chosen.kind):
        kind, spec = base.kind, {}
        with suppress(SpecError):  # The preview then says why the plan has no result.
            stage = named_stage(chosen, base.stage.name)
            kind, spec = stage.kind, stage.spec
        return [(chosen.pk, kind, spec, f"{title_of(chosen)}: {base.stage}"), *newest]
    if chosen and chosen.kind in REQUESTABLE and all(plan_id != chosen.pk for plan_id, *_ in newest):
        name = f"{title_of(chosen)} (as planned on {written(chosen.created_at)})"
        return [(chosen.pk, chosen.kind, chosen.spec, name), *newest]
    return newest
