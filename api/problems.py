"""Turns every API error into an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from django.db import InterfaceError, OperationalError
from django.db.models import ProtectedError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from costmodel.core.errors import FieldError, SpecError
from planner.core.disk import disk_full
from planner.core.editing import in_use
from planner.core.errors import DATABASE_UNAVAILABLE, Busy, Refusal

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
MAX_ERRORS = 50

_FIXES: dict[type[Exception], str] = {
    exceptions.NotAuthenticated: "Send Authorization: Bearer TOKEN. Make a token with: ridgeline token create",
    exceptions.UnsupportedMediaType: "Send JSON, with the header Content-Type: application/json.",
}


def problem(status: int, errors: list[FieldError], **facts: object) -> JsonResponse:
    shown = errors[:MAX_ERRORS]
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": str(SpecError(shown)),
        "errors": shown,
        **facts,
    }
    return JsonResponse(body, status=status, content_type=MEDIA_TYPE)


def handle_exception(error: Exception, context: Mapping[str, Any]) -> JsonResponse | None:
    if isinstance(error, SpecError):
        return problem(HTTPStatus.BAD_REQUEST, error.errors)
    if isinstance(error, ProtectedError):
        error = in_use(error)
    if isinstance(error, Refusal):
        return refusal_problem(error)
    if isinstance(error, OperationalError | InterfaceError) or disk_full(error):
        return database_unavailable(error)
    if not isinstance(error, exceptions.APIException):
        return None
    if isinstance(error.detail, dict):
        errors: list[FieldError] = [
            {"field": field, "message": str(message)}
            for field, messages in error.detail.items()
            for message in messages
        ]
        return problem(error.status_code, errors)
    response = plain_problem(error.status_code, _FIXES.get(type(error), str(error.detail)))
    if challenge := getattr(error, "auth_header", None):
        response["WWW-Authenticate"] = challenge
    if wait_s := getattr(error, "wait", None):
        response["Retry-After"] = wait_s
    return response


def refusal_problem(refusal: Refusal) -> JsonResponse:
    response = plain_problem(refusal.status, str(refusal), **refusal.facts)
    if isinstance(refusal, Busy):
        response["Retry-After"] = refusal.retry_after_s
    return response


def database_unavailable(error: Exception) -> JsonResponse:
    """The answer when nothing can be read or stored: a 507 for a full disk, and otherwise a 503."""
    if full := disk_full(error):
        logger.error("%s The error was: %s", full, error)
        return plain_problem(full.status, str(full))
    logger.error("The database is not answering: %s", error)
    return plain_problem(HTTPStatus.SERVICE_UNAVAILABLE, DATABASE_UNAVAILABLE)


@csrf_exempt
def unknown_route(request: HttpRequest) -> JsonResponse:
    """A 404 for any other API path. Django would redirect to add a missing slash, which drops a POST's body."""
    fix = "See /api/v1/docs/." if request.path.endswith("/") else "Every route ends with a slash."
    return plain_problem(HTTPStatus.NOT_FOUND, f"There is no such route. {fix}")


def plain_problem(status: int, message: str, **facts: object) -> JsonResponse:
    return problem(status, [{"field": "", "message": message}], **facts)
