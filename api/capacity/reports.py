"""The capacity reports."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from django_filters import CharFilter

from api.capacity.filters import BookingFilters, PoolAndTeamFilters, RequestFilters
from api.filters import AnyOf, Choice, Filters, Window, validated_data
from api.reports import Report
from planner.accounts.access import named_teams
from planner.capacity.access import listed_requests, named_pools
from planner.capacity.models import Booking
from planner.reports import chargeback
from planner.reports.fleet import pools_report, teams_report
from planner.reports.procurement import Prices, procurement_report, purchases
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
        return utilization_report(**_selected(given), step=given["step"] or "day", by=given["by"] or "pool")


class ChargebackFilters(PoolAndTeamFilters, Window):
    step = Choice(chargeback.STEPS, help_text="By default month.")


class ChargebackReport(CapacityReport):
    """Booked, used, idle and unbooked hours with their dollars, in a row for each step of time, team and pool."""

    filename = "chargeback"
    filterset_class = ChargebackFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        given = validated_data(filters)
        return chargeback.chargeback_report(**_selected(given), step=given["step"] or "month")


def _selected(given: Mapping[str, Any]) -> dict[str, Any]:
    teams = named_teams(given["team"]) if given["team"] else ()
    return {"pools": named_pools(given["pool"]), "teams": teams, "start": given["from"], "end": given["to"]}


class PoolFilters(Filters):
    pool = AnyOf("pool__slug")


class PoolsReport(CapacityReport):
    """A row a pool: how it stands now, and when demand first exceeds its supply."""

    filename = "pools"
    filterset_class = PoolFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        return pools_report(pools=named_pools(validated_data(filters)["pool"]))


class ProcurementFilters(PoolFilters, Window):
    reserved_usd = CharFilter(help_text=Prices.model_fields["reserved_usd"].description)
    on_demand_usd = CharFilter(help_text=Prices.model_fields["on_demand_usd"].description)


class ProcurementReport(CapacityReport):
    """A row a pool: the GPUs to reserve and the hours to rent for the demand that it cannot meet.

    By default the window is the 90 days from today.
    """

    filename = "procurement"
    filterset_class = ProcurementFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        given = validated_data(filters)
        prices = Prices.parse({name: given[name] or None for name in Prices.model_fields})
        pools = named_pools(given["pool"])
        return procurement_report(purchases(pools=pools, start=given["from"], end=given["to"], prices=prices))


class TeamFilters(Filters):
    team = AnyOf("team__slug")


class TeamsReport(CapacityReport):
    """A row a team: its budgets, and its hours and dollars in the period that holds today."""

    filename = "teams"
    filterset_class = TeamFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        return teams_report(teams=named_teams(validated_data(filters)["team"]))
