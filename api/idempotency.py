"""A POST that is retried with the same Idempotency-Key does its work once.

The first attempt holds the key on a lease, and no lock, while its view runs. A twin waits for its answer, and takes the
key over if the lease runs out. So a view that would make something twice must save through `save_and_answer`, which
stores the answer in the same transaction. Any other view may run again after a crash.
"""

import hashlib
import io
import logging
from collections.abc import Callable, Mapping
from datetime import timedelta
from http import HTTPStatus
from typing import IO

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Expression, QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from api.authentication import TokenAuthentication
from api.middleware import View
from api.models import IdempotencyRecord
from api.problems import database_unavailable, plain_problem, refusal_problem
from planner.accounts.models import User
from planner.core.errors import Busy
from planner.core.slots import wait_as_retry
from planner.jobs.claims import renewing

logger = logging.getLogger(__name__)

KEPT_FOR = timedelta(hours=24)
LEASE_S = 4.0
"""Shorter than a twin waits, so that the first retry after a crash goes through."""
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
            return _respond_once(request, _Attempt(request, user, key), get_response) if user else get_response(request)
        except (OperationalError, InterfaceError) as error:
            return database_unavailable(error)

    return middleware


def save_and_answer(request: Request, save: Callable[[], Response]) -> Response:
    """Calls `save` in a transaction that also keeps its answer for a retry. Read the body and compute beforehand."""
    attempt: _Attempt | None = getattr(request, "idempotent_attempt", None)
    if attempt:
        attempt.body.fingerprint()  # Whatever the view left unread is not to be waited for under the lock.
    with transaction.atomic():
        response = save()
        if attempt:
            headers = _kept_headers(response) | {"Content-Type": JSONRenderer.media_type}
            if not attempt.keep(response.status_code, headers, JSONRenderer().render(response.data)):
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


class _Attempt:
    """One request's try at a key. Every write is conditional on its record still being there, and unanswered."""

    def __init__(self, request: HttpRequest, user: User, key: str) -> None:
        self.user, self.key, self.is_owner = user, key, False
        self.record: IdempotencyRecord
        self.body = request._stream = _HashedBody(request._stream, request.get_full_path())  # type: ignore[assignment]

    def claim(self) -> bool:
        """Takes the key or finds its answer. False while another attempt holds it."""
        self.record, self.is_owner = IdempotencyRecord.objects.get_or_create(
            user=self.user, key=self.key, defaults={"lease_expires_at": _lease_end()}
        )
        if self.is_owner or self.record.status:
            return True
        if (lapsed := self._unanswered().filter(lease_expires_at__lt=Now())).exists():
            lapsed.delete()
        return False

    def _unanswered(self) -> QuerySet[IdempotencyRecord]:
        return IdempotencyRecord.objects.filter(pk=self.record.pk, status=0)

    def is_open(self) -> bool:
        return self._unanswered().exists()

    def renew(self) -> bool:
        return bool(self._unanswered().update(lease_expires_at=_lease_end()))

    def keep(self, status: int, headers: Mapping[str, str], body: bytes) -> bool:
        answer = {"status": status, "headers": headers, "body": body, "lease_expires_at": None}
        return bool(self._unanswered().update(fingerprint=self.body.fingerprint(), **answer))

    def release(self) -> None:
        self._unanswered().delete()


def _lease_end() -> Expression:
    return Now() + timedelta(seconds=LEASE_S)


def _kept_headers(response: HttpResponseBase) -> dict[str, str]:
    return {name: response[name] for name in _KEPT_HEADERS if name in response}


def _respond_once(request: HttpRequest, attempt: _Attempt, get_response: View) -> HttpResponse:
    IdempotencyRecord.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
    try:
        wait_as_retry(attempt.claim)
    except Busy:
        return refusal_problem(Busy(UNDER_WAY))
    if not attempt.is_owner:
        return _replay(attempt.record, attempt.body.fingerprint())
    request.idempotent_attempt = attempt  # type: ignore[attr-defined]
    with renewing(attempt, lease_s=LEASE_S):
        response = get_response(request)
    try:
        if attempt.is_open():
            _settle(attempt, response)
    except (OperationalError, InterfaceError) as error:
        logger.warning("An Idempotency-Key is left until its lease runs out: %s", error)
    return response


def _settle(attempt: _Attempt, response: HttpResponse) -> None:
    """A refusal does not use up the key, and an answer that holds a secret is not kept."""
    if response.status_code >= HTTPStatus.BAD_REQUEST or "no-store" in response.get("Cache-Control", ""):
        attempt.release()
    else:
        attempt.keep(response.status_code, _kept_headers(response), response.content)


def _replay(record: IdempotencyRecord, fingerprint: str) -> HttpResponse:
    if record.fingerprint != fingerprint:
        message = "This Idempotency-Key was used for another request. Give each request a key of its own."
        return plain_problem(HTTPStatus.UNPROCESSABLE_ENTITY, message)
    return HttpResponse(record.body, status=record.status, headers=record.headers | {"Idempotent-Replayed": "true"})
