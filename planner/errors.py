"""Why the planner refuses. Bad input is the cost model's `SpecError`, which names fields."""

from http import HTTPStatus


class Refusal(Exception):
    """Its message is written for the user."""

    status: HTTPStatus


class Forbidden(Refusal):
    status = HTTPStatus.FORBIDDEN


class NotFound(Refusal):
    status = HTTPStatus.NOT_FOUND


class Conflict(Refusal):
    status = HTTPStatus.CONFLICT
