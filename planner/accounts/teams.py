"""Making and changing teams."""

from typing import Annotated, Literal

from django.db import IntegrityError, transaction
from pydantic import Field

from costmodel.core.documents import CaseFolded, Document, Key, Name, Reference
from costmodel.core.errors import SpecError, quoted
from costmodel.core.quantities import Dollars, Number
from planner.accounts.access import require_admin
from planner.accounts.models import FormerName, Team, User
from planner.core.moments import now
from planner.core.names import SchedulerName, Title, folded

_BUDGET = Field(ge=0, le=1e12)


class TeamFields(Document):
    slug: Key
    name: Title
    members: Annotated[list[Reference], Field(max_length=5000)] = Field(default_factory=list)
    """User names."""
    account: Annotated[SchedulerName, CaseFolded] = ""
    """The team's account in the scheduler, if that is not its slug."""
    former_names: Annotated[list[Name], Field(max_length=1000)] | None = None
    """Its earlier slugs, accounts and names, which are kept as they change. Leave one out to give up its hours."""
    cost_centre: Annotated[Name, Field(max_length=100)] = ""
    """Finance's code for the team, which the chargeback shows."""
    budget_gpu_hours: Annotated[Number, _BUDGET] | None = None
    """For each period."""
    budget_usd: Annotated[Dollars, _BUDGET] | None = None
    """For each period. Bookings draw on either budget, and so does use outside them."""
    budget_period: Annotated[Literal["month", "quarter", "year"], CaseFolded] = "quarter"
    weight: Annotated[Number, Field(ge=0.001, le=1e6)] = 1
    """When a pool's queue is allocated, a team with twice the weight is due twice the GPU-hours."""


def create_team(*, user: User, fields: TeamFields) -> Team:
    require_admin(user)
    return update_team(team=Team(), fields=fields)


@transaction.atomic
def update_team(*, team: Team, fields: TeamFields) -> Team:
    members = User.objects.in_bulk(fields.members, field_name="username")
    if unknown := next((name for name in fields.members if name not in members), None):
        raise SpecError.at("members", f"Unknown user {quoted(unknown)}. Create one with: ridgeline user link USER")
    held_before, meant_before = teams_by_present_name(), teams_by_any_name()
    for name, value in fields.model_dump(exclude={"members", "former_names"}).items():
        setattr(team, name, value)
    try:
        team.save()
    except IntegrityError:
        raise SpecError.at("slug", f"The team {fields.slug} exists. Choose another slug.") from None
    others = Team.objects.exclude(pk=team.pk)
    if clash := next((other for other in others if other.scheduler_account == team.scheduler_account), None):
        raise SpecError.at("account", f"The team {clash} has the account {clash.scheduler_account}. Give another.")
    team.members.set(members.values())
    if fields.former_names is not None:
        _set_former_names(team, set(map(folded, fields.former_names)))
    held = teams_by_present_name()
    FormerName.objects.bulk_create(
        FormerName(team=owner, name=name, until=now())
        for name, owner in meant_before.items()
        if held.get(name) != owner and (name in held_before or name in held)
    )
    return team


def _set_former_names(team: Team, names: set[str]) -> None:
    team.former_names.exclude(name__in=names).delete()
    added = sorted(names - set(team.former_names.values_list("name", flat=True)))
    if taken := next((name for name in added if teams_by_any_name().get(name, team) != team), None):
        raise SpecError.at("former_names", f"{quoted(taken)} is, or was, the team {teams_by_any_name()[taken]}'s.")
    FormerName.objects.bulk_create(FormerName(team=team, name=name, until=now()) for name in added)


def teams_by_any_name() -> dict[str, Team]:
    """Teams by each lower-case name that an imported file may use. A former name means whoever had it last."""
    return {former.name: former.team for former in FormerName.objects.select_related("team")} | teams_by_present_name()


def teams_by_present_name() -> dict[str, Team]:
    """Teams by their lower-case accounts, slugs and names. An account beats a slug, and a slug a name."""
    teams = list(Team.objects.all())
    return {folded(getattr(team, name)): team for name in ("name", "slug", "scheduler_account") for team in teams}
