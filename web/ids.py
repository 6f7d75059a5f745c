"""Reading ids from a page's address."""

import re

from django.http import QueryDict

from costmodel.core.errors import SpecError, quoted


def ids_in(query: QueryDict, name: str) -> list[int]:
    """The ids in a query parameter, which is either repeated, as checkboxes send it, or comma-separated."""
    parts = [part.strip() for text in query.getlist(name) for part in text.split(",") if part.strip()]
    return list(dict.fromkeys(as_id(part, name) for part in parts))


def chosen_ids(query: QueryDict, name: str) -> list[int]:
    """The ids that a page's own checkboxes or buttons sent. Anything else in their place chooses nothing."""
    try:
        return ids_in(query, name)
    except SpecError:
        return []


def as_id(text: str, name: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise SpecError.at(name, f"The address has {quoted(text)} where an id should be.")
    return int(text)
