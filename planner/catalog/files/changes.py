"""Checks a file's entries against the catalog, and says what saving them would change."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any, Literal

from typing_extensions import TypedDict

from costmodel.catalog import Catalog
from costmodel.catalog.entries import Accelerator, Cluster, Price
from costmodel.catalog.prices import list_rate, with_bases
from costmodel.catalog.warnings import cluster_warnings, datasheet_warnings, price_warnings
from costmodel.core.errors import FieldError, SpecError, listed
from hardware_catalog.links import Links
from planner.catalog.files.contents import DOCUMENTS, FIELD, Draft, HardwareEntry, columns
from planner.catalog.files.writing import plain

MAX_ERRORS = 50


class FieldChange(TypedDict):
    field: str
    before: str | float | bool | None
    after: str | float | bool | None


class EntryChange(TypedDict):
    table: str
    key: str
    action: Literal["add", "change"]
    fields: list[FieldChange]


def checked(drafts: Sequence[Draft], current: Catalog) -> Catalog:
    """Validates a file's drafts, and returns them as a catalog. Raises `SpecError` with each bad one's place."""
    links = Links.of(current)
    errors: list[FieldError] = []
    entries: dict[tuple[str, str], tuple[Draft, HardwareEntry]] = {}
    for draft in drafts:
        try:
            entry = _parsed(draft, current)
            first, same = entries.setdefault((draft.table, entry.key), (draft, entry))
            if dict(same) != dict(entry):
                raise SpecError.at("key", f"This key is given twice, with other values. See {first.place('key')}.")
            links.include(entry)
        except SpecError as error:
            _collect(errors, draft, error)
    # A bad entry would also show as an unknown key in every entry that names it.
    for draft, entry in () if errors else entries.values():
        try:
            links.check(entry)
        except SpecError as error:
            _collect(errors, draft, error)
    if errors:
        raise SpecError(errors)
    tables: dict[str, Any] = {table: {} for table in DOCUMENTS}
    for (table, key), (_, entry) in entries.items():
        tables[table][key] = entry
    others = [price for key, price in current.prices.items() if key not in tables["prices"]]
    tables["prices"] = {price.key: price for price in with_bases(tables["prices"].values(), others)}
    return Catalog.model_construct(**tables)


def _parsed(draft: Draft, current: Catalog) -> HardwareEntry:
    kept = {} if draft.is_whole else dict(getattr(current, draft.table).get(draft.key, {}))
    return DOCUMENTS[draft.table].parse(kept | draft.values)


def _collect(errors: list[FieldError], draft: Draft, error: SpecError) -> None:
    errors += [{"field": FIELD, "message": f"{draft.place(each['field'])}: {each['message']}"} for each in error.errors]
    if len(errors) >= MAX_ERRORS:
        raise SpecError(errors[:MAX_ERRORS]) from None


def changes(incoming: Catalog, current: Catalog) -> Iterator[EntryChange]:
    for table in DOCUMENTS:
        names = columns(table)
        for key, entry in sorted(getattr(incoming, table).items()):
            before = getattr(current, table).get(key)
            pairs = {name: (_shown(getattr(before, name, None)), _shown(getattr(entry, name))) for name in names}
            fields: list[FieldChange] = [
                {"field": name, "before": old, "after": new}
                for name, (old, new) in pairs.items()
                if old != new and name != "key"
            ]
            if fields:
                yield {"table": table, "key": key, "action": "change" if before else "add", "fields": fields}


def _shown(value: object) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return None if value == "" else plain(value)


def entry_warnings(entry: HardwareEntry, current: Catalog, after: Catalog) -> list[str]:
    if isinstance(entry, Accelerator):
        return datasheet_warnings(entry, current.accelerators.get(entry.key))
    if isinstance(entry, Cluster):
        return cluster_warnings(entry, after.accelerators[entry.accelerator])
    return price_warnings(entry) + _stale_date(entry, current.prices.get(entry.key))


def _stale_date(price: Price, before: Price | None) -> list[str]:
    if before is None or before.effective_usd_per_gpu_hour == price.effective_usd_per_gpu_hour:
        return []
    if price.as_of is None or price.as_of != before.as_of:
        return []
    return [f"the price changes but its date does not, so plans will still say {price.as_of}. Set as_of."]


def prices_without_basis(entries: Iterable[HardwareEntry]) -> list[str]:
    keys = [entry.key for entry in entries if isinstance(entry, Price) and "basis" not in entry.model_fields_set]
    if not keys:
        return []
    return [
        f"A price with no basis is taken as reserved, so only plans and clusters that name it pay it: "
        f"{listed(keys, most=5)}. For a list price, give the basis on_demand."
    ]


def moved_list_prices(current: Catalog, after: Catalog) -> list[str]:
    """A warning for each accelerator whose median on-demand price changes, since plans that name no price pay it."""
    warnings = []
    for key in sorted({price.accelerator for price in current.prices.values()}):
        old, new = (list_rate(key, catalog).usd_per_gpu_hour for catalog in (current, after))
        if old is not None and (new is None or round(old, 2) != round(new, 2)):
            cost = "have no cost" if new is None else f"pay ${new:.2f} a GPU-hour"
            warnings.append(f"New plans on {key} that name no price will {cost}, where they paid ${old:.2f}.")
    return warnings
