"""Adds, changes and seeds the entries of any catalog table."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import Signal, receiver

from costmodel.catalog.entries import Price as PriceDocument
from costmodel.catalog.prices import with_bases
from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
from hardware_catalog.links import ClusterLinks, Links
from hardware_catalog.models import Accelerator, Cluster, Entry, Price, Seeded

Row = TypeVar("Row", bound=Entry)

_LOCK_ID = int.from_bytes(b"catalog")

prices_changed = Signal()
"""Sent within any write that may change what some hardware costs, for the layers above that keep dated rates."""


@receiver([post_save, post_delete], sender=Price)
@receiver(post_save, sender=Cluster)
def _announce_prices(sender: type[Entry], **_: object) -> None:
    prices_changed.send(sender)


def lock_catalog() -> None:
    """Locks all catalog tables until the transaction ends, since the rules span them. SQLite has one writer anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK_ID])


def current_links() -> Links:
    clusters = Cluster.objects.values_list("key", "accelerator", "price")
    return Links(
        accelerators=set(Accelerator.objects.values_list("key", flat=True)),
        prices=dict(Price.objects.values_list("key", "accelerator")),
        clusters={key: ClusterLinks(accelerator, price) for key, accelerator, price in clusters},
    )


@transaction.atomic
def add_entry(*, row: Row, entry: Document) -> Row:
    """Fills in the unsaved `row` and saves it."""
    lock_catalog()
    _fill(row, _with_basis(entry))
    if type(row)._default_manager.filter(key=row.key).exists():
        raise SpecError.at("key", f"The {row._meta.verbose_name} {row.key} exists. Edit it, or choose another key.")
    current_links().check(entry)
    row.save(force_insert=True)
    return row


@transaction.atomic
def change_entry(*, row: Row, entry: Document, is_builtin: bool = False) -> Row:
    lock_catalog()
    entry = _with_basis(entry)
    if dict(entry) == dict(row.as_document()):
        return row
    if dict(entry)["key"] != row.key:
        raise SpecError.at("key", f"Specs refer to this key, so it stays {row.key}. Add a new entry instead.")
    _fill(row, entry)
    row.is_builtin = is_builtin
    current_links().check(entry)
    row.save(force_update=True)
    return row


def put_entries(*, table: type[Entry], entries: Iterable[Document]) -> None:
    """Adds or replaces many at once. The caller holds the lock, and has checked their links."""
    rows = [_fill(table(), entry) for entry in entries]
    columns = [column.name for column in table._meta.fields if not column.primary_key]
    table._default_manager.bulk_create(
        rows, batch_size=500, update_conflicts=True, unique_fields=["key"], update_fields=columns
    )
    if rows and table in (Price, Cluster):
        _announce_prices(table)


@transaction.atomic
def seed_table(*, table: type[Entry], builtin: Mapping[str, Document]) -> None:
    """Adds the entries never added before, and updates those that nobody has edited."""
    lock_catalog()
    label = table._meta.label_lower
    rows = table._default_manager.in_bulk()
    seeded = set(Seeded.objects.filter(table=label).values_list("key", flat=True))
    for key, entry in builtin.items():
        # An entry is left out where it would clash with an admin's work, as when its accelerator was deleted.
        with suppress(SpecError):
            if key in rows and rows[key].is_builtin:
                change_entry(row=rows[key], entry=entry, is_builtin=True)
            elif key not in rows and key not in seeded:
                add_entry(row=table(is_builtin=True), entry=entry)
            if key not in seeded:
                Seeded.objects.create(table=label, key=key)


def _with_basis(entry: Document) -> Document:
    if not isinstance(entry, PriceDocument) or "basis" in entry.model_fields_set:
        return entry
    others = Price.objects.filter(accelerator=entry.accelerator).exclude(key=entry.key)
    return with_bases([entry], (row.as_document() for row in others))[0]


def _fill(row: Row, entry: Document) -> Row:
    values = dict(entry)
    for column in row._meta.fields:
        if column.name in values:
            setattr(row, column.attname, values[column.name])
    return row
