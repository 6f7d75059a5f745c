"""Guards on changing or deleting a stored row: optimistic locking, and protected references."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Protocol, TypeAlias, TypeVar

from django.db import models

from costmodel.core.errors import listed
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
    users = sorted(f"{user._meta.verbose_name} {user}" for user in error.protected_objects)
    return Conflict(f"This is used by {listed(users, most=5)}. Change those first.")
