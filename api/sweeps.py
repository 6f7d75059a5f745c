"""The `sweeps/` routes, and the report of a sweep's points."""

from typing import Any

import pandas as pd
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.authentication import current_user
from api.filters import ID, AnyOf, Filters, KindField, one_of
from api.idempotency import save_and_answer
from api.reports import Report
from api.resources import ID_PATTERN, ReadOnlyResourceViewSet, create_with
from api.scenarios import ScenarioSerializer, TrueOrFalse
from api.schema import StoredSpecField, component_ref
from costmodel.kinds import KINDS
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.jobs.models import Status
from planner.scenarios.services import CopyFields
from planner.sweeps.access import access_sweep, listed_sweeps
from planner.sweeps.models import Point, Sweep
from planner.sweeps.services import SweepFields, cancel_sweep, delete_sweep, prepare_point, prepare_sweep
from planner.sweeps.staleness import out_of_date_sweeps
from planner.sweeps.table import points_table


class SweepFilters(Filters):
    scenario = AnyOf("scenario", ID)
    kind = AnyOf("kind", KindField(KINDS))
    status = AnyOf("status", one_of(Status.values))
    team = AnyOf("team__slug")
    author = AnyOf("author__username")


class ListedSweepSerializer(serializers.ModelSerializer[Sweep]):
    team = serializers.CharField(source="team.slug", allow_null=True)
    author = serializers.CharField(source="author.username")
    status = serializers.ChoiceField(Status.values)
    progress = serializers.FloatField(help_text="From 0 to 1.")
    points_done = serializers.IntegerField()
    points_failed = serializers.IntegerField(help_text="Those of the done points that have an error and no figures.")
    error = serializers.CharField(allow_blank=True, help_text="Why some points were never computed.")
    finished_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Sweep
        fields: tuple[str, ...] = (
            *("id", "name", "scenario", "kind", "team", "author", "status", "progress", "error"),
            *("points_total", "points_done", "points_failed", "created_at", "finished_at", "schema_version"),
        )


class SweepSerializer(ListedSweepSerializer):
    vary = serializers.DictField(child=serializers.ListField(), help_text="Each varied field with all its values.")
    spec = StoredSpecField()

    class Meta:
        model = Sweep
        fields = (*ListedSweepSerializer.Meta.fields, "vary", "spec")


class Sweeps(ReadOnlyResourceViewSet):
    """Scenarios varied over grids, newest first. The list leaves out specs and grids."""

    filterset_class = SweepFilters
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Sweep]:
        return listed_sweeps()

    def get_serializer_class(self) -> type[ListedSweepSerializer]:
        return ListedSweepSerializer if self.action == "list" else SweepSerializer

    def find(self, user: User, key: str, *, to_change: bool) -> Sweep:
        return access_sweep(user, int(key), to_change=to_change)

    @extend_schema(request={"application/json": component_ref(SweepFields)})
    def create(self, request: Request) -> Response:
        """Start a sweep of up to 10,000 points, against the catalog as it now stands."""
        require_writer(current_user(request))
        write = prepare_sweep(user=current_user(request), fields=SweepFields.parse(request.data))
        return create_with(request, "sweep", write, SweepSerializer)

    def destroy(self, request: Request, **_: str) -> Response:
        """Stop a sweep and delete it with its points. Scenarios that were saved from it stay."""
        delete_sweep(sweep=self.get_url_object(to_change=True))
        return Response(status=status.HTTP_204_NO_CONTENT)

    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, **_: str) -> Response:
        """Stop one that is queued or running. The points that are done stay."""

        def save() -> Response:
            cancel_sweep(sweep=self.get_url_object(to_change=True))
            return self.object_response(self.get_url_object())

        return save_and_answer(request, save)

    @extend_schema(
        parameters=[OpenApiParameter("point", int, OpenApiParameter.PATH)],
        request={"application/json": component_ref(CopyFields)},
        responses={201: ScenarioSerializer},
    )
    @action(detail=True, methods=["post"], url_path=f"points/(?P<point>{ID_PATTERN})/save")
    def save(self, request: Request, point: str, **_: str) -> Response:
        """Save one point as a new scenario. An empty body will do."""
        fields = CopyFields.parse(request.data)
        write = prepare_point(user=current_user(request), sweep=self.get_url_object(), number=int(point), fields=fields)
        return create_with(request, "scenario", write, ScenarioSerializer)


class PointFilters(Filters):
    on_frontier = extend_schema_field(bool)(TrueOrFalse("on_frontier"))


class Points(Report):
    """A row for each point that is done so far. The varied fields are the columns that start with `spec.`."""

    filename = "sweep"
    filterset_class = PointFilters

    def get_queryset(self) -> Any:
        return Point.objects.none()

    def table(self, filters: Filters) -> pd.DataFrame:
        sweep, wanted = access_sweep(current_user(self.request), int(self.kwargs["id"])), filters.form.cleaned_data
        table = points_table(sweep=sweep, frontier=None if wanted["on_frontier"] == "" else wanted["on_frontier"])
        return table.assign(out_of_date=bool(out_of_date_sweeps([sweep.pk])))
