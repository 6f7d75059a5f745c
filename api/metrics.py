"""`/metrics`, for Prometheus."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from planner.reports.metrics import MEDIA_TYPE, metrics


class Metrics(APIView):
    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(metrics(), content_type=MEDIA_TYPE)
