"""Making and changing teams."""

from typing import Annotated, Literal

from django.db import IntegrityError, transaction
from pydantic import Field

from costmodel.core.documents import CaseFolded, Document, Key, Reference
from costmodel.core.errors import SpecError, quoted
from costmodel.core.quantities import Number
from planner.accounts.access import require_admin
from planner.accounts.models import Team, User
from planner.core.names import SchedulerName, Title, folded


class TeamFields(Document):
    slug: Key
    name: Title
    members: Annotated[list[Reference], Field(max_length=5000)] = Field(default_factory=list)
    """User names."""
    account: Annotated[SchedulerName, CaseFolded] = ""
    """The team's account in the scheduler, if that is not its slug."""
    budget_gpu_hours: Annotated[Number, Field(ge=0, le=1e12)] | None = None
    """For each period."""
    budget_period: Annotated[Literal["month", "quarter", "year"], CaseFolded] = "quarter"


def create_team(*, user: User, fields: TeamFields) -> Team:
    require_admin(user)
    return update_team(team=Team(), fields=fields)


@transaction.atomic
def update_team(*, team: Team, fields: TeamFields) -> Team:
    members = User.objects.in_bulk(fields.members, field_name="username")
    if unknown := next((name for name in fields.members if name not in members), None):
        raise SpecError.at("members", f"Unknown user {quoted(unknown)}. Create one with: ridgeline user link USER")
    team.slug, team.name, team.account = fields.slug, fields.name, fields.account
    team.budget_gpu_hours, team.budget_period = fields.budget_gpu_hours, fields.budget_period
    try:
        team.save()
    except IntegrityError:
        raise SpecError.at("slug", f"The team {fields.slug} exists. Choose another slug.") from None
    others = Team.objects.exclude(pk=team.pk)
    if clash := next((other for other in others if other.scheduler_account == team.scheduler_account), None):
        raise SpecError.at("account", f"The team {clash} has the account {clash.scheduler_account}. Give another.")
    team.members.set(members.values())
    return team


def teams_by_any_name() -> dict[str, Team]:
    """Teams by each lower-case name that an imported file may use. An account beats a slug, and a slug a name."""
    teams = list(Team.objects.all())
    return {folded(getattr(team, name)): team for name in ("name", "slug", "scheduler_account") for team in teams}
