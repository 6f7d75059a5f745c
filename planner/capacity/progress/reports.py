"""Keeps what a team reports of its run, sets it against the booking, and records it for calibration."""

from datetime import datetime
from functools import partial

from django.db import transaction
from typing_extensions import TypedDict

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.calibrations.readers.drafts import Draft
from planner.calibrations.runs import RecordedRuns, record_run
from planner.capacity.access import lock_pools, require_requester
from planner.capacity.announcements import about, requesters
from planner.capacity.models import Booking, Progress, Request, Status
from planner.capacity.progress.fields import Reading
from planner.capacity.progress.projection import Planned, ProgressFigures, Projection
from planner.capacity.series import Series
from planner.capacity.standing import in_words, overruns
from planner.capacity.terms import Terms
from planner.capacity.workload.kinds import has_steps
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.planned import requested_job
from planner.capacity.workload.runs import Runs
from planner.catalog.tables import current_catalog
from planner.core.editing import Write, lock_unchanged
from planner.core.errors import Conflict, NotFound
from planner.core.moments import HOUR, LATEST, next_hour, now, written
from planner.notifications.models import EventType
from planner.notifications.outbox import notify, reviewers

AMENDMENT_MARGIN = 0.1
"""Of the time that is left, for evaluation and bad luck."""


class ReadyAmendment(TypedDict):
    end: datetime


class RunOutlook(ProgressFigures):
    request: int
    author: str
    at: datetime
    projected_end: datetime
    booking_end: datetime | None
    """Of the last amendment that was approved."""
    overruns: bool
    summary: str
    amendment: ReadyAmendment | None
    """If it overruns, a body for `POST requests/{id}/amend/` that leaves a tenth of the remaining time to spare."""


def require_reporter(user: User, request: Request) -> None:
    require_requester(user, request)
    if request.status not in (Status.APPROVED, Status.AMENDED):
        raise Conflict(f"This request is {request.status}. Only a run that is booked can report its progress.")
    if not has_steps(request.kind):
        raise Conflict("Only a training or RL run has steps to report.")


def prepare_progress(*, user: User, request: Request, reading: Reading) -> Write[Progress]:
    """A request that was amended stands for its whole series, so that a job need not learn a new id."""
    require_reporter(user, request)
    series, at = Series.of(request.booking), reading.fields.at or now()
    if at > now() + HOUR:
        raise SpecError.at("at", f"{written(at)} is yet to come. Give the time in UTC, or with its offset.")
    if not series.bookings or series.bookings[-1].request.status != Status.APPROVED:
        raise Conflict("The booking that replaced this one was cancelled.")
    booking = series.running or series.bookings[-1]
    projection = Projection(reading, _planned(booking), booking.gpus, series.bookings[0].start, at)
    figures = projection.figures()
    progress = Progress(
        request=booking.request,
        author=user,
        at=at,
        projected_end=projection.end,
        figures=figures,
        run=projection.measured_run(),
    )

    @transaction.atomic
    def write() -> Progress:
        lock_pools([request.pool_id])
        lock_unchanged(series.bookings[-1].request)
        progress.save()
        same_run = Booking.objects.filter(series=booking.series, gpus=booking.gpus, start__gte=booking.start)
        same_run.filter(request__plan=booking.request.plan_id).exclude(progress__at__gt=at).update(progress=progress)
        _tell_of_overrun(progress, Series.of(booking).bookings[-1])
        return progress

    return write


def _planned(booking: Booking) -> Planned | None:
    request = booking.request
    if (planned := requested_job(request)) is None:
        return None
    job = JobOnPool(planned, request.pool, current_catalog())
    terms = Terms(booking.gpus, request.start, request.end)
    return Planned(job, Runs.asked_for(job, terms, request.runs, whole_run=request.whole_run))


def _tell_of_overrun(progress: Progress, last: Booking) -> None:
    """Once for each end that a booking has."""
    if last.progress_id == progress.pk and overruns(progress, last.end):
        request, event = last.request, EventType.BOOKING_OVERRUN
        paragraphs = [in_words(progress, last.end), *progress.figures["causes"][:1], "Its page has an amendment ready."]
        facts = {"projected_end": progress.projected_end, "speed": progress.figures["speed"]}
        message = partial(about, request, "projected to overrun", paragraphs, **facts)
        mail_to = requesters(request) | reviewers()
        notify(event, message, team_id=request.team_id, mail_to=mail_to, key=f"{event} {last} {last.end}")


def latest_progress(request: Request) -> Progress:
    if (progress := reported_on(request)) is None:
        raise NotFound(f"No progress has been reported on request {request}.")
    return progress


def reported_on(request: Request) -> Progress | None:
    """The latest report of the booking that is running in its series, or else of the last."""
    if not hasattr(request, "booking"):
        return None
    series = Series.of(request.booking)
    return (series.running or next(reversed(series.bookings), request.booking)).progress


def outlook(request: Request, progress: Progress) -> RunOutlook:
    """A report, against the booking as it is now."""
    last = next(reversed(Series.of(request.booking).bookings), request.booking)
    figures: ProgressFigures = progress.figures
    other_terms = (
        f"From {written(last.start)} the booking has other GPUs or another plan, which this does not allow for."
    )
    amendment: ReadyAmendment | None = None
    if overruns(progress, last.end) and last.request.status == Status.APPROVED and last.phase != "ended":
        margin = AMENDMENT_MARGIN * (progress.projected_end - max(progress.at, min(last.start, progress.projected_end)))
        amendment = {"end": min(next_hour(progress.projected_end + margin), LATEST - HOUR)}
    return {
        "request": last.request_id,
        "author": progress.author.username,
        "at": progress.at,
        "projected_end": progress.projected_end,
        "booking_end": last.end,
        "overruns": overruns(progress, last.end),
        "summary": in_words(progress, last.end),
        **figures,
        "warnings": [*figures["warnings"], *[other_terms] * (last.progress_id != progress.pk and last.start > now())],
        "amendment": amendment,
    }


def why_not_recordable(request: Request, progress: Progress) -> str | None:
    if progress.run is None:
        return "Only a training run with a plan can be recorded for calibration."
    if request.pool.cluster_id is None:
        return (
            f"To record this run for calibration, have an admin give the pool {request.pool} a cluster. "
            "It names only its accelerator."
        )
    return None


def record_for_calibration(*, user: User, request: Request) -> RecordedRuns:
    """Records the latest report as a measured run of the pool's cluster. No plan changes until that is fitted."""
    require_requester(user, request)
    if (progress := reported_on(request)) is None:
        raise Conflict("Report the run's progress first.")
    if obstacle := why_not_recordable(request, progress):
        raise Conflict(obstacle)
    draft = Draft("The run", progress.run["spec"], progress.run["measured"])
    return record_run(user=user, cluster=str(request.pool.cluster_id), draft=draft, origin=f"Request {request}")
