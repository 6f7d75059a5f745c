"""`plans/` and `estimates/`."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.filters import PlanFilters, refuse_unknown_parameters
from api.resources import ID_PATTERN, Readable
from api.schema import ResultField, StoredSpecField, ref
from planner.accounts.models import User
from planner.jobs.models import Status
from planner.jobs.queue import cancel
from planner.scenarios.access import access_plan, listed_plans
from planner.scenarios.models import Plan
from planner.scenarios.plans import estimate


class PlanStatusSerializer(serializers.ModelSerializer[Plan]):
    status = serializers.ChoiceField(Status.values, source="job.status")

    class Meta:
        model = Plan
        fields: tuple[str, ...] = ("id", "status")


class ListedPlanSerializer(PlanStatusSerializer):
    progress = serializers.FloatField(source="job.progress", help_text="From 0 to 1.")
    error = serializers.CharField(source="job.error", allow_blank=True, help_text="Why it failed.")
    finished_at = serializers.DateTimeField(source="job.finished_at", allow_null=True)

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


class Plans(Readable):
    """The immutable results of scenarios, newest first. The list leaves out specs and results."""

    filterset_class = PlanFilters
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Plan]:
        return listed_plans()

    def get_serializer_class(self) -> type[ListedPlanSerializer]:
        return ListedPlanSerializer if self.action == "list" else PlanSerializer

    def find(self, user: User, key: str, *, to_change: bool) -> Plan:
        return access_plan(user, int(key), to_change=to_change)

    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, **_: str) -> Response:
        """Stop a plan that is queued or running."""
        plan = self.found(to_change=True)
        cancel(job=plan.job)
        return self.show(plan)


class Estimates(APIView):
    permission_classes = (IsAuthenticated,)  # It saves nothing, so a read-only token will do.

    @extend_schema(request={"application/json": ref("Spec")}, responses={200: ref("Result")})
    def post(self, request: Request) -> Response:
        """A spec in, its result out, and nothing saved."""
        refuse_unknown_parameters(request, [])
        return Response(estimate(spec=request.data))
