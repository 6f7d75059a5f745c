"""Reads a catalog file of any format, and works out what it does to a catalog. Nothing here needs a database."""

from collections.abc import Collection
from dataclasses import dataclass

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from planner.catalog.files.changes import (
    EntryChange,
    changes,
    checked,
    entry_warnings,
    moved_list_prices,
    prices_without_basis,
)
from planner.catalog.files.cluster_prices import with_prices_apart
from planner.catalog.files.contents import (
    FIELD,
    MAX_CATALOG_BYTES,
    NEEDED_COLUMNS,
    Contents,
    HardwareEntry,
    ImportOptions,
    require_few_enough,
)
from planner.catalog.files.documents import is_document, read_entries
from planner.catalog.files.sheets import read_sheets
from planner.catalog.files.skypilot import is_skypilot, read_skypilot


@dataclass(frozen=True)
class Overlay:
    """A file's entries, checked against the catalog that they are laid over."""

    incoming: Catalog
    changes: list[EntryChange]
    changed_entries: list[tuple[str, HardwareEntry]]
    """Each with the name of its table."""
    warnings: list[str]


def is_price_list(data: bytes) -> bool:
    """Whether the file is one of SkyPilot's."""
    if len(data) > MAX_CATALOG_BYTES:
        raise SpecError.at(FIELD, f"A catalog file can be at most {MAX_CATALOG_BYTES:,} bytes.")
    return not is_document(data) and is_skypilot(data)


def read_catalog(data: bytes, options: ImportOptions, accelerators: Collection[str]) -> Contents:
    """Reads a file in the format that its contents show. A price list is read for these accelerators alone."""
    if is_price_list(data):
        return read_skypilot(data, options, accelerators)
    if stray := sorted(options.model_fields_set - {"table"}):
        raise SpecError.at(stray[0], "This is only for SkyPilot's price files. Give it in the file itself.")
    contents = read_entries(data, options.table) if is_document(data) else read_sheets(data, options.table)
    if contents is None:
        others = "YAML or JSON has lists under accelerators, prices and clusters."
        raise SpecError.at(FIELD, f"No catalog was found, as no header has a key column. {NEEDED_COLUMNS} {others}")
    if options.table and (tables := {draft.table for draft in contents.drafts} - {options.table}):
        raise SpecError.at("table", f"The file also holds {min(tables)}. Leave this out to import them all.")
    return contents


def overlay(contents: Contents, current: Catalog) -> Overlay:
    require_few_enough(len(contents.drafts))
    incoming = checked(with_prices_apart(contents.drafts, current), current)
    changed = list(changes(incoming, current))
    entries = [(each["table"], getattr(incoming, each["table"])[each["key"]]) for each in changed]
    after = current | incoming
    # A cloud's own price list gets no warnings about its entries, however dear they are.
    to_check = () if contents.is_price_list else (entry for _, entry in entries)
    warnings = [f"{entry.key}: {warning}" for entry in to_check for warning in entry_warnings(entry, current, after)]
    warnings += prices_without_basis(entry for _, entry in entries)
    return Overlay(incoming, changed, entries, [*warnings, *contents.warnings, *moved_list_prices(current, after)])
