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


class Outdated(Conflict):
    """What a change was worked out from has itself changed. Working it out again may succeed."""

    def __init__(self) -> None:
        super().__init__("Someone changed this while your change was being checked. Try again.")


class Busy(Refusal):
    status = HTTPStatus.TOO_MANY_REQUESTS
    retry_after_s = 2


class Dropped(Refusal):
    """Work for a page that has asked something newer, or has gone."""

    status = HTTPStatus.NO_CONTENT


class Stale(Refusal):
    """What the user decided on is no longer as they saw it."""

    status = HTTPStatus.PRECONDITION_FAILED
