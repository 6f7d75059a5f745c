"""The site, and under /bare/ the yardsticks of `load.py`: the plainest DRF lists of the same rows.

They have no authentication, throttle or middleware.
"""

import sys

import django
from django.core.handlers.wsgi import WSGIHandler
from django.test import override_settings


def main() -> None:
    django.setup()
    from django.urls import get_resolver, path
    from rest_framework import generics, pagination, serializers

    from planner.ops.processes import site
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

    class Figures(Row):
        scenario = serializers.CharField(source="scenario.name")
        author = serializers.CharField(source="scenario.author.username")
        team = serializers.CharField(source="scenario.team.slug", allow_null=True)

        class Meta:
            model = Plan
            exclude = ("job", "spec", "catalog", "result")

    class Report(Rows):
        serializer_class = Figures
        pagination_class = None

        def get_queryset(self):
            plans = Plan.objects.select_related("job", "scenario__author", "scenario__team")
            return plans.defer("spec", "catalog", "result").filter(created_at__gte=self.request.GET["from"])

    get_resolver().url_patterns[:0] = [path("bare/plans/", Rows.as_view()), path("bare/report/", Report.as_view())]
    with override_settings(MIDDLEWARE=[]):
        bare, whole = WSGIHandler(), site.application
    site.application = lambda environ, start: (bare if "/bare/" in environ["PATH_INFO"] else whole)(environ, start)
    site.run_site(bind=f"127.0.0.1:{sys.argv[1]}", processes=2)


if __name__ == "__main__":
    main()
