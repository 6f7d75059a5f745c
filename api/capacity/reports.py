"""The capacity reports."""

from typing import Any

import pandas as pd

from api.capacity.filters import BookingFilters, PoolAndTeamFilters, RequestFilters
from api.filters import AnyOf, Choice, Filters, Window, validated_data
from api.reports import Report
from planner.accounts.access import named_teams
from planner.capacity.access import listed_requests, named_pools
from planner.capacity.models import Booking
from planner.reports.fleet import pools_report, teams_report
from planner.reports.requests import bookings_report, requests_report
from planner.reports.utilization import GROUPINGS, STEPS, utilization_report


class RequestsReport(Report):
    """A row a request, newest first. `from` and `to` keep those whose window overlaps."""

    filename = "requests"
    filterset_class = RequestFilters

    def get_queryset(self) -> Any:
        return listed_requests()

    def table(self, filters: Filters) -> pd.DataFrame:
        return requests_report(requests=filters.qs)


class CapacityReport(Report):
    def get_queryset(self) -> Any:
        return Booking.objects.all()


class BookingsReport(CapacityReport):
    """A row a booking, with planned, booked and used GPU-hours side by side."""

    filename = "bookings"
    filterset_class = BookingFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        return bookings_report(bookings=filters.qs)


class UtilizationFilters(PoolAndTeamFilters, Window):
    step = Choice(list(STEPS), help_text="By default day.")
    by = Choice(GROUPINGS, help_text="By default pool.")


class UtilizationReport(CapacityReport):
    """Capacity, booked, pending and used, with a row for each step of time and each pool or team."""

    filename = "utilization"
    filterset_class = UtilizationFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        given = validated_data(filters)
        return utilization_report(
            pools=named_pools(given["pool"]),
            teams=named_teams(given["team"]) if given["team"] else (),
            start=given["from"],
            end=given["to"],
            step=given["step"] or "day",
            by=given["by"] or "pool",
        )


class PoolFilters(Filters):
    pool = AnyOf("pool__slug")


class PoolsReport(CapacityReport):
    """A row a pool: how it stands now, and when demand first exceeds its supply."""

    filename = "pools"
    filterset_class = PoolFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        return pools_report(pools=named_pools(validated_data(filters)["pool"]))


class TeamFilters(Filters):
    team = AnyOf("team__slug")


class TeamsReport(CapacityReport):
    """A row a team: its budget, and its hours in the period that holds today."""

    filename = "teams"
    filterset_class = TeamFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        return teams_report(teams=named_teams(validated_data(filters)["team"]))
