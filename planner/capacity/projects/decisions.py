"""Takes one action on all of a project's requests that are open to it, all or none, by the rules for each."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from django.db import transaction

from costmodel.core.errors import SpecError, quoted
from planner.accounts.models import User
from planner.capacity import decisions
from planner.capacity.access import access_project, named_pools, project_requests
from planner.capacity.announcements import announced_together
from planner.capacity.filing import delete_request
from planner.capacity.life_cycle import ACTIONS, actions_open_to, is_own, require_action
from planner.capacity.models import Request, Status
from planner.capacity.projects.calendars import Calendars
from planner.capacity.stage_order import FiledStage
from planner.capacity.terms import Terms
from planner.core.editing import version_of
from planner.core.errors import Conflict
from planner.core.moments import LATEST, next_hour, now

JOINT_ACTIONS = ("approve", "send_back", "reject", "submit", "withdraw", "delete")


def project_version(requests: Iterable[Request]) -> str:
    """Changes when any of a project's requests does."""
    return hashlib.sha256(repr(sorted((each.pk, version_of(each)) for each in requests)).encode()).hexdigest()


def joint_actions(user: User, requests: Collection[Request]) -> dict[str, int]:
    """The actions that this user can take on all the requests whose status allows them, with how many those are."""

    def case(request: Request) -> tuple[int, str, bool]:
        """All that these actions' rules ask of a request. Each case is tried once, since trying takes queries."""
        return request.team_id, request.status, is_own(user, request)

    cases = {case(each): each for each in requests}
    allowed = {key: actions_open_to(user, each, JOINT_ACTIONS) for key, each in cases.items()}
    concerned = {action: _concerned(requests, action) for action in JOINT_ACTIONS}
    return {
        action: len(some)
        for action, some in concerned.items()
        if some and all(action in allowed[case(each)] for each in some)
    }


def _concerned(requests: Iterable[Request], action: str) -> list[Request]:
    return [each for each in requests if each.status in ACTIONS[action].sources]


@transaction.atomic
@announced_together()
def act_on_project(
    *, user: User, project_id: int, version: str, action: str, reason: str = "", starts: Mapping[int, datetime] = {}
) -> list[Request]:
    """Gives the requests that it acted on. In approving, `starts` grants later starts, by the request's id."""
    project = access_project(user, project_id, to_change=True)
    requests = list(project_requests(project))
    concerned = _concerned(requests, action)
    for request in concerned:
        require_action(user, request, action)
    if version != project_version(requests):
        raise Conflict("Someone changed a stage after you opened this page. It now shows their change.")
    if not concerned:
        raise Conflict(f"No stage is {' or '.join(ACTIONS[action].sources)}, so none can be {ACTIONS[action].done}.")
    if action == "approve":
        _approve_all(user, concerned, reason, starts)
        return concerned
    for request in concerned:
        if action == "delete":
            delete_request(user=user, request=request)
        else:
            decisions.move(user=user, request=request, action=action, reason=reason)
    return concerned


def _approve_all(user: User, requests: list[Request], reason: str, starts: Mapping[int, datetime]) -> None:
    """An amendment may need the room that another gives up, so those that lack it are tried again after the rest."""
    while requests:
        refused: dict[Request, Conflict] = {}
        for request in requests:
            approval = decisions.Approval.parse({"reason": reason, "start": starts.get(request.pk)})
            try:
                decisions.approve(user=user, request=request, approval=approval)
            except Conflict as conflict:
                refused[request] = conflict
            except SpecError as error:
                raise SpecError.at("", f"{_named(request)}: {error.errors[0]['message']}") from None
        if len(refused) == len(requests):
            raise Conflict(f"{_named(requests[0])}: {refused[requests[0]]}", refused[requests[0]].facts)
        requests = list(refused)


def _named(request: Request) -> str:
    return f"Stage {quoted(str(request.stage))}, request {request}"


def earliest_fit(stages: Collection[FiledStage]) -> dict[Request, Terms | None]:
    """For each stage in review, the first terms of its size and length that have room and keep the order.

    It is None for a stage that has no such terms. Amendments are left out, since each has its booking to fall back on.
    """
    waiting = {each: each.request for each in stages if each.request and each.request.status == Status.SUBMITTED}
    if not waiting:
        return {}
    calendars = Calendars(named_pools([]), now(), next(iter(waiting)).stage.project.max_gpus)
    for booking in (booking for each in stages for booking in each.bookings):
        calendars.count(Terms.of(booking))
    terms, fits = {each: each.terms for each in stages}, {}
    for stage, request in waiting.items():
        asked = Terms.of(request).in_whole_nodes(request.pool)
        ends = (before.end or LATEST for each in stage.after if (before := terms[each]))
        ready = max([asked.start if asked.start >= now() else next_hour(now()), *ends])
        fit = calendars.earliest(request.pool, asked.gpus, asked.duration_s, ready) if ready < LATEST else None
        fits[request] = fit
        if fit:
            terms[stage] = fit
            calendars.take(request.pool, fit)
            calendars.count(fit)
    return fits
