"""A POST that is retried with the same Idempotency-Key does its work once."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from http import HTTPStatus

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from api.authentication import TokenAuthentication
from api.middleware import View
from api.models import IdempotencyRecord
from api.problems import database_unavailable, plain_problem
from planner.accounts.models import User

KEPT_FOR = timedelta(hours=24)
_KEPT_HEADERS = ("Content-Type", "ETag", "Location")


def idempotent_posts(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        key = request.headers.get("Idempotency-Key")
        if key is None or request.method != "POST" or not request.path.startswith("/api/"):
            return get_response(request)
        if not (0 < len(key) <= 255 and key.isascii() and key.isprintable()):
            return plain_problem(HTTPStatus.BAD_REQUEST, "Give an Idempotency-Key of 1 to 255 ASCII characters.")
        try:
            user = _authenticated_user(request)
            return (
                _respond_once(user, key, _fingerprint(request), lambda: get_response(request))
                if user
                else get_response(request)
            )
        except (OperationalError, InterfaceError) as error:
            return database_unavailable(error)

    return middleware


def _authenticated_user(request: HttpRequest) -> User | None:
    """The user of the token or the session, or None for a request that the view will refuse."""
    try:
        by_token = TokenAuthentication().authenticate(Request(request))
    except AuthenticationFailed:
        return None
    return by_token[0] if by_token else request.user if request.user.is_authenticated else None


def _fingerprint(request: HttpRequest) -> str:
    """A hash of the address and the body. A large upload is streamed, so its length stands in for its body."""
    length = int(request.headers.get("Content-Length") or 0)
    body = request.body if length <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE else b"%d" % length
    return hashlib.sha256(request.get_full_path().encode() + b"\n" + body).hexdigest()


def _respond_once(user: User, key: str, fingerprint: str, respond: Callable[[], HttpResponse]) -> HttpResponse:
    """Stores the record in the view's transaction, so a concurrent retry waits for it and then replays it."""
    IdempotencyRecord.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
    with transaction.atomic():
        record, created = IdempotencyRecord.objects.get_or_create(
            user=user, key=key, defaults={"fingerprint": fingerprint}
        )
        if not created:
            return _replay(record, fingerprint)
        response = respond()
        if response.status_code >= HTTPStatus.BAD_REQUEST:
            transaction.set_rollback(True)
        elif "no-store" in response.get("Cache-Control", ""):  # It holds a secret.
            record.delete()
        else:
            record.status, record.body = response.status_code, response.content
            record.headers = {name: response[name] for name in _KEPT_HEADERS if name in response}
            record.save()
    return response


def _replay(record: IdempotencyRecord, fingerprint: str) -> HttpResponse:
    if record.fingerprint != fingerprint:
        message = "This Idempotency-Key was used for another request. Give each request a key of its own."
        return plain_problem(HTTPStatus.UNPROCESSABLE_ENTITY, message)
    return HttpResponse(record.body, status=record.status, headers=record.headers | {"Idempotent-Replayed": "true"})
