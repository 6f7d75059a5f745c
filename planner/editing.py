"""Deleting a stored row that others may refer to."""

from django.db import models

from planner.errors import Conflict
from planner.versions import version_of as version_of

MOST_NAMED = 5


def delete_unless_used(*, row: models.Model) -> None:
    try:
        row.delete()
    except models.ProtectedError as error:
        users = sorted(f"{user._meta.verbose_name} {user}" for user in error.protected_objects)
        more = f" and {len(users) - MOST_NAMED} more" if len(users) > MOST_NAMED else ""
        raise Conflict(f"This is used by {', '.join(users[:MOST_NAMED])}{more}. Change those first.") from None
