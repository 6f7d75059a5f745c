"""The routes that import usage and bookings, `pools/{slug}/usage/` and `bookings/import/`. The body is the file."""

from datetime import tzinfo
from typing import IO

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from typing_extensions import TypedDict

from api.authentication import current_user
from api.filters import Window, refuse_unknown_parameters, validated_data
from api.parsing import is_dry_run, uploaded
from api.schema import DRY_RUN, component_ref
from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.capacity import booking_import
from planner.capacity.access import access_pool
from planner.capacity.models import UsageRecord
from planner.capacity.usage import importing
from planner.capacity.usage.records import clear_usage
from planner.core.moments import time_zone

_FILE = {"text/csv": OpenApiTypes.BINARY, "text/plain": OpenApiTypes.BINARY}
_PARAMETERS = [
    OpenApiParameter("timezone", description="Of the times that have no offset, like Europe/Paris. By default UTC."),
    DRY_RUN,
]


class ClearedUsage(TypedDict):
    removed_gpu_hours: float


def _upload(request: Request, most_bytes: int) -> tuple[IO[bytes], tzinfo, bool]:
    require_admin(current_user(request))
    refuse_unknown_parameters(request, ["timezone", "dry_run"])
    return uploaded(request, most_bytes), time_zone(request.query_params.get("timezone", "UTC")), is_dry_run(request)


class Usage(APIView):
    @extend_schema(request=_FILE, parameters=_PARAMETERS, responses={200: component_ref(importing.UsageImport)})
    def post(self, request: Request, slug: str) -> Response:
        """Take in a `sacct -P` export, or a table of team, start, end and GPUs. A job is never counted twice."""
        user, pool = current_user(request), access_pool(current_user(request), slug)
        source, zone, dry_run = _upload(request, importing.MAX_BYTES)
        return Response(importing.import_usage(user=user, pool=pool, source=source, zone=zone, dry_run=dry_run))

    @extend_schema(
        parameters=[OpenApiParameter(name, required=True) for name in ("from", "to")],
        responses={200: component_ref(ClearedUsage)},
    )
    def delete(self, request: Request, slug: str) -> Response:
        """Take out the jobs that began in a window, as after an import with the wrong time zone."""
        user, pool = current_user(request), access_pool(current_user(request), slug)
        require_admin(user)
        refuse_unknown_parameters(request, ["from", "to"])
        given = validated_data(Window(request.query_params, UsageRecord.objects.none()))
        if not (given["from"] and given["to"]):
            raise SpecError.at("to" if given["from"] else "from", "Give both from and to.")
        return Response({"removed_gpu_hours": clear_usage(user=user, pool=pool, start=given["from"], end=given["to"])})


class Bookings(APIView):
    @extend_schema(request=_FILE, parameters=_PARAMETERS, responses={200: component_ref(booking_import.BookingImport)})
    def post(self, request: Request) -> Response:
        """Take in existing bookings from a table of team, pool, gpus, start, end and purpose."""
        source, zone, dry_run = _upload(request, booking_import.MAX_BYTES)
        return Response(
            booking_import.import_bookings(user=current_user(request), source=source, zone=zone, dry_run=dry_run)
        )
