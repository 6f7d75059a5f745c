"""Guards on changing or deleting a stored row: optimistic locking, and protected references."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Protocol, TypeAlias, TypeVar

from django.db import models

from costmodel.core.errors import joined, listed
from planner.core.errors import Conflict, Outdated
from planner.core.slots import mark_as_save

Saved = TypeVar("Saved")
Write: TypeAlias = Callable[[], Saved]
"""What a `prepare_` function returns, having done the slow part of a change under no lock.

It saves in one short transaction, or raises `Outdated` if what was read has changed since.
"""
MAX_TRIES = 20


class Edited(Protocol):
    @property
    def updated_at(self) -> datetime: ...


def version_of(row: Edited) -> str:
    return f"{row.updated_at:%Y%m%d%H%M%S%f}"


def require_version(row: Edited, seen: str) -> None:
    """Raises `Conflict` if the row has changed since version `seen`, from which the user's form was filled.

    Call it under the row's lock.
    """
    if seen != version_of(row):
        raise Conflict("Someone changed this after you opened it. Open it again to see their change, then make yours.")


def lock_unchanged(row: models.Model) -> None:
    """Locks a row that was read earlier, and raises `Outdated` if it has been saved or deleted since."""
    stored = type(row)._default_manager.filter(pk=row.pk, updated_at=row.serializable_value("updated_at"))
    if not stored.select_for_update(no_key=True).values_list("pk"):
        raise Outdated


def until_current(attempt: Callable[[], Saved]) -> Saved:
    """Calls a function that reads, prepares and writes, and again whenever another change has come in between."""
    mark_as_save()
    for _ in range(MAX_TRIES - 1):
        with suppress(Outdated):
            return attempt()
    return attempt()


def delete_unless_used(*, row: models.Model) -> None:
    try:
        row.delete()
    except models.ProtectedError as error:
        raise in_use(error) from None


def in_use(error: models.ProtectedError) -> Conflict:
    by_kind = defaultdict(list)
    for row in error.protected_objects:
        by_kind[str(row._meta.verbose_name)].append(row)
    users = joined(_in_words(noun, rows) for noun, rows in sorted(by_kind.items()))
    return Conflict(f"This cannot be deleted while it is used by {users}.")


def _in_words(noun: str, rows: list[models.Model]) -> str:
    """Rows of one table by their keys or names, or by their count if they have neither."""
    nouns = noun if len(rows) == 1 else rows[0]._meta.verbose_name_plural
    names = [getattr(row, "key", None) or (hasattr(row, "name") and f"“{row.name}”") for row in rows]
    return f"{nouns} {listed(sorted(map(str, names)), most=3)}" if all(names) else f"{len(rows):,} {nouns}"
