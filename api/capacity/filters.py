"""The filters that the capacity routes share."""

from typing import Any

from django.db.models import QuerySet

from api.filters import ID, AnyOf, Filters, Window, one_of
from planner.accounts.access import named_teams
from planner.capacity.access import named_pools
from planner.capacity.models import Priority, Status
from planner.capacity.terms import overlapping


class PoolAndTeamFilters(Filters):
    """Filters by pool and team. An unknown one is refused, since an empty result would make it look idle."""

    pool = AnyOf("pool__slug")
    team = AnyOf("team__slug")

    def filter_queryset(self, queryset: QuerySet[Any]) -> Any:
        given = dict(self.form.cleaned_data)
        for name, look_up in (("pool", named_pools), ("team", named_teams)):
            if given[name]:
                look_up(given[name])
        if any(window := [given.pop(name, None) for name in ("from", "to")]):
            queryset = queryset.filter(overlapping(*window))
        for name, value in given.items():
            queryset = self.filters[name].filter(queryset, value)
        return queryset


class BookingFilters(PoolAndTeamFilters, Window):
    request = AnyOf("request", ID)


class RequestFilters(PoolAndTeamFilters, Window):
    status = AnyOf("status", one_of(Status.values))
    priority = AnyOf("priority", one_of(Priority.values))
    author = AnyOf("author__username")
    plan = AnyOf("plan", ID)
    project = AnyOf("stage__project", ID)
