"""The only way to a sweep, for pages and API alike. Everyone signed in may read them all."""

from django.db.models import Case, Count, Max, Q, QuerySet, Sum, Value, When

from planner.accounts.models import User
from planner.core.errors import NotFound
from planner.jobs.models import UNFINISHED, Status
from planner.scenarios.access import require_editor
from planner.sweeps.models import Sweep


def _chunks_that_are(*statuses: Status) -> Count:
    return Count("chunks", filter=Q(chunks__job__status__in=statuses))


def readable_sweeps() -> QuerySet[Sweep]:
    """Sweeps annotated with their status and progress.

    These are aggregated from the chunks, so that workers share no row and wait on no lock.
    """
    sweeps = Sweep.objects.select_related("author", "team").defer("catalog").order_by("-id")
    counted = sweeps.alias(
        unfinished=_chunks_that_are(*UNFINISHED),
        cancelled=_chunks_that_are(Status.CANCELLED),
        lost=_chunks_that_are(Status.FAILED),
        attempts=Sum("chunks__job__attempt"),
    )
    annotated: QuerySet[Sweep] = counted.annotate(  # type: ignore[no-redef]
        status=Case(
            When(unfinished__gt=0, attempts=0, then=Value(Status.QUEUED)),
            When(unfinished__gt=0, then=Value(Status.RUNNING)),
            When(cancelled__gt=0, then=Value(Status.CANCELLED)),
            When(lost__gt=0, then=Value(Status.FAILED)),
            default=Value(Status.DONE),
        ),
        points_done=Sum("chunks__done"),
        points_failed=Sum("chunks__failed"),
        error=Max("chunks__job__error"),
        finished_at=Case(When(unfinished=0, then=Max("chunks__job__finished_at"))),
    )
    return annotated


def listed_sweeps() -> QuerySet[Sweep]:
    """Sweeps for a list, with the large columns deferred."""
    return readable_sweeps().defer("spec", "vary")


def access_sweep(user: User, sweep_id: int, *, to_change: bool = False) -> Sweep:
    sweep = readable_sweeps().filter(pk=sweep_id).first()
    if sweep is None:
        raise NotFound(f"There is no sweep {sweep_id}.")
    if to_change:
        require_editor(user, sweep)
    return sweep
