"""The `plans/` routes, which read stored results, and `estimates/`, which computes one without saving it."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.filters import PlanFilters, query_as, refuse_unknown_parameters
from api.jobs import JobFields, JobResource, StatusField
from api.parsing import uploaded
from api.replays import TRACE_BODY, ReplaySerializer
from api.resources import create_with
from api.schema import ResultField, StoredSpecField, query_parameters, ref
from planner.accounts.models import User
from planner.files.traces import MAX_TRACE_BYTES, TraceOptions
from planner.scenarios.access import access_plan, plan_states
from planner.scenarios.models import Plan
from planner.scenarios.plans import estimate
from planner.scenarios.replays import prepare_trace


class PlanStatusSerializer(StatusField, serializers.ModelSerializer[Plan]):
    class Meta:
        model = Plan
        fields: tuple[str, ...] = ("id", "status")


class ListedPlanSerializer(JobFields, serializers.ModelSerializer[Plan]):
    class Meta:
        model = Plan
        fields: tuple[str, ...] = (
            *("id", "scenario", "kind", "status", "progress", "error"),
            *("created_at", "finished_at", "schema_version", "cost_model_version"),
        )


class PlanSerializer(ListedPlanSerializer):
    spec = StoredSpecField()
    catalog = serializers.DictField(help_text="The catalog entries that the spec resolved to, as they then stood.")
    result = ResultField(allow_null=True)

    class Meta:
        model = Plan
        fields = (*ListedPlanSerializer.Meta.fields, "result", "spec", "catalog")


class Plans(JobResource):
    """The immutable results of scenarios, newest first. The list leaves out specs and results."""

    filterset_class = PlanFilters
    action_parameters = {"replays": list(TraceOptions.model_fields)}  # noqa: RUF012

    def get_queryset(self) -> QuerySet[Plan]:
        return plan_states()

    def get_serializer_class(self) -> type[ListedPlanSerializer]:
        return ListedPlanSerializer if self.action == "list" else PlanSerializer

    def find(self, user: User, key: str, *, to_change: bool) -> Plan:
        return access_plan(user, int(key), to_change=to_change)

    @extend_schema(parameters=query_parameters(TraceOptions), request=TRACE_BODY, responses={201: ReplaySerializer})
    @action(detail=True, methods=["post"])
    def replays(self, request: Request, **_: str) -> Response:
        """Replay a trace against this serving plan. The body is the file, as Azure, BurstGPT or Mooncake writes it."""
        plan, options = self.get_url_object(to_change=True), query_as(request, TraceOptions)
        write = prepare_trace(plan=plan, trace=uploaded(request, MAX_TRACE_BYTES), options=options)
        return create_with(request, "replay", write, ReplaySerializer)


class Estimates(APIView):
    permission_classes = (IsAuthenticated,)  # It saves nothing, so a read-only token will do.

    @extend_schema(request={"application/json": ref("Spec")}, responses={200: ref("Result")})
    def post(self, request: Request) -> Response:
        """A spec in, its result out, and nothing saved."""
        refuse_unknown_parameters(request, [])
        return Response(estimate(spec=request.data))
