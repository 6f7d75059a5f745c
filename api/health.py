"""Liveness and readiness. Neither needs a token."""

from django.db import Error
from django.http import HttpRequest, JsonResponse

from planner.jobs.models import Job


def live(request: HttpRequest) -> JsonResponse:
    """It asks nothing of the database, whose outage a restart would not mend."""
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> JsonResponse:
    """Redis is not asked, since jobs are accepted without it."""
    try:
        Job.objects.exists()
    except Error:
        return JsonResponse({"status": "database unavailable"}, status=503)
    return JsonResponse({"status": "ok"})
