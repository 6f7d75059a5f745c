"""The routes that import usage or bookings, whose body is the file, and `imports/`, which lists and undoes them."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils.http import parse_header_parameters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from typing_extensions import TypedDict

from api.authentication import current_user
from api.filters import AnyOf, Filters, Window, one_of, refuse_unknown_parameters, validated_data
from api.parsing import is_dry_run, uploaded
from api.resources import ID_PATTERN, ReadOnlyResourceViewSet
from api.schema import DRY_RUN, component_ref
from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import access_pool, named_pools
from planner.capacity.imports import bookings, sheet
from planner.capacity.imports.records import access_import, plain_file_name, readable_imports
from planner.capacity.imports.undoing import undo_import
from planner.capacity.models import Import
from planner.capacity.usage import importing
from planner.capacity.usage.records import clear_usage
from planner.core.moments import time_zone

_FILE = {"text/csv": OpenApiTypes.BINARY, "text/plain": OpenApiTypes.BINARY}
_PARAMETERS = [
    OpenApiParameter("timezone", description="Of the times that have no offset, like Europe/Paris. By default UTC."),
    OpenApiParameter("name", description="The file's, for the list of imports. By default from Content-Disposition."),
    DRY_RUN,
]
_COVERED = [
    OpenApiParameter("from", description="The start of the window that the file covers, if not what its jobs show."),
    OpenApiParameter("to", description="The end of that window."),
]


class ClearedUsage(TypedDict):
    removed_gpu_hours: float


def _upload(request: Request, most_bytes: int, *others: str) -> dict[str, Any]:
    """The arguments that both imports take. `others` are further query parameters to allow."""
    require_admin(current_user(request))
    refuse_unknown_parameters(request, ["timezone", "name", "dry_run", *others])
    return {
        "user": current_user(request),
        "source": uploaded(request, most_bytes),
        "zone": time_zone(request.query_params.get("timezone", "UTC")),
        "dry_run": is_dry_run(request),
        "file_name": plain_file_name(request.query_params.get("name") or _attachment_name(request)),
    }


def _attachment_name(request: Request) -> str:
    try:
        return parse_header_parameters(request.headers.get("Content-Disposition", ""))[1].get("filename", "")
    except (ValueError, LookupError):
        return ""  # The first release ignored this header, so a broken one refuses nothing.


def _window(request: Request) -> tuple[datetime | None, datetime | None]:
    given = validated_data(Window(request.query_params, Import.objects.none()))
    return given["from"], given["to"]


class Usage(APIView):
    @extend_schema(
        request=_FILE, parameters=_PARAMETERS + _COVERED, responses={200: component_ref(importing.UsageImport)}
    )
    def post(self, request: Request, slug: str) -> Response:
        """Take in a `sacct -P` export, or a table of team, start, end and GPUs. A job is never counted twice."""
        pool = access_pool(current_user(request), slug)
        upload, (start, end) = _upload(request, importing.MAX_BYTES, "from", "to"), _window(request)
        return Response(importing.import_usage(pool=pool, start=start, end=end, **upload))

    @extend_schema(
        parameters=[OpenApiParameter(name, required=True) for name in ("from", "to")],
        responses={200: component_ref(ClearedUsage)},
    )
    def delete(self, request: Request, slug: str) -> Response:
        """Take out the jobs that began in a window. To take back one file, undo its import instead."""
        user, pool = current_user(request), access_pool(current_user(request), slug)
        require_admin(user)
        refuse_unknown_parameters(request, ["from", "to"])
        start, end = _window(request)
        if not (start and end):
            raise SpecError.at("to" if start else "from", "Give both from and to.")
        return Response({"removed_gpu_hours": clear_usage(user=user, pool=pool, start=start, end=end)})


class Bookings(APIView):
    @extend_schema(request=_FILE, parameters=_PARAMETERS, responses={200: component_ref(bookings.BookingImport)})
    def post(self, request: Request) -> Response:
        """Take in bookings from a table of team, pool, gpus, start, end and purpose. A changed row corrects its own."""
        return Response(bookings.import_bookings(**_upload(request, sheet.MAX_BYTES)))


class ImportSerializer(serializers.ModelSerializer[Import]):
    pool = serializers.CharField(source="pool.slug", allow_null=True, help_text="Of usage alone.")
    author = serializers.CharField(source="author.username", allow_null=True, help_text="Null if never recorded.")
    summary = serializers.DictField(help_text="What it changed, as its route answered.")
    undone_by = serializers.CharField(source="undone_by.username", allow_null=True)

    class Meta:
        model = Import
        fields = (
            *("id", "kind", "pool", "author", "file_name", "time_zone", "start", "end", "summary"),
            *("created_at", "undone_by", "undone_at"),
        )


class ImportFilters(Filters):
    kind = AnyOf("kind", one_of(Import.Kind.values))
    pool = AnyOf("pool__slug")
    author = AnyOf("author__username")

    def filter_queryset(self, queryset: QuerySet[Any]) -> Any:
        named_pools(self.form.cleaned_data["pool"])
        return super().filter_queryset(queryset)


class Imports(ReadOnlyResourceViewSet):
    """The files of usage and bookings that were imported, newest first. Admins undo them."""

    serializer_class = ImportSerializer
    filterset_class = ImportFilters
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Import]:
        return readable_imports()

    def find(self, user: User, key: str, *, to_change: bool) -> Import:
        return access_import(user, int(key), to_change=to_change)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def undo(self, request: Request, **_: str) -> Response:
        """Take back all that it changed. A 409 changes nothing, and says what stands in the way."""
        record = self.get_url_object(to_change=True)
        undo_import(user=current_user(request), record=record)
        return self.object_response(record)
