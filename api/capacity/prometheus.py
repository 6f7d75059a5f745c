"""The `pools/{slug}/prometheus/` route: where a pool's usage is read from. For admins."""

from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import refuse_unknown_parameters
from api.schema import component_ref
from planner.accounts.access import require_admin
from planner.capacity.access import access_pool
from planner.capacity.prometheus.sources import (
    PrometheusFields,
    PrometheusSettings,
    access_source,
    set_source,
    settings_of,
)

_READ_ONLY = PrometheusSettings.__annotations__.keys() - PrometheusFields.model_fields.keys()


class PoolPrometheus(APIView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        require_admin(current_user(request))
        refuse_unknown_parameters(request, [])

    @extend_schema(responses={200: component_ref(PrometheusSettings)})
    def get(self, request: Request, slug: str) -> Response:
        """The settings, without the credentials, and how the imports stand."""
        user = current_user(request)
        return Response(settings_of(access_source(user, access_pool(user, slug))))

    @extend_schema(
        request={"application/json": component_ref(PrometheusFields)},
        responses={200: component_ref(PrometheusSettings)},
    )
    def put(self, request: Request, slug: str) -> Response:
        """Name the pool's Prometheus. Every hour that is still unmeasured is then asked for."""
        fields = PrometheusFields.parse({name: each for name, each in request.data.items() if name not in _READ_ONLY})
        with transaction.atomic():
            source = set_source(pool=access_pool(current_user(request), slug, to_change=True), fields=fields)
        return Response(settings_of(source))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, slug: str) -> Response:
        """Stop importing, and forget the credentials. The usage so far stays."""
        user = current_user(request)
        access_source(user, access_pool(user, slug)).delete()
        return Response(status=status.HTTP_204_NO_CONTENT)
