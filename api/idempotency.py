"""A POST that is retried with the same Idempotency-Key does its work once.

A view that would make something twice must save through `save_and_answer`, which stores the answer in the same
transaction. Any other view may run again after a crash, once the key's lease has run out.
"""

import hashlib
import io
from collections.abc import Callable
from http import HTTPStatus
from typing import IO

from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from api.authentication import TokenAuthentication
from api.middleware import View
from api.problems import database_unavailable, plain_problem, refusal_problem
from planner.accounts.models import User
from planner.core.errors import Busy
from planner.idempotency import Attempt, IdempotencyRecord, left_to_lapse

UNDER_WAY = "A request with this Idempotency-Key is still under way. Send it again to get its answer."
_KEPT_HEADERS = ("Content-Type", "ETag", "Location")
_CHUNK_BYTES = 2**16


def idempotent_posts(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        key = request.headers.get("Idempotency-Key")
        if key is None or request.method != "POST" or not request.path.startswith("/api/"):
            return get_response(request)
        if not (0 < len(key) <= 255 and key.isascii() and key.isprintable()):
            return plain_problem(HTTPStatus.BAD_REQUEST, "Give an Idempotency-Key of 1 to 255 ASCII characters.")
        try:
            user = _authenticated_user(request)
            return _respond_once(request, user, key, get_response) if user else get_response(request)
        except (OperationalError, InterfaceError) as error:
            return database_unavailable(error)

    return middleware


def save_and_answer(request: Request, save: Callable[[], Response]) -> Response:
    """Calls `save` in a transaction that also keeps its answer for a retry. Read the body and compute beforehand."""
    attempt: _Attempt | None = getattr(request, "idempotent_attempt", None)
    # Whatever the view left unread is not to be waited for under the lock.
    fingerprint = attempt.body.fingerprint() if attempt else ""
    with transaction.atomic():
        response = save()
        if attempt:
            headers = _kept_headers(response) | {"Content-Type": JSONRenderer.media_type}
            if not attempt.keep(response.status_code, headers, JSONRenderer().render(response.data), fingerprint):
                raise Busy(UNDER_WAY)
        return response


def _authenticated_user(request: HttpRequest) -> User | None:
    """The user of the token or the session, or None for a request that the view will refuse."""
    try:
        by_token = TokenAuthentication().authenticate(Request(request))
    except AuthenticationFailed:
        return None
    return by_token[0] if by_token else request.user if request.user.is_authenticated else None


class _HashedBody(io.IOBase):
    """A request's body, which is hashed with its address as it is read."""

    def __init__(self, stream: IO[bytes], address: str) -> None:
        self._stream, self._hash = stream, hashlib.sha256(address.encode() + b"\n")

    def read(self, size: int = -1) -> bytes:
        return self._hashed(self._stream.read(size))

    def readline(self, size: int | None = -1) -> bytes:
        return self._hashed(self._stream.readline(-1 if size is None else size))

    def _hashed(self, data: bytes) -> bytes:
        self._hash.update(data)
        return data

    def fingerprint(self) -> str:
        """The hash of the whole body. What has not been read yet is read and dropped."""
        while self.read(_CHUNK_BYTES):
            pass
        return self._hash.hexdigest()


class _Attempt(Attempt):
    """An attempt whose answer is kept with the hash of its request, since the client chooses the key."""

    def __init__(self, request: HttpRequest, user: User, key: str) -> None:
        self.body = request._stream = _HashedBody(request._stream, request.get_full_path())  # type: ignore[assignment]
        super().__init__(user, key)


def _kept_headers(response: HttpResponseBase) -> dict[str, str]:
    return {name: response[name] for name in _KEPT_HEADERS if name in response}


def _respond_once(request: HttpRequest, user: User, key: str, get_response: View) -> HttpResponse:
    try:
        attempt = _Attempt(request, user, key)
    except Busy:
        return refusal_problem(Busy(UNDER_WAY))
    if not attempt.is_owner:
        return _replay(attempt.record, attempt.body.fingerprint())
    request.idempotent_attempt = attempt  # type: ignore[attr-defined]
    with attempt.holding():
        response = get_response(request)
        # A refusal does not use up the key, and an answer that holds a secret is not kept.
        if response.status_code < HTTPStatus.BAD_REQUEST and "no-store" not in response.get("Cache-Control", ""):
            with left_to_lapse():
                if attempt.is_open():
                    headers, fingerprint = _kept_headers(response), attempt.body.fingerprint()
                    attempt.keep(response.status_code, headers, response.content, fingerprint)
    return response


def _replay(record: IdempotencyRecord, fingerprint: str) -> HttpResponse:
    if record.fingerprint != fingerprint:
        message = "This Idempotency-Key was used for another request. Give each request a key of its own."
        return plain_problem(HTTPStatus.UNPROCESSABLE_ENTITY, message)
    return HttpResponse(record.body, status=record.status, headers=record.headers | {"Idempotent-Replayed": "true"})
