"""A request's state machine: its transitions, who may take each, and the event that records one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db.models import Q

from planner.accounts.access import can_review, is_admin, require_admin, require_reviewer
from planner.accounts.models import User
from planner.capacity.access import require_requester
from planner.capacity.announcements import announce
from planner.capacity.models import EDITABLE, UNDECIDED, Event, Request, Status
from planner.core.errors import Conflict, Forbidden, Refusal


def _require_reviewer(user: User, request: Request) -> None:
    require_reviewer(user)


def _require_admin(user: User, request: Request) -> None:
    require_admin(user)


def _require_independent_reviewer(user: User, request: Request) -> None:
    require_reviewer(user)
    if not is_admin(user) and is_own(user, request):
        raise Forbidden("You filed or submitted this request, so another reviewer must approve it.")


def _require_requester_or_reviewer(user: User, request: Request) -> None:
    if not can_review(user):
        require_requester(user, request)


@dataclass(frozen=True)
class Action:
    """A transition: the check on who takes it, the statuses it starts from, its target and its past participle."""

    require_actor: Callable[[User, Request], None]
    sources: tuple[Status, ...]
    target: Status | None
    """The status that it leads to, or None if the status stays."""
    done: str


ACTIONS = {
    "edit": Action(require_requester, EDITABLE, None, "edited"),
    "delete": Action(require_requester, (Status.DRAFT,), None, "deleted"),
    "submit": Action(require_requester, EDITABLE, Status.SUBMITTED, "submitted"),
    "withdraw": Action(require_requester, UNDECIDED, Status.WITHDRAWN, "withdrawn"),
    "send_back": Action(_require_reviewer, (Status.SUBMITTED,), Status.CHANGES_REQUESTED, "sent back"),
    "reject": Action(_require_reviewer, (Status.SUBMITTED,), Status.REJECTED, "rejected"),
    "approve": Action(_require_independent_reviewer, (Status.SUBMITTED,), Status.APPROVED, "approved"),
    "amend": Action(require_requester, (Status.APPROVED,), None, "amended"),
    "cancel": Action(_require_requester_or_reviewer, (Status.APPROVED,), Status.CANCELLED, "cancelled"),
    "void": Action(_require_admin, (Status.APPROVED, Status.AMENDED, Status.CANCELLED), Status.CANCELLED, "voided"),
}


def is_own(user: User, request: Request) -> bool:
    submitters = (event.actor_id for event in request.events.all() if event.action == "submit")
    return request.author_id == user.pk or user.pk in submitters


def own_among(user: User, request_ids: Iterable[int]) -> set[int]:
    """The same for many submitted requests, in one query."""
    own = Request.objects.filter(Q(author=user) | Q(events__actor=user, events__action="submit"))
    return set(own.filter(status=Status.SUBMITTED).values_list("pk", flat=True)).intersection(request_ids)


def require_action(user: User, request: Request, name: str) -> None:
    action = ACTIONS[name]
    action.require_actor(user, request)
    if name == "cancel" and request.status == Status.AMENDED and request.booking.phase == "active":
        return  # It runs until its amendment starts, and can be released like any running booking.
    if request.status not in action.sources:
        allowed = " or ".join(action.sources)
        raise Conflict(f"This request is {request.status}. It can be {action.done} only while it is {allowed}.")
    if name == "void":
        if request.booking.phase == "void":
            raise Conflict("This request's booking holds no hours, so there is nothing to void.")
    elif request.status == Status.APPROVED and request.booking.phase == "ended":
        raise Conflict(f"This request's booking has ended, so it cannot be {action.done}. File a new request.")


def actions_open_to(user: User, request: Request, names: Iterable[str] = ACTIONS) -> list[str]:
    def is_open(name: str) -> bool:
        try:
            require_action(user, request, name)
        except Refusal:
            return False
        return True

    return [name for name in names if is_open(name)]


def record(
    user: User, request: Request, name: str, *, to: Status | None = None, reason: str = "", note: str = ""
) -> None:
    """Saves the request in its new status, with the event and its notification. Call it in a transaction."""
    before = request.status if request.pk else ""
    request.status = to or (ACTIONS[name].target if name in ACTIONS else None) or request.status
    request.save()
    event = Event.objects.create(
        request=request,
        actor=user,
        action=name,
        from_status=before,
        to_status=request.status,
        reason=reason,
        note=note,
    )
    announce(event)
