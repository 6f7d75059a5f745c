"""The hardware that a sweep's points use, and what becomes of a price that the scenario gives itself."""

from collections.abc import Mapping
from enum import StrEnum
from itertools import islice, product
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import Hardware
from costmodel.core.errors import joined
from costmodel.kinds import KINDS
from costmodel.kinds.base import without
from planner.presentation.inputs import entry_named
from planner.presentation.words import usd
from planner.scenarios.fields import given_keys
from planner.scenarios.hardware import found_in, hardware_choices, hardware_name
from planner.sweeps.grid import NOT_VARIED, Grid
from planner.sweeps.variation import varied

MAX_CHOICES = 500
"""The most choices of hardware, or of models, that are looked up for one sweep. A catalog holds far fewer."""
CHOOSE_HARDWARE = ("hardware", "hardware.accelerator")
_PRICE, _PRICE_KEYS = "hardware.usd_per_gpu_hour", ("usd_per_gpu_hour", "price")


class OwnPrice(StrEnum):
    """Which of the swept hardware gets the scenario's own price. The rest has the catalog's."""

    ITS_HARDWARE = "own"
    ALL = "all"
    NONE = "none"


def swept_hardware(kind: str, spec: Mapping[str, Any], grid: Grid) -> list[object]:
    """The choices of hardware at a grid's points. Of several prices in dollars, one stands for all."""
    axes = {path: grid[path] for path in (*CHOOSE_HARDWARE, "hardware.price", "stages") if path in grid}
    if _PRICE in grid:
        axes[_PRICE] = list({value is None: value and 1 for value in grid[_PRICE]}.values())
    points = (dict(zip(axes, values, strict=True)) for values in islice(product(*axes.values()), MAX_CHOICES))
    specs = [varied(kind, spec, dict.fromkeys(NOT_VARIED) | values, Catalog()) for values in points]
    return hardware_choices(specs)


def own_price(kind: str, spec: Mapping[str, Any], catalog: Catalog) -> tuple[str, float] | None:
    """The name of the spec's hardware and its price, if the spec gives or names a price and the kind has a cost."""
    choice = given_keys(spec).get("hardware")
    found = found_in(catalog, choice) if KINDS[kind].tradeoff and _has_a_price(choice) else None
    return (hardware_name(found), found.usd_per_gpu_hour or 0) if found else None


def with_own_price(values: list[Any], spec: Mapping[str, Any], catalog: Catalog, where: OwnPrice) -> list[Any]:
    """Values for `hardware`, in which the scenario's own keeps its nodes, and its price goes `where` it is wanted."""
    own = given_keys(spec).get("hardware")
    if not isinstance(own, Mapping) or (found := found_in(catalog, own)) is None:
        return values
    own, own_entry = given_keys(own), entry_named("hardware", given_keys(own)["accelerator"], catalog)

    def priced(value: object) -> object:
        if not isinstance(value, str):
            return value
        if own_entry and value == own_entry.key:
            kept = without(own, *_PRICE_KEYS) if where == OwnPrice.NONE else own
            return kept if len(kept) > 1 else value
        is_shared = where == OwnPrice.ALL and _has_a_price(own)
        return {"accelerator": value, "usd_per_gpu_hour": found.usd_per_gpu_hour} if is_shared else value

    return [priced(value) for value in values]


def price_list(kind: str, spec: Mapping[str, Any], grid: Grid, catalog: Catalog) -> list[tuple[str, str]]:
    """The name of each hardware that is swept, with its price and where that comes from."""
    sources = {True: "your own price", False: "from the catalog"}
    return [
        (hardware_name(found), f"{usd(found.usd_per_gpu_hour)} a GPU-hour, {sources[_has_a_price(choice)]}")
        for choice, found in _priced(kind, spec, grid, catalog)
        if found.usd_per_gpu_hour is not None
    ]


def price_notes(kind: str, spec: Mapping[str, Any], grid: Grid, catalog: Catalog) -> list[str]:
    """What someone who varies the hardware must know about its prices before trusting the cheapest point."""
    swept, notes = _priced(kind, spec, grid, catalog), []
    if swept and (own := own_price(kind, spec, catalog)):
        price = f"scenario’s own price of {usd(own[1])} a GPU-hour"
        kept = [
            hardware_name(found) for choice, found in swept if _has_a_price(choice) and found.usd_per_gpu_hour == own[1]
        ]
        if not kept:
            notes.append(f"The {price}, for {own[0]}, is not used at any point.")
        elif len(kept) == len(swept):
            notes.append(f"Every point has the {price}, whatever its hardware.")
        else:
            notes.append(f"The {price} applies only to {joined(kept)}, so the points are not priced on the same terms.")
    if unpriced := [hardware_name(found) for _, found in swept if found.usd_per_gpu_hour is None]:
        notes.append(f"The catalog has no price for {joined(unpriced)}, and a point without a price is not ranked.")
    return notes


def _priced(kind: str, spec: Mapping[str, Any], grid: Grid, catalog: Catalog) -> list[tuple[object, Hardware]]:
    """Each choice with what it names. It is empty unless the price changes with the hardware, unasked."""
    if not (KINDS[kind].tradeoff and grid.keys() & CHOOSE_HARDWARE) or grid.keys() & {_PRICE, "hardware.price"}:
        return []
    return [(choice, found) for choice in swept_hardware(kind, spec, grid) if (found := found_in(catalog, choice))]


def _has_a_price(choice: object) -> bool:
    return isinstance(choice, Mapping) and bool(given_keys(choice).keys() & _PRICE_KEYS)
