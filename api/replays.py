"""The `replays/` routes: request traces replayed against serving plans."""

from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from api.filters import ReplayFilters
from api.jobs import JobFields, JobResource
from api.schema import component_ref
from costmodel.inference.replay import ReplayResult
from planner.accounts.models import User
from planner.scenarios.access import access_replay, readable_replays
from planner.scenarios.models import Replay

TRACE_BODY = {"text/csv": OpenApiTypes.BINARY, "application/jsonl": OpenApiTypes.BINARY}


@extend_schema_field(component_ref(ReplayResult))
class ReplayResultField(serializers.JSONField):
    """Percentiles, SLO attainment and the replicas needed."""


class ReplaySerializer(JobFields, serializers.ModelSerializer[Replay]):
    result = ReplayResultField(allow_null=True)

    class Meta:
        model = Replay
        fields = (
            *("id", "plan", "status", "progress", "error"),
            *("created_at", "finished_at", "cost_model_version", "result"),
        )


class Replays(JobResource):
    """Traces replayed against serving plans, newest first. Start one at `plans/{id}/replays/`."""

    filterset_class = ReplayFilters
    serializer_class = ReplaySerializer

    def get_queryset(self) -> QuerySet[Replay]:
        return readable_replays()

    def find(self, user: User, key: str, *, to_change: bool) -> Replay:
        return access_replay(user, int(key), to_change=to_change)
