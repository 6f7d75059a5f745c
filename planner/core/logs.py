"""Logs as JSON lines, each with the id of the request or the job that it came from, and none with a secret."""

import logging
import logging.config
import re
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from django.http import HttpRequest, HttpResponse
from structlog import contextvars, processors, stdlib
from structlog.typing import EventDict

from planner.core.redaction import redacted

requests_logger = logging.getLogger("ridgeline.requests")


class _RedactedRecord(logging.LogRecord):
    """A record whose message and traceback have no secret, even in the handlers that a WSGI server sets up itself."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.exc_info:
            self.exc_text = redacted(logging.Formatter().formatException(self.exc_info))

    def getMessage(self) -> str:
        return redacted(super().getMessage())


def configure_logging(config: dict[str, Any]) -> None:
    """Django's `LOGGING_CONFIG`."""
    logging.setLogRecordFactory(_RedactedRecord)
    logging.config.dictConfig(config)


def _redact(logger: object, method: str, line: EventDict) -> EventDict:
    """Covers the extras, and the traceback, which structlog formats anew."""
    return {name: redacted(value) if isinstance(value, str) else value for name, value in line.items()}


def _add_time(logger: object, method: str, line: EventDict) -> EventDict:
    return {"time": datetime.fromtimestamp(line["_record"].created, UTC).isoformat(timespec="milliseconds"), **line}


def json_formatter() -> logging.Formatter:
    return stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            _add_time,
            stdlib.add_log_level,
            stdlib.add_logger_name,
            contextvars.merge_contextvars,
            # Only our own extras. Django's include the request, whose path may hold a secret.
            stdlib.ExtraAdder(["method", "path", "status", "duration_ms"]),
            processors.format_exc_info,
            processors.EventRenamer("message"),
            _redact,
        ],
        processor=processors.JSONRenderer(),
    )


def log_requests(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware that logs each request with an id. A proxy's X-Request-ID is kept if it is short and plain."""

    def middleware(request: HttpRequest) -> HttpResponse:
        given, start_s = request.headers.get("X-Request-ID", ""), time.perf_counter()
        request_id = given if re.fullmatch(r"[\w.:-]{1,100}", given, re.ASCII) else uuid.uuid4().hex
        with contextvars.bound_contextvars(request_id=request_id):
            response = get_response(request)
            fields = {
                "method": request.method,
                "path": redacted(request.path),
                "status": response.status_code,
                "duration_ms": round(1000 * (time.perf_counter() - start_s), 1),
            }
            requests_logger.info("Answered a request", extra=fields)
        response["X-Request-ID"] = request_id
        return response

    return middleware
