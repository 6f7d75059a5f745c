"""Liveness and readiness. Neither needs a token."""

from django.db import Error
from django.http import HttpRequest, JsonResponse

from planner.jobs.models import Job


def live(request: HttpRequest) -> JsonResponse:
    """The liveness probe. It does not query the database, whose outage a restart would not mend."""
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> JsonResponse:
    """The readiness probe, which needs the database. It does not check Redis, since jobs are accepted without it."""
    try:
        Job.objects.exists()
    except Error:
        return JsonResponse({"status": "database unavailable"}, status=503)
    return JsonResponse({"status": "ok"})
