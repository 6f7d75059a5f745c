"""Whether a filed project's stages still follow one another. It is worked out from their requests, never stored."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from costmodel.core.errors import listed, quoted
from planner.capacity.access import listed_requests, with_voided
from planner.capacity.models import EDITABLE, UNDECIDED, Booking, Request, Stage, Status
from planner.capacity.standing import stored_check
from planner.capacity.terms import Terms
from planner.core.moments import now, written


@dataclass(frozen=True, eq=False)
class FiledStage:
    """A stage as its requests now have it."""

    stage: Stage
    after: list["FiledStage"]
    requests: list[Request]
    """Oldest first, each with `is_voided`."""

    def __str__(self) -> str:
        return quoted(self.stage.name)

    @property
    def after_names(self) -> list[str]:
        return [each.stage.name for each in self.after]

    @cached_property
    def _series(self) -> list[Request]:
        """The last request that was filed for it, and those of its amendments that were approved."""
        filed = [each for each in self.requests if each.amends is None][-1:]
        booked = (each for each in self.requests if each.amends and hasattr(each, "booking"))
        return filed + [each for each in booked if each.booking.series == filed[0].pk]

    @cached_property
    def bookings(self) -> list[Booking]:
        """Those that hold any hours."""
        return [each.booking for each in self._series if hasattr(each, "booking") and each.booking.phase != "void"]

    @cached_property
    def request(self) -> Request | None:
        """The one that stands for it. An amendment does only once it is approved. None if its draft was deleted."""
        return self.bookings[-1].request if self.bookings else next(reversed(self._series), None)

    @cached_property
    def terms(self) -> Terms | None:
        """What it holds, from its first hour to its last, or else what it asks for. None if neither."""
        if self.bookings:
            return Terms(self.bookings[-1].gpus, self.bookings[0].start, self.bookings[-1].end)
        if self.request and self.request.status in UNDECIDED:
            return Terms.of(self.request).in_whole_nodes(self.request.pool)
        return None

    @cached_property
    def stopped(self) -> str | None:
        """Why its work will not be done, as in "was rejected". A run that is released once it may be done is done."""
        if self.request is None:
            return "was deleted"
        if self.terms is None:
            return "was voided" if getattr(self.request, "is_voided", False) else f"was {self.request.status}"
        is_released = bool(self.bookings) and self.request.status != Status.APPROVED
        if is_released and (self.terms.days or 0) < _fewest_days(self.request):
            return "was released before its plan could have finished"
        return None

    @property
    def is_over(self) -> bool:
        return bool(self.bookings) and self.bookings[-1].phase == "ended"

    def ends_after(self, start: datetime) -> bool:
        return self.terms is not None and (self.terms.end is None or self.terms.end > start)

    @property
    def ready_at(self) -> datetime | None:
        """When the last of the stages that it is after ends, of those that have an end."""
        return max((each.terms.end for each in self.after if each.terms and each.terms.end), default=None)

    def fault_at(self, start: datetime, *, is_submitted: bool) -> str | None:
        """Why it would be out of order if it began then. Only what is submitted is ahead of a stage that is not."""
        if early := self._starts_early(start):
            return f"It {early}."
        cause = self._upstream[is_submitted]
        return cause and f"It depends on the stage {cause}."

    def _starts_early(self, start: datetime) -> str | None:
        for each in self.after:
            if each.terms and not each.stopped and each.ends_after(start):
                ends = f"on {written(each.terms.end)}" if each.terms.end else "and that has no end"
                return f"starts before the stage {each} ends, {ends}"
        return None

    @cached_property
    def _upstream(self) -> dict[bool, str | None]:
        """The first trouble with a stage that it depends on, directly or not, by whether it is submitted itself."""
        return {
            is_submitted: next(filter(None, (each._passed_on(is_submitted) for each in self.after)), None)
            for is_submitted in (False, True)
        }

    def _passed_on(self, to_submitted: bool) -> str | None:
        """A stage that has run passes on nothing from those before it."""
        if self.stopped or self.request is None or self.terms is None:
            return f"{self}, which {self.stopped}"
        if self.is_over:
            return None
        if early := self._starts_early(self.terms.start):
            return f"{self}, which {early}"
        if cause := self._upstream[to_submitted]:
            return cause
        if to_submitted and self.request.status in EDITABLE:
            return f"{self}, which {'is not submitted' if self.request.status == Status.DRAFT else 'was sent back'}"
        return None

    def fault_of(self, request: Request, terms: Terms | None = None) -> str | None:
        """Why one of its requests is out of order, as it stands or on other `terms`. One that is closed never is."""
        if request.status in UNDECIDED:
            return self.fault_at((terms or request).start, is_submitted=request.status == Status.SUBMITTED)
        if self.terms and any(each.request_id == request.pk and each.phase != "ended" for each in self.bookings):
            return self.fault_at(self.terms.start, is_submitted=True)
        return None

    @property
    def fault(self) -> str | None:
        return self.fault_of(self.request) if self.request else None


def _fewest_days(request: Request) -> float:
    """The least time in which a run's plan could be done. Zero for a service, or with no plan."""
    check = stored_check(request)
    days, gpu_hours, spread = check["planned_days"], check["planned_gpu_hours"], check["planned_gpu_hours_range"]
    return days * spread["low"] / gpu_hours if days and gpu_hours and spread else 0


def filed_stages(project_ids: Iterable[int]) -> dict[int, FiledStage]:
    """These projects' stages by id, each after those that it waits for. It takes three queries, or none for none."""
    if not (ids := set(project_ids)):
        return {}
    requests, after = defaultdict(list), defaultdict(list)
    for request in with_voided(listed_requests()).filter(stage__project__in=ids).order_by("id"):
        requests[request.stage_id].append(request)
    links = Stage.after.through.objects.filter(from_stage__project__in=ids).order_by("to_stage")
    for later_id, earlier_id in links.values_list("from_stage", "to_stage"):
        after[later_id].append(earlier_id)
    stages: dict[int, FiledStage] = {}
    for stage in Stage.objects.filter(project__in=ids).select_related("project"):
        stages[stage.pk] = FiledStage(stage, [stages[each] for each in after[stage.pk]], requests[stage.pk])
        stages[stage.pk].fault_at(now(), is_submitted=True)  # Fills its caches, so that a long chain never recurses.
    return stages


def stages_of(requests: Iterable[Request]) -> dict[int, FiledStage]:
    """The same, for the projects that these requests are in."""
    return filed_stages(each.stage.project_id for each in requests if each.stage)


def faults(requests: Iterable[Request]) -> dict[int, str]:
    """By id, why each of these requests that is out of order is so."""
    staged = [each for each in requests if each.stage_id]
    stages = stages_of(staged)
    found = {each.pk: stages[each.stage_id].fault_of(each) for each in staged if each.stage_id in stages}
    return {request_id: fault for request_id, fault in found.items() if fault}


def overtaken(stages: Iterable[FiledStage], stage: FiledStage, terms: Terms) -> str | None:
    """A sentence on the stages that would start before this one ends, if it had these terms."""
    later = (each for each in stages if stage in each.after and not (each.stopped or each.is_over))
    early = [each for each in later if each.terms and (terms.end is None or each.terms.start < terms.end)]
    return (
        f"It would still be running at the start of {listed(early, most=5)}, which must wait for it." if early else None
    )
