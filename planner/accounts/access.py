"""Permission checks for each role, and the access functions that look up a team, a user or a token."""

from collections.abc import Collection

from django.db.models import Q, QuerySet

from costmodel.core.errors import quoted
from planner.accounts.models import Role, Team, Token, User
from planner.core.errors import Forbidden, NotFound
from planner.core.names import named


def is_admin(user: User) -> bool:
    return user.role == Role.ADMIN


def can_write(user: User) -> bool:
    return user.role != Role.VIEWER


def require_writer(user: User) -> None:
    if not can_write(user):
        raise Forbidden("Viewers can read but not change things. Ask an admin for the member role.")


def can_review(user: User) -> bool:
    return user.role in (Role.REVIEWER, Role.ADMIN)


def require_reviewer(user: User) -> None:
    if not can_review(user):
        raise Forbidden("Only a reviewer or an admin can decide a request.")


def require_admin(user: User) -> None:
    if not is_admin(user):
        raise Forbidden("Only an admin can do this.")


def teams_to_act_for(user: User) -> QuerySet[Team]:
    return Team.objects.all() if is_admin(user) else user.teams.all()


def require_team(user: User, team: Team) -> None:
    if not teams_to_act_for(user).contains(team):
        raise Forbidden(f"Only members of the team {team.slug} can do this. Ask an admin to add you.")


def named_teams(slugs: Collection[str]) -> list[Team]:
    """The teams in a `team` field or filter, or all of them if it names none."""
    return named(Team.objects.all(), slugs, field="team")


def team_to_act_for(user: User, slug: str) -> Team:
    """The team named in the `team` field of something that the user is writing."""
    (team,) = named_teams([slug])
    require_team(user, team)
    return team


def readable_teams() -> QuerySet[Team]:
    return Team.objects.prefetch_related("members", "former_names")


def access_team(user: User, slug: str, *, to_change: bool = False) -> Team:
    """Looks up a team. `to_change` needs an admin and a transaction, and locks the row until that ends."""
    team = (Team.objects.select_for_update() if to_change else readable_teams()).filter(slug=slug.lower()).first()
    if team is None:
        raise NotFound(f"There is no team {quoted(slug)}.")
    if to_change:
        require_admin(user)
    return team


def readable_users(user: User) -> QuerySet[User]:
    """All users, for an admin. Anyone else is refused, since users have email addresses."""
    require_admin(user)
    return User.objects.prefetch_related("teams")


def access_user(user: User, user_id: int, *, to_change: bool = False) -> User:
    """Looks up a user, for an admin.

    `to_change` needs a transaction. It locks the admins' rows too, or two could each demote the other.
    """
    users = readable_users(user)
    if to_change:
        list(User.objects.filter(Q(role=Role.ADMIN) | Q(pk=user_id)).order_by("pk").select_for_update(no_key=True))
    found = users.filter(pk=user_id).first()
    if found is None:
        raise NotFound(f"There is no user {user_id}.")
    return found


def access_token(user: User, token_id: int) -> Token:
    """Looks up one of the user's own tokens or, for an admin, anyone's."""
    token = (Token.objects.all() if is_admin(user) else user.tokens.all()).filter(pk=token_id).first()
    if token is None:
        raise NotFound("There is no such token. It may have been revoked already.")
    return token
