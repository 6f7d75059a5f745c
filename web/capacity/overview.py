"""The fleet at a glance, and what waits for this user."""

from dataclasses import replace
from itertools import zip_longest

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from planner.accounts.access import can_review, can_write
from planner.accounts.models import User
from planner.capacity.access import access_pool, listed_requests, named_pools, review_queue
from planner.capacity.ledger.by_booking import usage_by_booking
from planner.capacity.models import EDITABLE, Booking, Pool
from planner.capacity.stage_order import faults
from planner.capacity.terms import holding, overlapping
from planner.core.moments import now
from planner.reports.fleet import pools_report
from planner.reports.utilization import window_with_defaults
from web.capacity.lists import of_user, with_shortfalls
from web.capacity.timeline import timelines
from web.charts import Chart
from web.pages import page

MAX_LISTED = 5
DRAWN_AT_ONCE = 3
"""The other pools' charts are fetched as they scroll into view."""
_TOTALS = ("capacity_gpus", "booked_gpus", "free_gpus", "pending_requests")


@page
def overview(request: HttpRequest, user: User) -> HttpResponse:
    pools = named_pools([])
    standings = pools_report(pools=pools).to_dict("records")
    charts = _charts(pools[:DRAWN_AT_ONCE])
    own = listed_requests().filter(of_user(user)) if can_write(user) else listed_requests().none()
    to_review = list(review_queue()[:MAX_LISTED]) if can_review(user) else []
    to_finish = list(own.filter(status__in=EDITABLE)[:MAX_LISTED])
    booked_stages = list(own.filter(booking__in=Booking.objects.filter(overlapping(now())), stage__isnull=False))
    out_of_order = faults([*to_review, *to_finish, *booked_stages])
    context = {
        "pools": list(zip_longest(pools, standings, charts)),
        "totals": {name: sum(standing[name] for standing in standings) for name in _TOTALS},
        "to_review": with_shortfalls(to_review),
        "to_finish": to_finish,
        "to_move": [each for each in reversed(booked_stages) if each.pk in out_of_order][:MAX_LISTED],
        "faults": out_of_order,
        "idle": _idle(user)[:MAX_LISTED] if can_write(user) else [],
    }
    return render(request, "web/capacity/overview.html", context)


@page
def pool_chart(request: HttpRequest, user: User, slug: str) -> HttpResponse:
    return render(request, "web/parts/chart.html", {"chart": _charts([access_pool(user, slug)])[0]})


def _charts(pools: list[Pool]) -> list[Chart]:
    """Each pool's timeline chart, without the table that the pool's own page has."""
    return [
        replace(timeline.chart(pool.name, "GPUs booked and asked for, and the pool’s size.", height=210), table=None)
        for pool, timeline in zip(pools, timelines(pools, *window_with_defaults(None, None, "day")), strict=True)
    ]


def _idle(user: User) -> list[tuple[Booking, float | None]]:
    """The running bookings that this user could release, largest first, each with the share that it has used."""
    running = Booking.objects.filter(holding(now())).select_related("team", "pool", "request").order_by("-gpus")
    bookings = list(running if can_review(user) else running.filter(team__in=user.teams.all()))
    usages = usage_by_booking(bookings)
    return [(each, usages[each.pk].used_share) for each in bookings if each.pk in usages and usages[each.pk].is_idle]
