"""Making and changing teams."""

from typing import Annotated

from django.db import IntegrityError, transaction
from pydantic import Field

from costmodel.documents import Document, Key, Reference
from costmodel.errors import SpecError, quoted
from planner.accounts.access import require_admin
from planner.accounts.models import Team, User
from planner.names import Title


class TeamFields(Document):
    slug: Key
    name: Title
    members: Annotated[list[Reference], Field(max_length=5000)] = Field(default_factory=list)
    """User names."""


def create_team(*, user: User, fields: TeamFields) -> Team:
    require_admin(user)
    return update_team(team=Team(), fields=fields)


@transaction.atomic
def update_team(*, team: Team, fields: TeamFields) -> Team:
    members = User.objects.in_bulk(fields.members, field_name="username")
    if unknown := next((name for name in fields.members if name not in members), None):
        raise SpecError.at("members", f"Unknown user {quoted(unknown)}. Create one with: ridgeline user link USER")
    team.slug, team.name = fields.slug, fields.name
    try:
        team.save()
    except IntegrityError:
        raise SpecError.at("slug", f"The team {fields.slug} exists. Choose another slug.") from None
    team.members.set(members.values())
    return team
