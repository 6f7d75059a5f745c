"""How bad input is reported: a list of fields, each with a message that names the fix."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Self, TypedDict


class FieldError(TypedDict):
    field: str
    message: str


class SpecError(ValueError):
    """Input that cannot be estimated. `errors` holds `{field, message}` pairs, with dotted paths as fields."""

    def __init__(self, errors: list[FieldError]) -> None:
        super().__init__(errors)
        self.errors = errors

    @classmethod
    def at(cls, field: str, message: str) -> Self:
        return cls([{"field": field, "message": message}])

    def under(self, parent: str) -> Self:
        """The same errors, as seen from a document that holds this input in `parent`."""
        return type(self)(
            [{"field": f"{parent}.{error['field']}".strip("."), "message": error["message"]} for error in self.errors]
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same errors, with some fields under the names that the user knows them by."""
        return type(self)(
            [{"field": names.get(error["field"], error["field"]), "message": error["message"]} for error in self.errors]
        )

    def __str__(self) -> str:
        return " ".join(
            f"{error['field']}: {error['message']}" if error["field"] else error["message"] for error in self.errors
        )


def quoted(value: object) -> str:
    """A user's value, short and on one line, for use in a message."""
    if isinstance(value, int) and abs(value) > 10**40:
        return "that number"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(names: Sequence[object], *, most: int) -> str:
    """The first few for a message, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def joined(names: Iterable[str], conjunction: str = "and") -> str:
    """All the names for a message, as in "a, b and c"."""
    *others, last = [*names] or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the names nearest to a mistyped one, or else lists some valid ones."""
    names, typed = sorted(known), wrong.lower()[:100]
    containing = sorted((name for name in names if len(typed) > 2 and typed in name), key=len)
    near = list(dict.fromkeys(containing + get_close_matches(typed, names)))[:3]
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from {listed(names, most=20)}."
