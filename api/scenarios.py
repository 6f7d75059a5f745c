"""`scenarios/`."""

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.filters import ScenarioFilters
from api.plans import PlanStatusSerializer
from api.resources import ID_PATTERN, Writable
from api.schema import StoredSpecField
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.scenarios.access import access_scenario, readable_scenarios
from planner.scenarios.models import Scenario
from planner.scenarios.plans import queue_plan
from planner.scenarios.services import ScenarioFields, create_scenario, delete_scenario, update_scenario


class ScenarioSerializer(serializers.ModelSerializer[Scenario]):
    team = serializers.CharField(source="team.slug", allow_null=True)
    author = serializers.CharField(source="author.username")
    spec = StoredSpecField()
    plan = PlanStatusSerializer(help_text="The newest plan.")

    class Meta:
        model = Scenario
        fields = ("id", "name", "kind", "team", "author", "plan", "spec", "schema_version", "created_at", "updated_at")


class Scenarios(Writable):
    """Named, editable specs, newest first. Saving a new or changed spec queues a plan."""

    document = ScenarioFields
    serializer_class = ScenarioSerializer
    filterset_class = ScenarioFilters
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Scenario]:
        return readable_scenarios()

    def find(self, user: User, key: str, *, to_change: bool) -> Scenario:
        return access_scenario(user, int(key), to_change=to_change)

    def require_creator(self, user: User) -> None:
        require_writer(user)

    def add(self, user: User, fields: ScenarioFields) -> Scenario:
        return create_scenario(user=user, fields=fields)

    def change(self, user: User, row: Scenario, fields: ScenarioFields) -> Scenario:
        return update_scenario(user=user, scenario=row, fields=fields)

    def remove(self, row: Scenario) -> None:
        delete_scenario(scenario=row)

    @action(detail=True, methods=["post"])
    def rerun(self, request: Request, **_: str) -> Response:
        """Queue a new plan of the same spec, with today's catalog and cost model."""
        with transaction.atomic():
            scenario = self.locked()
            queue_plan(scenario=scenario)
        return self.show(scenario)
