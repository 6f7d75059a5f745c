"""The one place where the project reaches up to the API and the pages."""

import sys
from collections.abc import Callable
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from api.health import live, ready
from api.metrics import Metrics
from api.problems import problem
from planner.core.disk import disk_full
from planner.core.errors import DATABASE_UNAVAILABLE
from web.errors import error_page

urlpatterns = [
    path("healthz", live),
    path("readyz", ready),
    path("metrics", Metrics.as_view()),
    path("api/v1/", include("api.urls")),
    path("", include("web.urls")),
]


def _failure(status: HTTPStatus, message: str) -> Callable[..., HttpResponse]:
    def view(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
        if request.path.startswith("/api/"):
            return problem(status, [{"field": "", "message": message}])
        return error_page(status, message)

    return view


handler400 = _failure(HTTPStatus.BAD_REQUEST, "The request is malformed, too large, or not for RIDGELINE_URL's host.")
handler404 = _failure(HTTPStatus.NOT_FOUND, "There is nothing at this address.")


def handler500(request: HttpRequest) -> HttpResponse:
    if full := disk_full(sys.exception()):
        return _failure(full.status, str(full))(request)
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        return _failure(HTTPStatus.SERVICE_UNAVAILABLE, DATABASE_UNAVAILABLE)(request)
    return _failure(HTTPStatus.INTERNAL_SERVER_ERROR, "Ridgeline failed. The server's log has the cause.")(request)
