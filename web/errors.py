"""Error pages."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def error_page(status: HTTPStatus, message: str, request: HttpRequest | None = None) -> HttpResponse:
    """Renders an error page, with the navigation if `request` is given.

    Leave it out where the database or the session may be what failed.
    """
    html = render_to_string("web/error.html", {"title": status.phrase, "message": message}, request)
    return HttpResponse(html, status=status)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(HTTPStatus.FORBIDDEN, "This form has expired. Go back, reload the page and send it again.")
