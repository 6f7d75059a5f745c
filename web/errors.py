"""Error pages."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from planner.core.errors import Busy


def error_page(status: HTTPStatus, message: str, request: HttpRequest | None = None) -> HttpResponse:
    """Renders an error page, with the navigation if `request` is given.

    Leave it out where the database or the session may be what failed.
    """
    html = render_to_string("web/error.html", {"title": status.phrase, "message": message}, request)
    return HttpResponse(html, status=status)


def busy_page(request: HttpRequest, busy: Busy) -> HttpResponse:
    """A page that asks again by itself. It holds what was posted, so that nothing typed is lost."""
    response = render(request, "web/busy.html", {"retry_after_s": busy.retry_after_s}, status=busy.status)
    response["Retry-After"] = busy.retry_after_s
    if request.method == "GET":
        response["Refresh"] = busy.retry_after_s
    return response


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(HTTPStatus.FORBIDDEN, "This form has expired. Go back, reload the page and send it again.")
