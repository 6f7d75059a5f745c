"""Request bodies: bounded, strict JSON."""

import io
from collections.abc import Iterable, Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework.exceptions import APIException
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from costmodel.core.errors import SpecError
from planner.core.slots import acquire_slot_to_read
from planner.core.storage import storable
from planner.files.documents import read_json
from planner.files.text import decode


class TooLarge(APIException):
    status_code = 413


def uploaded(request: Request, most_bytes: int) -> IO[bytes]:
    """A file that is the request's body, not yet read. A large one first waits for a slot for slow work.

    Django reads no further than the length that is stated.
    """
    size_bytes = int(request.headers.get("Content-Length") or 0)
    _require_at_most(size_bytes, most_bytes)
    if request.content_type.startswith("multipart/"):
        raise SpecError.at("", "Send the file as the body itself, as with curl --data-binary @FILE.")
    acquire_slot_to_read(size_bytes)
    return request.stream or io.BytesIO()


def _require_at_most(size_bytes: int, most_bytes: int) -> None:
    if size_bytes > most_bytes:
        raise TooLarge(f"Send at most {most_bytes:,} bytes.")


def is_dry_run(request: Request) -> bool:
    """Whether an import is only to say what it would change."""
    answer = request.query_params.get("dry_run", "false").lower()
    if answer not in ("true", "false", "1", "0"):
        raise SpecError.at("dry_run", "Give true or false.")
    return answer in ("true", "1")


class StrictJSONParser(BaseParser):
    """DRF's own lets through 1e999, NUL and lone surrogates, and crashes on deep nesting."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        _require_at_most(len(body), settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        document = read_json(decode(body))
        if not isinstance(document, dict):
            raise SpecError.at("", "Send a JSON object: keys and values between braces.")
        return storable(document)


class AlwaysJSON(DefaultContentNegotiation):
    """No Accept header is refused. Reports choose their own format."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
