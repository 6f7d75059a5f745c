"""`runs/` and `calibrations/`, and the routes of a cluster that add to them."""

from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import AnyOf, Filters, KindField, one_of, refuse_unknown_parameters
from api.jobs import JobFields, JobResource
from api.parsing import is_dry_run, uploaded
from api.resources import ID_PATTERN, ReadOnlyResourceViewSet, create_with
from api.schema import DRY_RUN, component_ref
from costmodel.calibration.cluster_report import FitReport
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.calibrations.access import access_calibration, access_run, readable_calibrations, readable_runs
from planner.calibrations.fitting import queue_calibration, switch_calibration
from planner.calibrations.models import KINDS, Calibration, MeasuredRun
from planner.calibrations.readers.drafts import MAX_FILE_BYTES, RunSettings
from planner.calibrations.runs import RecordedRuns, record_runs, remove_runs
from planner.jobs.models import Status

RUNS_BODY = dict.fromkeys(("text/csv", "text/plain", "application/octet-stream"), OpenApiTypes.BINARY)
RUNS_PARAMETERS = [
    DRY_RUN,
    OpenApiParameter("file", str, description="A name to keep with the runs."),
    *(OpenApiParameter(name, str, description="Where the file does not say.") for name in RunSettings.model_fields),
]


class RunFilters(Filters):
    cluster = AnyOf("cluster")
    kind = AnyOf("kind", KindField(KINDS))


class CalibrationFilters(Filters):
    cluster = AnyOf("cluster")
    status = AnyOf("job__status", one_of(Status.values))


class MeasuredRunSerializer(serializers.ModelSerializer[MeasuredRun]):
    description = serializers.CharField()
    spec = serializers.DictField(help_text="The job, as a spec without `hardware`.")
    measured = serializers.DictField(child=serializers.FloatField(), help_text="By the name of the result's field.")
    author = serializers.CharField(source="author.username", allow_null=True)

    class Meta:
        model = MeasuredRun
        fields = ("id", "cluster", "kind", "description", "measured", "spec", "file", "author", "created_at")


@extend_schema_field(component_ref(FitReport))
class FitReportField(serializers.JSONField):
    """The errors before and after, and the factors."""


class ListedCalibrationSerializer(JobFields, serializers.ModelSerializer[Calibration]):
    author = serializers.CharField(source="author.username", allow_null=True)

    class Meta:
        model = Calibration
        fields: tuple[str, ...] = (
            *("id", "cluster", "version", "active", "status", "progress", "error"),
            *("author", "created_at", "finished_at", "cost_model_version"),
        )


class CalibrationSerializer(ListedCalibrationSerializer):
    result = FitReportField(allow_null=True)

    class Meta:
        model = Calibration
        fields = (*ListedCalibrationSerializer.Meta.fields, "result")


class Runs(ReadOnlyResourceViewSet):
    """Measured runs, newest first. Record them at `clusters/{key}/runs/`."""

    lookup_field = "id"
    lookup_value_regex = ID_PATTERN
    filterset_class = RunFilters
    serializer_class = MeasuredRunSerializer

    def get_queryset(self) -> QuerySet[MeasuredRun]:
        return readable_runs()

    def find(self, user: User, key: str, *, to_change: bool) -> MeasuredRun:
        return access_run(user, int(key), to_change=to_change)

    def destroy(self, request: Request, id: str) -> Response:
        """Remove a run from later fits."""
        remove_runs(user=current_user(request), run_ids=[int(id)])
        return Response(status=status.HTTP_204_NO_CONTENT)


class Calibrations(JobResource):
    """Fits of clusters' corrections, newest first. Start one at `clusters/{key}/calibrations/`."""

    filterset_class = CalibrationFilters

    def get_queryset(self) -> QuerySet[Calibration]:
        return readable_calibrations().defer("result")

    def get_serializer_class(self) -> type[ListedCalibrationSerializer]:
        return ListedCalibrationSerializer if self.action == "list" else CalibrationSerializer

    def find(self, user: User, key: str, *, to_change: bool) -> Calibration:
        return access_calibration(user, int(key), to_change=to_change)

    @action(detail=True, methods=["post"])
    def activate(self, request: Request, **_: str) -> Response:
        """Use this version for the cluster's new plans."""
        return self._switch(on=True)

    @action(detail=True, methods=["post"])
    def deactivate(self, request: Request, **_: str) -> Response:
        """Stop using it. Plans that were made with it keep it."""
        return self._switch(on=False)

    @transaction.atomic
    def _switch(self, *, on: bool) -> Response:
        return self.object_response(switch_calibration(calibration=self.get_url_object(to_change=True), on=on))


class ClusterRuns(APIView):
    @extend_schema(request=RUNS_BODY, parameters=RUNS_PARAMETERS, responses={200: component_ref(RecordedRuns)})
    def post(self, request: Request, key: str) -> Response:
        """Record the runs in a file, which is the body: training step times, a vLLM result or nccl-tests' output."""
        require_writer(current_user(request))
        refuse_unknown_parameters(request, [parameter.name for parameter in RUNS_PARAMETERS])
        settings: dict[str, Any] = {name: request.query_params.get(name) or None for name in RunSettings.model_fields}
        files = [(request.query_params.get("file", ""), uploaded(request, MAX_FILE_BYTES).read())]
        dry_run = is_dry_run(request)
        return Response(
            record_runs(user=current_user(request), cluster=key, files=files, settings=settings, dry_run=dry_run)
        )


class ClusterCalibrations(APIView):
    @extend_schema(request=None, responses={201: CalibrationSerializer})
    def post(self, request: Request, key: str) -> Response:
        """Queue a fit to all the cluster's runs. When it is done, it is switched on. Admins only."""
        refuse_unknown_parameters(request, [])
        write = partial(queue_calibration, user=current_user(request), cluster=key)
        return create_with(request, "calibration", write, CalibrationSerializer)
