"""The routes that import and export the catalog as a file: `catalog/import/` and `catalog/export/`."""

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import query_as
from api.parsing import is_dry_run, uploaded
from api.schema import DRY_RUN, component_ref, query_parameters
from planner.accounts.access import require_admin
from planner.catalog.files.contents import MAX_CATALOG_BYTES, ImportOptions
from planner.catalog.files.services import CatalogImport, ExportOptions, export_catalog, import_catalog
from planner.catalog.files.writing import WRITERS

_MEDIA_TYPES = [writer.media_type.partition(";")[0] for writer in WRITERS.values()]


class CatalogImports(APIView):
    @extend_schema(
        parameters=[DRY_RUN, *query_parameters(ImportOptions)],
        request=dict.fromkeys(_MEDIA_TYPES, OpenApiTypes.BINARY),
        responses={200: component_ref(CatalogImport)},
    )
    def post(self, request: Request) -> Response:
        """Add and change accelerators, prices and clusters, all or nothing. The body is the file. For admins."""
        require_admin(current_user(request))  # Before a large body is read.
        options, dry_run = query_as(request, ImportOptions, "dry_run"), is_dry_run(request)
        data = uploaded(request, MAX_CATALOG_BYTES).read()
        return Response(import_catalog(user=current_user(request), data=data, options=options, dry_run=dry_run))


class CatalogExports(APIView):
    @extend_schema(
        parameters=query_parameters(ExportOptions),
        responses={
            (200, media_type): OpenApiTypes.OBJECT if media_type.endswith(("json", "yaml")) else OpenApiTypes.BINARY
            for media_type in _MEDIA_TYPES
        },
    )
    def get(self, request: Request) -> HttpResponse:
        """Accelerators, prices and clusters, as a file that imports again."""
        export = export_catalog(options=query_as(request, ExportOptions))
        headers = {"Content-Disposition": f'attachment; filename="{export.filename}"'}
        return HttpResponse(export.data, content_type=export.media_type, headers=headers)
