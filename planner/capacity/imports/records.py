"""Looking up imports. Any user may read them."""

import re

from django.db.models import QuerySet

from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.models import Import
from planner.core.errors import NotFound


def readable_imports() -> QuerySet[Import]:
    return Import.objects.select_related("pool", "author", "undone_by")


def access_import(user: User, import_id: int, *, to_change: bool = False) -> Import:
    """Looks up an import. `to_change` needs an admin. Undoing takes its own locks."""
    record = readable_imports().filter(pk=import_id).first()
    if record is None:
        raise NotFound(f"There is no import {import_id}.")
    if to_change:
        require_admin(user)
    return record


def plain_file_name(path: str) -> str:
    """A file's name as it is recorded: without its folders, or any character that cannot be shown."""
    return "".join(filter(str.isprintable, re.split(r"[/\\]", path)[-1])).strip()[-255:]
