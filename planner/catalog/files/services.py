"""Imports and exports of accelerators, prices and clusters."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self

from django.db import transaction
from pydantic import model_validator
from typing_extensions import TypedDict

from costmodel.catalog import Catalog
from costmodel.core.documents import CaseFolded, Document
from costmodel.core.errors import SpecError
from hardware_catalog.services import current_links, lock_catalog, put_entries
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.catalog.files.changes import (
    EntryChange,
    changes,
    checked,
    entry_warnings,
    moved_list_prices,
    prices_without_basis,
)
from planner.catalog.files.contents import (
    DOCUMENTS,
    FIELD,
    MAX_CATALOG_BYTES,
    Contents,
    ImportOptions,
    Table,
    require_few_enough,
)
from planner.catalog.files.documents import is_document, read_entries
from planner.catalog.files.sheets import read_sheets
from planner.catalog.files.skypilot import is_skypilot, read_skypilot
from planner.catalog.files.writing import WRITERS
from planner.catalog.tables import TABLES
from planner.core.editing import until_current
from planner.core.errors import Outdated
from planner.core.slots import acquire_slot


class CatalogImport(TypedDict):
    """What an import changed, or in a dry run would change."""

    dry_run: bool
    added: int
    changed: int
    unchanged: int
    changes: list[EntryChange]
    warnings: list[str]


class ExportOptions(Document):
    format: Annotated[Literal["yaml", "json", "csv", "xlsx"], CaseFolded] = "yaml"
    table: Annotated[Table, CaseFolded] | None = None
    """By default all three. CSV holds only one."""
    builtin: bool = True
    """False leaves out the built-in entries that nobody has edited."""

    @model_validator(mode="after")
    def _fits_the_format(self) -> Self:
        if self.format == "csv" and self.table is None:
            raise SpecError.at("table", f"A CSV file holds one table. Choose from {', '.join(DOCUMENTS)}.")
        return self


@dataclass(frozen=True)
class Export:
    filename: str
    media_type: str
    data: bytes


def export_catalog(*, options: ExportOptions) -> Export:
    """Writes the catalog as a file. It takes no user, since anyone who can read the catalog can export it."""
    acquire_slot()
    wanted = {} if options.builtin else {"is_builtin": False}
    tables = {
        table: [row.as_document() for row in TABLES[table]._default_manager.filter(**wanted)]
        for table in ([options.table] if options.table else DOCUMENTS)
    }
    writer = WRITERS[options.format]
    return Export(f"{options.table or 'catalog'}.{options.format}", writer.media_type, writer.write(tables))


def import_catalog(*, user: User, data: bytes, options: ImportOptions, dry_run: bool) -> CatalogImport:
    require_admin(user)
    return import_as_operator(data=data, options=options, dry_run=dry_run)


def import_as_operator(*, data: bytes, options: ImportOptions, dry_run: bool) -> CatalogImport:
    """Adds the file's new entries and changes its known ones: all of them, or none. It deletes nothing."""
    contents, is_price_list = _read(data, options)
    require_few_enough(len(contents.drafts))
    return until_current(lambda: _import(contents, is_price_list=is_price_list, dry_run=dry_run))


def _import(contents: Contents, *, is_price_list: bool, dry_run: bool) -> CatalogImport:
    versions, current = _versions(), _hardware()
    incoming = checked(contents.drafts, current, current_links())
    changed = list(changes(incoming, current))
    entries = [(each["table"], getattr(incoming, each["table"])[each["key"]]) for each in changed]
    if not dry_run:
        with transaction.atomic():
            lock_catalog()
            if _versions() != versions:
                raise Outdated
            for table in DOCUMENTS:
                put_entries(table=TABLES[table], entries=[entry for name, entry in entries if name == table])
    after = current | incoming
    # A cloud's own price list gets no warnings about its entries, however dear they are.
    to_check = () if is_price_list else (entry for _, entry in entries)
    warnings = [f"{entry.key}: {warning}" for entry in to_check for warning in entry_warnings(entry, current, after)]
    warnings += prices_without_basis(entry for _, entry in entries)
    added = sum(each["action"] == "add" for each in changed)
    return {
        "dry_run": dry_run,
        "added": added,
        "changed": len(changed) - added,
        "unchanged": sum(len(getattr(incoming, table)) for table in DOCUMENTS) - len(changed),
        "changes": changed,
        "warnings": [*warnings, *contents.warnings, *moved_list_prices(current, after)],
    }


def _versions() -> list[dict[str, datetime]]:
    return [dict(TABLES[table]._default_manager.values_list("key", "updated_at")) for table in DOCUMENTS]


def _hardware() -> Catalog:
    rows = {table: TABLES[table]._default_manager.all() for table in DOCUMENTS}
    return Catalog(**{table: {row.key: row.as_document() for row in rows[table]} for table in DOCUMENTS})


def _read(data: bytes, options: ImportOptions) -> tuple[Contents, bool]:
    """Reads a file in the format that its contents show, and also tells whether it is a SkyPilot price list."""
    if len(data) > MAX_CATALOG_BYTES:
        raise SpecError.at(FIELD, f"A catalog file can be at most {MAX_CATALOG_BYTES:,} bytes.")
    if not is_document(data) and is_skypilot(data):
        return read_skypilot(data, options, current_links().accelerators), True
    if stray := sorted(options.model_fields_set - {"table"}):
        raise SpecError.at(stray[0], "This is only for SkyPilot's price files. Give it in the file itself.")
    contents = read_entries(data, options.table) if is_document(data) else read_sheets(data, options.table)
    if contents is None:
        forms = f"a table with a key column, YAML or JSON with lists under {', '.join(DOCUMENTS)}, or SkyPilot's prices"
        raise SpecError.at(FIELD, f"No catalog was found. Give {forms}. An export shows the form.")
    if options.table and (others := {draft.table for draft in contents.drafts} - {options.table}):
        raise SpecError.at("table", f"The file also holds {min(others)}. Leave this out to import them all.")
    return contents, False
