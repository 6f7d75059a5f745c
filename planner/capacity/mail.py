"""Emails a request's changes of status. Sending is a background job, so a slow mail server never delays a decision."""

import logging

from django.conf import settings
from django.core.mail import EmailMessage
from django.db.models import Q

from costmodel.core.errors import SpecError, listed
from planner.accounts.models import Role, User
from planner.capacity.models import Event, Request, Status
from planner.capacity.stage_order import stages_of
from planner.capacity.terms import Terms
from planner.jobs.claims import Claim
from planner.jobs.models import Job
from planner.jobs.queue import enqueue
from planner.jobs.runner import Save

logger = logging.getLogger(__name__)

_NEVER_SUBMITTED = ("", Status.DRAFT)


def queue_status_email(*, before: str, after: str) -> Job | None:
    """Queues the email for a change of status. There is none for an edit, or for a draft that was never submitted."""
    should_notify = before != after and (before not in _NEVER_SUBMITTED or after == Status.SUBMITTED)
    return enqueue(kind="mail") if settings.EMAIL_URL and should_notify else None


def send_status_email(claim: Claim) -> Save:
    event = Event.objects.select_related("actor", "request__team", "request__pool").get(mail=claim.job_id)
    request, status = event.request, Status(event.to_status).label.lower()
    lines = [
        f"{event.actor} moved request {request} from {Status(event.from_status).label.lower()} to {status}.",
        event.note,
        event.reason and f"Reason: {event.reason}",
        f"{request.team.name} asked for {Terms.of(request)} in {request.pool.name}.",
        request.purpose and f"Purpose: {request.purpose}",
        f"Check: {request.workload['summary']}",
        _project_line(request),
        settings.PUBLIC_URL and f"{settings.PUBLIC_URL}/requests/{request}/",
    ]
    subject = f"Request {request} for {request.team} in {request.pool}: {status}"
    try:
        EmailMessage(subject, "\n\n".join(filter(None, lines)), to=_recipients(event)).send()
    except OSError as error:
        logger.warning("The mail about request %s was not sent: %s", request, error)
        raise SpecError.at("EMAIL_URL", f"The mail was not sent. {error}") from None
    return lambda: None


def _project_line(request: Request) -> str:
    if request.stage is None:
        return ""
    flagged = [each for each in stages_of([request]).values() if each.fault]
    line = f"It is a stage of the project {request.stage.project}."
    return f"{line} Now out of order: {listed(flagged, most=10)}." if flagged else line


def _recipients(event: Event) -> list[str]:
    """An event's recipients: the team and author, and the reviewers if it concerns their queue, but not the actor."""
    concerned = Q(teams=event.request.team_id) | Q(pk=event.request.author_id)
    if event.to_status in (Status.SUBMITTED, Status.WITHDRAWN, Status.CANCELLED):
        reviewers = User.objects.filter(role=Role.REVIEWER, is_active=True).exists()
        concerned |= Q(role=Role.REVIEWER if reviewers else Role.ADMIN)
    people = User.objects.filter(concerned, is_active=True).exclude(pk=event.actor_id).exclude(email="")
    return sorted(set(people.values_list("email", flat=True)))
