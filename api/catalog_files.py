"""`catalog/import/` and `catalog/export/`."""

from typing import TypeVar

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import caller
from api.filters import refuse_unknown_parameters
from api.parsing import is_dry_run, read_body
from api.schema import described
from costmodel.documents import Document
from planner.accounts.access import require_admin
from planner.catalog_files.contents import MAX_CATALOG_BYTES, ImportOptions
from planner.catalog_files.services import CatalogImport, ExportOptions, export_catalog, import_catalog
from planner.catalog_files.writing import WRITERS

Options = TypeVar("Options", bound=Document)

_MEDIA_TYPES = [writer.media_type.partition(";")[0] for writer in WRITERS.values()]
_DRY_RUN = OpenApiParameter("dry_run", bool, description="Only say what would change.")


def _parameters(options: type[Document]) -> list[OpenApiParameter]:
    return [
        OpenApiParameter(name, schema.get("anyOf", [schema])[0], description=schema.get("description", ""))
        for name, schema in options.model_json_schema()["properties"].items()
    ]


def _asked(request: Request, options: type[Options], *others: str) -> Options:
    refuse_unknown_parameters(request, [*options.model_fields, *others])
    return options.parse({name: request.query_params.get(name) or None for name in options.model_fields})


class CatalogImports(APIView):
    @extend_schema(
        parameters=[_DRY_RUN, *_parameters(ImportOptions)],
        request=dict.fromkeys(_MEDIA_TYPES, OpenApiTypes.BINARY),
        responses={200: described(CatalogImport)},
    )
    def post(self, request: Request) -> Response:
        """Add and change accelerators, prices and clusters, all or nothing. The body is the file. For admins."""
        require_admin(caller(request))  # Before a large body is read.
        options, dry_run = _asked(request, ImportOptions, "dry_run"), is_dry_run(request)
        data = read_body(request.stream, MAX_CATALOG_BYTES)
        return Response(import_catalog(user=caller(request), data=data, options=options, dry_run=dry_run))


class CatalogExports(APIView):
    @extend_schema(
        parameters=_parameters(ExportOptions),
        responses={
            (200, media_type): OpenApiTypes.OBJECT if media_type.endswith(("json", "yaml")) else OpenApiTypes.BINARY
            for media_type in _MEDIA_TYPES
        },
    )
    def get(self, request: Request) -> HttpResponse:
        """Accelerators, prices and clusters, as a file that imports again."""
        export = export_catalog(options=_asked(request, ExportOptions))
        headers = {"Content-Disposition": f'attachment; filename="{export.filename}"'}
        return HttpResponse(export.data, content_type=export.media_type, headers=headers)
