"""Maps scheduler accounts to teams. Records keep the account's name, so a team made later still gets its hours."""

from collections.abc import Collection
from typing import Any

from django.db.models import Case, F, QuerySet, Value, When

from planner.accounts.models import FormerName
from planner.accounts.teams import teams_by_any_name
from planner.capacity.models import UsageDay
from planner.core.names import folded

UNASSIGNED = "(unassigned)"


class Owners:
    """Whose usage is whose. When a name passes to another team, the days up to then stay with the first."""

    def __init__(self) -> None:
        self.teams = teams_by_any_name()
        """By the `owner` that `days` gives to each row."""
        formers = FormerName.objects.select_related("team")
        self._handed_over = [former for former in formers if former.team != self.teams.get(former.name)]

    def days(self, team_ids: Collection[int] | None = None) -> QuerySet[Any]:
        """The days of usage, of these teams or of all, each with an `owner`: the name that its team is under now."""
        earlier = (
            When(account=each.name, start_s__lt=each.until.timestamp(), then=Value(folded(each.team.scheduler_account)))
            for each in self._handed_over
        )
        days = UsageDay.objects.annotate(owner=Case(*earlier, default=F("account")))
        if team_ids is None:
            return days
        names = [name for name, team in self.teams.items() if team.pk in team_ids]
        return days.filter(account__in=[*names, *(each.name for each in self._handed_over)], owner__in=names)

    def slug(self, owner: str) -> str:
        return self.teams[owner].slug if owner in self.teams else UNASSIGNED
