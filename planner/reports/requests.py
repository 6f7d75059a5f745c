"""The requests and bookings reports. Their columns are the same whatever the rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import pandas as pd
from django.conf import settings
from django.db.models import QuerySet

from planner.capacity.access import named_pools
from planner.capacity.calendar import shortfalls
from planner.capacity.ledger.by_booking import BookingUsage, usage_by_booking
from planner.capacity.models import Booking, Request, Status
from planner.capacity.rates import booking_cost_usd, cost_usd, rate_to_grant
from planner.capacity.stage_order import faults
from planner.capacity.standing import finding, overruns, stored_check
from planner.capacity.terms import Terms
from planner.reports.limits import check_row_limit

Row = TypeVar("Row", Request, Booking)
Columns = Mapping[str, Callable[[Any], object]]

_WORKLOAD = ("fits", "asked_over_needed", "planned_gpu_hours", "implied_mfu", "needed_gpus")


def requests_report(*, requests: QuerySet[Request]) -> pd.DataFrame:
    """A row for each request: what was asked for, what its check found, and what was granted.

    Once it has a booking, its cost is that of the hours really held.
    """
    pools, rows = {pool.pk: pool for pool in named_pools([])}, _all_of(requests)
    out_of_order = faults(rows)

    def asked(request: Request) -> float | None:
        return Terms.of(request).in_whole_nodes(request.pool).gpu_hours

    def cost(request: Request) -> float | None:
        if hasattr(request, "booking"):
            return booking_cost_usd(request.booking)
        return cost_usd(asked(request), rate_to_grant(pools[request.pool_id], request.start))

    def granted(name: str) -> Callable[[Request], object]:
        return lambda request: getattr(getattr(request, "booking", None), name, None)

    columns: Columns = {
        "request_id": lambda request: request.pk,
        "team": lambda request: request.team.slug,
        "pool": lambda request: request.pool.slug,
        "accelerator": lambda request: request.pool.accelerator_id,
        "author": lambda request: request.author.username,
        **_attributes(
            "status", "priority", "kind", "purpose", "plan_id", "gpus", "start", "end", "runs", "contingency"
        ),
        "amends_request_id": lambda request: request.amends and request.amends.request_id,
        "asked_gpu_hours": asked,
        "cost_usd": cost,
        "verdict": lambda request: finding(request).verdict,
        "summary": lambda request: finding(request).summary,
        **{name: _finding(name) for name in _WORKLOAD},
        "granted_gpus": granted("gpus"),
        "granted_start": granted("start"),
        "granted_end": granted("granted_end"),
        **_attributes("created_at", "updated_at", "whole_run"),
        **{name: _finding(name) for name in ("whole_run_gpu_hours", "spare_gpus")},
        "project_id": lambda request: request.stage and request.stage.project_id,
        "stage": lambda request: request.stage and request.stage.name,
        "out_of_order": lambda request: out_of_order.get(request.pk),
    }
    return _table(rows, columns)


def bookings_report(*, bookings: QuerySet[Booking]) -> pd.DataFrame:
    """A row for each booking, with its planned, booked and used GPU-hours."""
    rows = _all_of(bookings.select_related("team", "pool", "request", "progress"))
    usages, short = usage_by_booking(rows), shortfalls(rows)

    def usage(name: str) -> Callable[[Booking], object]:
        return lambda booking: getattr(usages.get(booking.pk, BookingUsage()), name)

    columns: Columns = {
        "request_id": lambda booking: booking.request_id,
        "team": lambda booking: booking.team.slug,
        "pool": lambda booking: booking.pool.slug,
        "accelerator": lambda booking: booking.pool.accelerator_id,
        "purpose": lambda booking: booking.request.purpose,
        "status": lambda booking: booking.request.status,
        **_attributes("phase", "gpus", "start", "end"),
        "planned_gpu_hours": lambda booking: stored_check(booking.request)["planned_gpu_hours"],
        "booked_gpu_hours": lambda booking: Terms.of(booking).gpu_hours,
        **{name: usage(name) for name in ("measured_gpu_hours", "used_gpu_hours", "used_share")},
        "idle": usage("is_idle"),
        "short_gpus": lambda booking: short[booking.pk],
        "cost_usd": booking_cost_usd,
        **_attributes("usd_per_gpu_hour"),
        "projected_end": lambda booking: booking.progress and booking.progress.projected_end,
        "overruns": lambda booking: booking.progress and _is_last(booking) and overruns(booking.progress, booking.end),
    }
    return _table(rows, columns)


def _is_last(booking: Booking) -> bool:
    return booking.request.status == Status.APPROVED


def _attributes(*names: str) -> Columns:
    return {name: attrgetter(name) for name in names}


def _finding(name: str) -> Callable[[Request], object]:
    return lambda request: request.workload.get(name)


def _all_of(rows: QuerySet[Row]) -> Sequence[Row]:
    check_row_limit(rows[: settings.REPORT_MAX_ROWS + 1].count(), "Narrow it with from, to, pool or team.")
    return list(rows)


def _table(rows: Iterable[object], columns: Columns) -> pd.DataFrame:
    return pd.DataFrame([[cell(row) for cell in columns.values()] for row in rows], columns=list(columns), dtype=object)
