"""The `scenarios/` routes and their filters."""

from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.authentication import current_user
from api.filters import AnyOf, ScenarioFilters
from api.plans import PlanStatusSerializer
from api.resources import ID_PATTERN, PreparedResourceViewSet, create_with
from api.schema import StoredSpecField, component_ref
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.capacity.plan_deletion import delete_scenario_and_unlink_drafts
from planner.core.editing import Write
from planner.scenarios.access import access_scenario, readable_scenarios
from planner.scenarios.models import Scenario
from planner.scenarios.search import matching
from planner.scenarios.services import (
    CopyFields,
    ScenarioFields,
    prepare_clone,
    prepare_new_scenario,
    prepare_rerun,
    prepare_update,
)


class TrueOrFalse(django_filters.TypedChoiceFilter):  # type: ignore[misc]
    """A strict boolean filter. django-filter's BooleanFilter treats a mistyped value as no filter at all."""

    def __init__(self, field_name: str, **options: Any) -> None:
        super().__init__(
            field_name,
            choices=[("true", "true"), ("false", "false")],
            coerce=lambda text: text == "true",
            error_messages={"invalid_choice": "Give true or false."},
            **options,
        )


class LibraryFilters(ScenarioFilters):
    search = django_filters.CharFilter(
        method=lambda rows, _, text: matching(rows, text),
        max_length=200,
        help_text="Words that must all be in the name, tags, owner, kind, model, hardware or spec.",
    )
    tag = AnyOf("tags__name", distinct=True)
    archived = TrueOrFalse("archived")


class ScenarioSerializer(serializers.ModelSerializer[Scenario]):
    team = serializers.CharField(source="team.slug", allow_null=True)
    author = serializers.CharField(source="author.username")
    spec = StoredSpecField()
    tags = serializers.ListField(child=serializers.CharField(), source="tags.all")
    plan = PlanStatusSerializer(help_text="The newest plan.")

    class Meta:
        model = Scenario
        fields = (
            *("id", "name", "kind", "team", "author", "tags", "archived", "plan"),
            *("spec", "schema_version", "created_at", "updated_at"),
        )


class Scenarios(PreparedResourceViewSet):
    """Named, editable specs, newest first. Saving a new or changed spec queues a plan."""

    document = ScenarioFields
    serializer_class = ScenarioSerializer
    filterset_class = LibraryFilters
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Scenario]:
        return readable_scenarios()

    def find(self, user: User, key: str, *, to_change: bool) -> Scenario:
        return access_scenario(user, int(key), to_change=to_change)

    def require_creator(self, user: User) -> None:
        require_writer(user)

    def prepare_add(self, user: User, fields: ScenarioFields) -> Write[Scenario]:
        return prepare_new_scenario(user=user, fields=fields)

    def prepare_change(self, user: User, row: Scenario, fields: ScenarioFields) -> Write[Scenario]:
        return prepare_update(user=user, scenario=row, fields=fields)

    def remove(self, row: Scenario) -> None:
        delete_scenario_and_unlink_drafts(user=current_user(self.request), scenario=row)

    @action(detail=True, methods=["post"])
    def rerun(self, request: Request, **_: str) -> Response:
        """Queue a new plan of the same spec, with today's catalog and cost model."""
        return self.respond_to_change(lambda scenario: prepare_rerun(scenario=scenario))

    @extend_schema(request={"application/json": component_ref(CopyFields)}, responses={201: ScenarioSerializer})
    @action(detail=True, methods=["post"])
    def clone(self, request: Request, **_: str) -> Response:
        """Save a copy of your own, with the same spec and tags. An empty body will do."""
        write = prepare_clone(
            user=current_user(request), scenario=self.get_url_object(), fields=CopyFields.parse(request.data)
        )
        return create_with(request, "scenario", write, ScenarioSerializer)
