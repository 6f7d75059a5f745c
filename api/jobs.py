"""The serializer fields and the `cancel` action of every resource that a background job computes."""

from typing import Any

from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.idempotency import save_and_answer
from api.resources import ID_PATTERN, ReadOnlyResourceViewSet
from planner.jobs.models import Status
from planner.jobs.queue import cancel


class StatusField(serializers.Serializer[Any]):
    status = serializers.ChoiceField(Status.values, source="job.status")


class JobFields(StatusField):
    progress = serializers.FloatField(source="job.progress", help_text="From 0 to 1.")
    error = serializers.CharField(source="job.error", allow_blank=True, help_text="Why it failed.")
    finished_at = serializers.DateTimeField(source="job.finished_at", allow_null=True)


class JobResource(ReadOnlyResourceViewSet):
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, **_: str) -> Response:
        """Stop one that is queued or running."""
        row = self.get_url_object(to_change=True)

        def save() -> Response:
            cancel(job=row.job)
            return self.object_response(row)

        return save_and_answer(request, save)
