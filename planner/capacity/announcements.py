"""Tells of a request's changes of status, and has what all messages about a request share."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from django.db.models import Q

from costmodel.core.errors import listed
from planner.capacity.models import Event, Request, Status
from planner.capacity.stage_order import FiledStage, stages_of
from planner.capacity.standing import finding
from planner.capacity.terms import Terms
from planner.jobs.claims import Claim
from planner.jobs.periodic import run_soon
from planner.jobs.runner import Save
from planner.notifications.models import EventType
from planner.notifications.outbox import Message, has_receivers, notify, reviewers

_NEVER_SUBMITTED = ("", Status.DRAFT)
_held_back: ContextVar[list[Event]] = ContextVar("held_back")


def announce(event: Event) -> None:
    """Nothing is told of an edit, or of a draft that was never submitted. Call it in the event's transaction."""
    before, after = event.from_status, event.to_status
    if before != after and (before not in _NEVER_SUBMITTED or after == Status.SUBMITTED):
        with announced_together():
            _held_back.get().append(event)


@contextmanager
def announced_together() -> Iterator[None]:
    """Writes the block's messages at its end, so that none tells of an order of stages that held only halfway."""
    if _held_back.get(None) is not None:
        yield
        return
    events: list[Event] = []
    token = _held_back.set(events)
    try:
        yield
    finally:
        _held_back.reset(token)
    if events and has_receivers():
        stages = stages_of(event.request for event in events).values()
        for event in events:
            _notify(event, stages)
        run_soon("reminders")


def _notify(event: Event, stages: Collection[FiledStage]) -> None:
    """Whoever acted gets no mail."""
    mail_to, status = requesters(event.request), event.to_status
    if status in (Status.SUBMITTED, Status.WITHDRAWN, Status.CANCELLED):
        mail_to |= reviewers()
    message, team_id = partial(_status_message, event, stages), event.request.team_id
    notify(EventType(f"request.{status}"), message, team_id=team_id, mail_to=mail_to & ~Q(pk=event.actor_id))


def announce_queued_mail(claim: Claim) -> Save:
    """The job handler for mail that a release with no outbox left in the queue."""
    return partial(announce, Event.objects.get(mail=claim.job_id))


def requesters(request: Request) -> Q:
    """A filter for the request's author and its team's members."""
    return Q(teams=request.team_id) | Q(pk=request.author_id)


def page_of(request: Request) -> str:
    return f"/requests/{request}/"


def about(request: Request, subject: str, paragraphs: list[str], **facts: object) -> Message:
    """A message about a request. Its terms are its booking's, once it has one."""
    terms = Terms.of(getattr(request, "booking", request))
    data = {"request": request.pk, "team": request.team.slug, "pool": request.pool.slug, "purpose": request.purpose}
    return Message(
        f"Request {request} for {request.team} in {request.pool}: {subject}",
        [*paragraphs, request.purpose and f"Purpose: {request.purpose}"],
        page_of(request),
        data | {"status": request.status, **vars(terms), **facts},
    )


def _status_message(event: Event, stages: Collection[FiledStage]) -> Message:
    request, status = event.request, Status(event.to_status).label.lower()
    paragraphs = [
        f"{event.actor} moved request {request} from {Status(event.from_status).label.lower()} to {status}.",
        event.note,
        event.reason and f"Reason: {event.reason}",
        f"{request.team.name} asked for {Terms.of(request)} in {request.pool.name}.",
        f"Check: {finding(request).summary}",
        _project_line(request, stages),
    ]
    return about(request, status, paragraphs, actor=event.actor.username, reason=event.reason)


def _project_line(request: Request, stages: Collection[FiledStage]) -> str:
    if request.stage is None:
        return ""
    flagged = [each for each in stages if each.stage.project_id == request.stage.project_id and each.fault]
    line = f"It is a stage of the project {request.stage.project}."
    return f"{line} Now out of order: {listed(flagged, most=10)}." if flagged else line
