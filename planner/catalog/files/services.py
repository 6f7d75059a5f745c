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
from planner.catalog.files.changes import EntryChange
from planner.catalog.files.contents import DOCUMENTS, Contents, ImportOptions, Table
from planner.catalog.files.reading import overlay, read_catalog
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
    contents = read_catalog(data, options, current_links().accelerators)
    return until_current(lambda: _import(contents, dry_run=dry_run))


def _import(contents: Contents, *, dry_run: bool) -> CatalogImport:
    versions = _versions()
    found = overlay(contents, _hardware())
    if not dry_run:
        with transaction.atomic():
            lock_catalog()
            if _versions() != versions:
                raise Outdated
            for table in DOCUMENTS:
                entries = [entry for name, entry in found.changed_entries if name == table]
                put_entries(table=TABLES[table], entries=entries)
    added = sum(each["action"] == "add" for each in found.changes)
    return {
        "dry_run": dry_run,
        "added": added,
        "changed": len(found.changes) - added,
        "unchanged": sum(len(getattr(found.incoming, table)) for table in DOCUMENTS) - len(found.changes),
        "changes": found.changes,
        "warnings": found.warnings,
    }


def _versions() -> list[dict[str, datetime]]:
    return [dict(TABLES[table]._default_manager.values_list("key", "updated_at")) for table in DOCUMENTS]


def _hardware() -> Catalog:
    rows = {table: TABLES[table]._default_manager.all() for table in DOCUMENTS}
    return Catalog(**{table: {row.key: row.as_document() for row in rows[table]} for table in DOCUMENTS})
