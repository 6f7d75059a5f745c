"""A pool's page: its calendar, its bookings and its exports."""

from datetime import datetime
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from planner.accounts.models import User
from planner.capacity.access import access_pool, review_queue
from planner.capacity.levels import Level
from planner.capacity.models import Booking, Pool
from planner.capacity.prometheus.sources import source_of
from planner.capacity.stage_order import faults
from planner.capacity.terms import moment, overlapping
from planner.capacity.usage.coverage import covered_windows
from planner.core.moments import DAY, midnight, now
from planner.reports.fleet import pools_report
from planner.reports.requests import bookings_report
from planner.reports.utilization import utilization_report
from web.account.editing import api_command
from web.capacity.lists import QUEUE_PAGE_SIZE, with_shortfalls
from web.capacity.timeline import daily, timelines
from web.capacity.windows import WindowForm, report_query
from web.pages import page

PAGE_SIZE = 50


@page
def pool_detail(request: HttpRequest, user: User, slug: str) -> HttpResponse:
    pool, form = access_pool(user, slug), WindowForm(request.GET)
    start, end = form.window()
    (standing,), (timeline,) = pools_report(pools=[pool]).to_dict("records"), timelines([pool], start, end)
    bookings = pool.bookings.filter(overlapping(start, end)).select_related("team", "request__stage")
    shown = Paginator(bookings, PAGE_SIZE).get_page(request.GET.get("page"))
    description = "GPUs booked by each team, with waiting requests on top. The space under the pool’s size is free."
    if used := _used(pool, start, end):
        description += " The dotted line is what was used, where an import covers it."
    waiting = list(review_queue().filter(pool=pool)[:QUEUE_PAGE_SIZE])
    context = {
        "pool": pool,
        "standing": standing,
        "prometheus": source_of(pool),
        "form": form,
        "query": report_query(start, end, pool=pool.slug),
        "timeline": timeline.chart("Calendar", description, height=340, used=used),
        "page": shown,
        "bookings": _booking_rows(list(shown), start, end),
        "now_at": _place(now(), start, end) if start < now() < end else None,
        "slurm_command": api_command(request, f"exports/slurm/?pool={pool.slug}", "-o reservations.sh"),
        "kueue_command": api_command(request, f"exports/kueue/?pool={pool.slug}", "-o queues.yaml"),
        "waiting": with_shortfalls(waiting),
        "faults": faults([*waiting, *(booking.request for booking in shown)]),
    }
    return render(request, "web/capacity/pool.html", context, status=form.http_status)


def _used(pool: Pool, start: datetime, end: datetime) -> list[Level]:
    """The pool's mean GPUs in use each day, for each run of whole days that its imports cover."""
    covered = [
        (max(start, midnight(moment(start_s - 1)) + DAY), min(end, midnight(moment(end_s))))
        for start_s, end_s in covered_windows([pool.pk]).get(pool.pk, [])
    ]
    if not (covered := [(since, until) for since, until in covered if since < until]):
        return []
    report = utilization_report(pools=[pool], start=covered[0][0], end=covered[-1][1])
    runs = (report[report["time"].between(since, until, inclusive="left")] for since, until in covered)
    return [daily(days["time"].tolist(), days["used_gpu_hours"].tolist()) for days in runs]


def _booking_rows(bookings: list[Booking], start: datetime, end: datetime) -> list[dict[Any, Any]]:
    report = bookings_report(bookings=Booking.objects.filter(pk__in=[booking.pk for booking in bookings]))
    names = {booking.team.slug: booking.team.name for booking in bookings}
    rows = report.to_dict("records")
    for row in rows:
        left, right = _place(row["start"], start, end), _place(row["end"] or end, start, end)
        row |= {"team_name": names[row["team"]], "left": left, "width": max(round(right - left, 2), 0.5)}
    return rows


def _place(at: datetime, start: datetime, end: datetime) -> float:
    """A time's position in the window, as a percentage."""
    return round(100 * min(max((at - start) / (end - start), 0), 1), 2)
