"""The planner's exceptions. Bad input is the cost model's `SpecError`, which names fields."""

from collections.abc import Mapping
from http import HTTPStatus

DATABASE_UNAVAILABLE = "The database is not answering. Try again shortly."


class Refusal(Exception):
    """A refused action. The message is written for the user, and `facts` are for a program."""

    status: HTTPStatus

    def __init__(self, message: str, facts: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.facts = facts or {}


class Forbidden(Refusal):
    status = HTTPStatus.FORBIDDEN


class NotFound(Refusal):
    status = HTTPStatus.NOT_FOUND


class Conflict(Refusal):
    status = HTTPStatus.CONFLICT


class DiskFull(Refusal):
    status = HTTPStatus.INSUFFICIENT_STORAGE
