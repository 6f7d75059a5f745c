"""Which version of a row someone saw, so that a change made since is never overwritten or approved unseen."""

from collections.abc import Collection
from datetime import datetime
from http import HTTPStatus
from typing import Protocol

from planner.errors import Refusal


class Versioned(Protocol):
    @property
    def updated_at(self) -> datetime: ...


class Stale(Refusal):
    status = HTTPStatus.PRECONDITION_FAILED


def version_of(row: Versioned) -> str:
    return f"{row.updated_at:%Y%m%d%H%M%S%f}"


def require_version(row: Versioned, seen: Collection[str], advice: str) -> None:
    """Call it under the row's lock."""
    if version_of(row) not in seen:
        raise Stale(f"This has changed since you read it. {advice}")
