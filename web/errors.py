"""Failures, as pages."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def error_page(status: HTTPStatus, message: str) -> HttpResponse:
    """Drawn without the request, since the database or the session may be what failed."""
    return HttpResponse(render_to_string("web/error.html", {"title": status.phrase, "message": message}), status=status)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(HTTPStatus.FORBIDDEN, "This form has expired. Go back, reload the page and send it again.")
