"""Guards on changing or deleting a stored row: optimistic locking, and protected references."""

from datetime import datetime
from typing import Protocol

from django.db import models

from costmodel.core.errors import listed
from planner.core.errors import Conflict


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


def delete_unless_used(*, row: models.Model) -> None:
    try:
        row.delete()
    except models.ProtectedError as error:
        raise in_use(error) from None


def in_use(error: models.ProtectedError) -> Conflict:
    users = sorted(f"{user._meta.verbose_name} {user}" for user in error.protected_objects)
    return Conflict(f"This is used by {listed(users, most=5)}. Change those first.")
