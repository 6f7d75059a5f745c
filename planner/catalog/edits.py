"""Saving one catalog entry, once its author has seen the warnings that an import of it would give."""

from collections.abc import Collection

from django.db import transaction

from costmodel.catalog import Catalog
from costmodel.core.documents import Document
from hardware_catalog.models import Entry
from hardware_catalog.services import change_entry, lock_catalog
from planner.accounts.models import User
from planner.catalog.files.changes import entry_warnings, moved_list_prices
from planner.catalog.files.contents import HardwareEntry
from planner.catalog.tables import create_entry, current_catalog


@transaction.atomic
def save_if_warnings_accepted(
    *, user: User, table: type[Entry], row: Entry | None, entry: Document, accepted: Collection[str]
) -> list[str]:
    """Adds the entry, or changes `row`, which comes from `access_entry(to_change=True)`.

    If any warning is not among those `accepted`, it saves nothing and returns them all.
    """
    lock_catalog()
    before = current_catalog()
    if row is None:
        create_entry(user=user, table=table, entry=entry)
    else:
        change_entry(row=row, entry=entry)
    warnings = _warnings(entry, before, current_catalog())
    if set(warnings) <= set(accepted):
        return []
    transaction.set_rollback(True)
    return warnings


def _warnings(entry: Document, before: Catalog, after: Catalog) -> list[str]:
    if not isinstance(entry, HardwareEntry):
        return []
    return entry_warnings(entry, before, after) + moved_list_prices(before, after)
