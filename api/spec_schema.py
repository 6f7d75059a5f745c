"""The spec's JSON Schema. Editors fetch it with no token, and it holds nothing that the site stores."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from planner.presentation.spec_schema import spec_schema


@require_safe
def published(_request: HttpRequest) -> HttpResponse:
    return HttpResponse(spec_schema(), content_type="application/schema+json")
