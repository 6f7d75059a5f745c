"""`/healthz`, which needs no token."""

from django.db import Error
from django.http import HttpRequest, JsonResponse

from planner.jobs.models import Job


def health(request: HttpRequest) -> JsonResponse:
    """Redis is not asked, since jobs are accepted without it."""
    try:
        Job.objects.exists()
    except Error:
        return JsonResponse({"status": "database unavailable"}, status=503)
    return JsonResponse({"status": "ok"})
