"""The rules for the names that people give things."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Annotated, Protocol, TypeVar

from pydantic import AfterValidator

from costmodel.core.documents import Name
from costmodel.core.errors import SpecError, quoted, suggestion


class HasSlug(Protocol):
    @property
    def slug(self) -> str: ...


Row = TypeVar("Row", bound=HasSlug)


def named(rows: Iterable[Row], slugs: Collection[str], *, field: str) -> list[Row]:
    """The rows with these slugs, or all the rows if no slug is given. An unknown slug is a `SpecError`."""
    known = {row.slug: row for row in rows}
    if unknown := next((slug for slug in slugs if slug not in known), None):
        raise SpecError.at(field, f"Unknown {field} {quoted(unknown)}. {suggestion(unknown, known)}")
    return [row for slug, row in known.items() if not slugs or slug in slugs]


def folded(name: str) -> str:
    """A name normalized for comparison, so that case and the encoding of accents do not matter."""
    return unicodedata.normalize("NFKC", name).lower()


def _one_line(text: str) -> str:
    if not text.strip():
        raise ValueError("Give a name that is not blank.")
    return " ".join(text.split())


def _plain(name: str) -> str:
    """Validates a name for a scheduler. Slurm reads a leading dash as "all but", and a comma as a list."""
    if not re.fullmatch(r"(\w[\w.-]{0,99})?", name, re.ASCII):
        raise ValueError("Use up to 100 letters, digits, dots, dashes and underscores, starting with no dot or dash.")
    return name


Title = Annotated[Name, AfterValidator(_one_line)]
SchedulerName = Annotated[str, AfterValidator(_plain)]
