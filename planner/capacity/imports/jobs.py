"""The site's imports: a file waits in the database, one job previews it, and a second imports it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import IO, Any, Self

from django.db import transaction
from django.db.models import QuerySet
from pydantic import model_validator

from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import access_pool
from planner.capacity.imports import sheet
from planner.capacity.imports.bookings import apply_bookings, prepare_bookings
from planner.capacity.imports.records import plain_file_name
from planner.capacity.models import Import, Pool
from planner.capacity.terms import require_order
from planner.capacity.usage import importing
from planner.capacity.usage.coverage import covered_windows
from planner.core.errors import Conflict, Refusal
from planner.core.moments import Moment, parse_moment, time_zone
from planner.jobs.claims import Claim
from planner.jobs.models import Job
from planner.jobs.queue import cancel_unfinished, enqueue
from planner.jobs.runner import Save, run_job
from planner.uploads.models import StagedFile
from planner.uploads.staging import GONE, discard_file, opened, stage_file

MAX_BYTES: Mapping[str, int] = {Import.Kind.USAGE: importing.MAX_BYTES, Import.Kind.BOOKINGS: sheet.MAX_BYTES}
AT_ONCE_BYTES = 100_000
"""A file up to this size is read in about a second, so the request runs its job and does not wait for a worker."""

Outcome = Mapping[str, Any]


class Options(Document):
    """How a file is to be read. The pool and the covered window are for usage."""

    timezone: str = "UTC"
    pool: str | None = None
    start: Moment | None = None
    end: Moment | None = None

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        time_zone(self.timezone)
        if self.start:
            require_order(self.start, self.end)
        return self

    def stored(self) -> dict[str, str]:
        return {name: value if isinstance(value, str) else value.isoformat() for name, value in self if value}


def receive_file(*, user: User, kind: str, name: str, source: IO[bytes], size_bytes: int) -> StagedFile:
    require_admin(user)
    if size_bytes > MAX_BYTES[kind]:
        raise SpecError.at("file", f"The file can be at most {MAX_BYTES[kind]:,} bytes. Send a part of it.")
    return stage_file(user=user, subject=kind, name=plain_file_name(name), source=source, size_bytes=size_bytes)


def is_imported(staged: StagedFile) -> bool:
    return staged.outcome is not None and not staged.outcome["dry_run"]


def is_being_imported(staged: StagedFile) -> bool:
    return staged.is_confirmed and staged.job is not None and not staged.job.is_finished


def would_change(staged: StagedFile) -> bool:
    """Whether its preview has anything to import. Usage with no new job may still cover hours that were unmeasured."""
    preview = staged.outcome or {}
    if any(preview.get(name) for name in ("added", "changed", "new_jobs", "changed_jobs", "removed_jobs")):
        return True
    if not preview.get("start"):
        return False
    start_s, end_s = (parse_moment(preview[name]).timestamp() for name in ("start", "end"))
    covered = covered_windows(list(Pool.objects.filter(slug=staged.options["pool"]).values_list("pk", flat=True)))
    return not any(since_s <= start_s and end_s <= until_s for each in covered.values() for since_s, until_s in each)


def start_job(*, staged: StagedFile, options: Options, confirm: bool) -> None:
    """Previews the file or, with `confirm`, imports it. Once it is being imported, asking again does nothing.

    A confirmation of other options than were previewed only previews them.
    """
    with transaction.atomic():
        held = StagedFile.objects.select_for_update().filter(pk=staged.pk).first()
        if held is None:
            raise Conflict(GONE)
        if is_imported(held) or is_being_imported(held):
            return
        is_previewed = held.outcome is not None and held.options == options.stored()
        held.is_confirmed = confirm and (is_previewed or held.job is None)
        held.options, held.outcome = options.stored(), held.outcome if held.is_confirmed else None
        earlier, held.job = _job_of(held), enqueue(kind="import")
        held.save()
    cancel_unfinished(jobs=earlier)  # Outside the file's lock, since a worker takes the two in the other order.
    if held.size_bytes <= AT_ONCE_BYTES:
        run_job(held.job.pk)


def discard(*, staged: StagedFile) -> None:
    """Drops a file and stops its job. An import that was already being written stands, and can be undone."""
    cancel_unfinished(jobs=_job_of(staged))
    discard_file(staged)


def _job_of(staged: StagedFile) -> QuerySet[Job]:
    return Job.objects.filter(pk=staged.job_id) if staged.job_id else Job.objects.none()


def compute_import(claim: Claim) -> Save:
    """The job's handler. It imports only if the file would still do what its preview said, and else previews again."""
    this = StagedFile.objects.filter(job=claim.job_id)
    staged = this.select_related("user").first()
    if staged is None:
        raise SpecError.at("", GONE)
    preview, apply = _in_words(partial(_prepare, staged, claim.report))
    if not staged.is_confirmed or staged.outcome not in (None, preview):
        return lambda: this.update(outcome=preview)

    def save() -> None:
        this.update(outcome=_in_words(apply))
        staged.chunks.all().delete()

    return save


def _prepare(staged: StagedFile, progress: Callable[[float], None]) -> tuple[Outcome, Callable[[], Outcome]]:
    options = Options.parse(staged.options)
    with opened(staged) as source:
        given: dict[str, Any] = {"user": staged.user, "source": source, "file_name": staged.name, "progress": progress}
        given["zone"] = time_zone(options.timezone)
        if staged.subject == Import.Kind.BOOKINGS:
            bookings = prepare_bookings(**given)
            return bookings.summary, partial(apply_bookings, bookings)
        pool = access_pool(staged.user, options.pool or "")
        usage = importing.prepare_usage(pool=pool, start=options.start, end=options.end, **given)
        return usage.summary, partial(importing.apply_usage, usage)


def _in_words(step: Callable[[], Any]) -> Any:
    """Runs a step. A refusal becomes the kind of error whose message a failed job keeps."""
    try:
        return step()
    except Refusal as refusal:
        raise SpecError.at("", str(refusal)) from None
