"""Prometheus's gauges. They are read from the database at each scrape, so every process gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from django.db.models import Count, Min, Sum
from django.utils import timezone
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from costmodel.core.units import HOUR_S
from planner.accounts.access import named_teams
from planner.capacity.access import named_pools
from planner.capacity.calendar import capacity, pending_requests
from planner.capacity.models import Booking
from planner.capacity.terms import holding
from planner.capacity.usage.accounts import Owners
from planner.core.moments import now
from planner.jobs.models import UNFINISHED, Job, Status
from planner.reports.fleet import teams_report

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_HOLDER = ("pool", "team")


def metrics() -> bytes:
    registry = CollectorRegistry()
    registry.register(_Gauges())
    return generate_latest(registry)


class _Gauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _fleet()
        yield from _budgets()
        yield from _jobs()


def _gauge(
    name: str, meaning: str, labels: Sequence[str], values: Mapping[tuple[str, ...], float]
) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"ridgeline_{name}", meaning, labels=labels)
    for key, value in sorted(values.items()):
        gauge.add_metric(key, value)
    return gauge


def _fleet() -> Iterator[GaugeMetricFamily]:
    pools, at, owners = named_pools([]), now(), Owners()
    sizes: dict[tuple[str, ...], float] = {(pool.slug,): float(capacity(pool).at(at.timestamp())) for pool in pools}
    yield _gauge("capacity_gpus", "GPUs in the pool now.", ["pool"], sizes)
    for name, meaning, rows, total in (
        ("booked_gpus", "GPUs booked now.", Booking.objects.filter(holding(at)), Sum("gpus")),
        ("pending_requests", "Requests that wait for a decision.", pending_requests(pools), Count("id")),
        ("pending_gpus", "GPUs that those requests ask for, whenever.", pending_requests(pools), Sum("gpus")),
    ):
        totals = rows.order_by().values_list("pool__slug", "team__slug").annotate(total)
        yield _gauge(name, meaning, _HOLDER, {(pool, team): value for pool, team, value in totals})
    used = Counter[tuple[str, ...]]()
    for pool, owner, gpu_seconds in owners.days().values_list("pool__slug", "owner").annotate(Sum("gpu_seconds")):
        used[pool, owners.slug(owner)] += gpu_seconds / HOUR_S
    yield _gauge("used_gpu_hours", "All the usage that has been imported.", _HOLDER, used)


def _budgets() -> Iterator[GaugeMetricFamily]:
    table = teams_report(teams=[team for team in named_teams([]) if team.budget_gpu_hours is not None])
    for name, column, meaning in (
        ("budget_gpu_hours", "budget_gpu_hours", "The team's budget for this period."),
        ("budget_left_gpu_hours", "left_gpu_hours", "What bookings and unbooked use leave of it."),
    ):
        yield _gauge(name, meaning, ["team"], {(team,): value for team, value in table[["team", column]].to_numpy()})


def _jobs() -> Iterator[GaugeMetricFamily]:
    jobs = Job.objects.filter(status__in=UNFINISHED).values_list("status").annotate(Count("id"), Min("created_at"))
    found = {status: (count, (timezone.now() - oldest).total_seconds()) for status, count, oldest in jobs}
    for status in (Status.QUEUED, Status.RUNNING):
        count, age_s = found.get(status, (0, 0))
        yield _gauge(f"jobs_{status}", f"Jobs that are {status}.", [], {(): count})
        yield _gauge(f"oldest_{status}_job_age_seconds", "Since the oldest of them was made.", [], {(): max(age_s, 0)})
