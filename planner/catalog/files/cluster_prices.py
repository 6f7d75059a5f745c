"""Lets a file give a cluster together with its price, which the catalog holds as two entries."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from costmodel.catalog import Catalog
from planner.catalog.files.contents import Draft, columns
from planner.files.numbers import number_readings

RATE = "usd_per_gpu_hour"
PRICE_ONLY = [name for name in columns("prices") if name not in columns("clusters")]
CLUSTER_ONLY = [name for name in columns("clusters") if name not in columns("prices")]


def with_prices_apart(drafts: Sequence[Draft], current: Catalog) -> list[Draft]:
    price_keys = {*current.prices, *(draft.key for draft in drafts if draft.table == "prices")}
    return [
        each
        for draft in drafts
        for each in (_split(draft, current, price_keys) if draft.table == "clusters" else [draft])
    ]


def _split(draft: Draft, current: Catalog, price_keys: set[str]) -> Iterator[Draft]:
    """A row may be a cluster, a cluster with its rate or purchase, or the price that another row names."""
    values, stored = draft.values, current.clusters.get(draft.key)
    cluster, price = _without(values, PRICE_ONLY), _without(values, CLUSTER_ONLY)
    named = values.get("price")
    rate = None if _has_any(values, [RATE]) or str(named).lower() in price_keys else _as_rate(named)
    if rate is None and not _has_any(values, PRICE_ONLY):
        yield replace(draft, values=cluster)
    elif "gpus_per_node" in values and not _has_any(values, CLUSTER_ONLY):
        yield replace(draft, table="prices", values=price)
    else:
        key = named if named and rate is None else f"{draft.key}-price"
        price = _without(price, ["notes"]) | {"key": key} | ({} if rate is None else {RATE: rate})
        # A cluster's own rate is never taken for a list price, which other plans would then pay.
        before = current.prices.get(str(key).lower())
        price["basis"] = price.get("basis") or (before.basis if before else "reserved")
        if stored:
            price.setdefault("accelerator", stored.accelerator)
        column = {"key": "price"} if key == named else {} if rate is None else {RATE: "price"}
        yield replace(draft, values=cluster | {"price": key})
        yield Draft("prices", price, lambda name: draft.place(column.get(name, name)), draft.is_whole)


def _as_rate(price: object) -> float | None:
    """The rate that stands where a price's key was expected, as in `price: 2.10`."""
    if isinstance(price, int | float) and not isinstance(price, bool):
        return price
    readings = set(number_readings(price).values()) if isinstance(price, str) else set()
    return readings.pop() if len(readings) == 1 else None


def _has_any(values: dict[str, Any], names: Sequence[str]) -> bool:
    return any(values.get(name) is not None for name in names)


def _without(values: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}
