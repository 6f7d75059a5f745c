"""Maps scheduler accounts to teams. Records keep the account's name, so a team made later still gets its hours."""

from collections.abc import Collection

from planner.accounts.teams import teams_by_any_name

UNASSIGNED = "(unassigned)"


def accounts_of(team_ids: Collection[int]) -> dict[str, int]:
    """Each name that stands for one of these teams, with the team's id."""
    return {name: team.pk for name, team in teams_by_any_name().items() if team.pk in team_ids}
