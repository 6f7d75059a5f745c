"""The `teams/` routes and their serializer."""

from django.db.models import QuerySet
from rest_framework import serializers

from api.resources import KEY_PATTERN, ResourceViewSet
from planner.accounts.access import access_team, readable_teams, require_admin
from planner.accounts.models import FormerName, Team, User
from planner.accounts.teams import TeamFields, create_team, update_team


class TeamSerializer(serializers.ModelSerializer[Team]):
    members = serializers.SlugRelatedField[User](slug_field="username", many=True, read_only=True)
    former_names = serializers.SlugRelatedField[FormerName](slug_field="name", many=True, read_only=True)

    class Meta:
        model = Team
        fields = (
            *("slug", "name", "members", "account", "former_names", "cost_centre"),
            *("budget_gpu_hours", "budget_usd", "budget_period", "updated_at", "weight"),
        )


class Teams(ResourceViewSet):
    """A team's members may change its scenarios and requests. Admins write teams."""

    document = TeamFields
    serializer_class = TeamSerializer
    lookup_field = "slug"
    lookup_value_regex = KEY_PATTERN

    def get_queryset(self) -> QuerySet[Team]:
        return readable_teams()

    def find(self, user: User, key: str, *, to_change: bool) -> Team:
        return access_team(user, key, to_change=to_change)

    def require_creator(self, user: User) -> None:
        require_admin(user)

    def add(self, user: User, fields: TeamFields) -> Team:
        return create_team(user=user, fields=fields)

    def change(self, user: User, row: Team, fields: TeamFields) -> Team:
        return update_team(team=row, fields=fields)
