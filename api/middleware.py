"""Middleware that refuses a request body with no Content-Length."""

from collections.abc import Callable
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse

from api.problems import problem

View = Callable[[HttpRequest], HttpResponse]


def require_content_length(get_response: View) -> View:
    """Answers 411 to a chunked body. Django reads one as empty, so a PATCH would succeed and change nothing."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "Transfer-Encoding" in request.headers and not request.headers.get("Content-Length"):
            message = "Send the body whole, with a Content-Length header, rather than in chunks."
            return problem(HTTPStatus.LENGTH_REQUIRED, [{"field": "", "message": message}])
        return get_response(request)

    return middleware
