"""Logs as JSON lines, each with the id of the request or the job that it came from."""

import json
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from django.http import HttpRequest, HttpResponse

requests_logger = logging.getLogger("ridgeline.requests")

_SECRET = re.compile(r"(/(?:sign-in|welcome|calendar-feed)/)[\w-]+")
_context: ContextVar[dict[str, object] | None] = ContextVar("log_context", default=None)


@contextmanager
def logging_with(**fields: object) -> Iterator[None]:
    token = _context.set(fields)
    try:
        yield
    finally:
        _context.reset(token)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= (_context.get() or {}) | getattr(record, "fields", {})
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def log_requests(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """A proxy's X-Request-ID is kept if it is a plain one."""

    def middleware(request: HttpRequest) -> HttpResponse:
        given, start_s = request.headers.get("X-Request-ID", ""), time.perf_counter()
        request_id = given if re.fullmatch(r"[\w.:-]{1,100}", given, re.ASCII) else uuid.uuid4().hex
        with logging_with(request_id=request_id):
            response = get_response(request)
            fields = {
                "method": request.method,
                "path": _without_secret(request),
                "status": response.status_code,
                "duration_ms": round(1000 * (time.perf_counter() - start_s), 1),
            }
            requests_logger.info("Answered a request", extra={"fields": fields})
        response["X-Request-ID"] = request_id
        return response

    return middleware


def _without_secret(request: HttpRequest) -> str:
    """Sign-in links and calendar feeds have theirs in the path, even in a request that never reaches its view."""
    return _SECRET.sub(r"\1SECRET", request.path)
