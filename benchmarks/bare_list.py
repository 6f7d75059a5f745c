"""The site, and at /bare/ the yardstick of `load.py`: the plainest DRF list of the columns that `plans/` gives.

It has no authentication, filters, throttle or middleware.
"""

import sys

import django
from django.core.handlers.wsgi import WSGIHandler
from django.test import override_settings


def main() -> None:
    django.setup()
    from django.urls import get_resolver, path
    from rest_framework import generics, pagination, serializers

    from planner.processes import site
    from planner.scenarios.models import Plan

    class Row(serializers.ModelSerializer):
        status = serializers.CharField(source="job.status")
        progress = serializers.FloatField(source="job.progress")
        error = serializers.CharField(source="job.error")
        finished_at = serializers.DateTimeField(source="job.finished_at")

        class Meta:
            model = Plan
            exclude = ("job", "spec", "catalog", "result", "headline")

    class Rows(generics.ListAPIView):
        queryset = Plan.objects.select_related("job").defer("spec", "catalog", "result", "headline")
        serializer_class = Row
        pagination_class = pagination.LimitOffsetPagination
        authentication_classes = permission_classes = filter_backends = throttle_classes = ()

    get_resolver().url_patterns.insert(0, path("bare/", Rows.as_view()))
    with override_settings(MIDDLEWARE=[]):
        bare, whole = WSGIHandler(), site.application
    site.application = lambda environ, start: (bare if environ["PATH_INFO"] == "/bare/" else whole)(environ, start)
    site.run_site(bind=f"127.0.0.1:{sys.argv[1]}", processes=2)


if __name__ == "__main__":
    main()
