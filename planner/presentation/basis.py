"""The price and the calibration that a plan rests on."""

import re
from collections.abc import Mapping
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.entries import Price
from costmodel.core.wording import counted
from planner.presentation.words import usd


def basis(plan: Mapping[str, Any]) -> list[str]:
    return [_price(plan["hardware"]), _calibration(plan.get("calibration"))]


def price_name(price: Price) -> str:
    """A price has no name of its own, so it goes by what it is a price of. One that says nothing keeps its key."""
    return " ".join(filter(None, (price.provider, price.instance_type, price.region))) or price.key


def with_names(sentence: str, catalog: Catalog) -> str:
    """Puts names in place of the keys of the prices and clusters that a plan used."""
    names = {key: price_name(price) for key, price in catalog.prices.items()}
    names |= {key: cluster.name or key for key, cluster in catalog.clusters.items()}
    return re.sub(r"(?:(?<=price )|(?<= of )|(?<=\())[\w.-]*\w", lambda found: names.get(found[0], found[0]), sentence)


def _price(hardware: Mapping[str, Any]) -> str:
    if hardware["usd_per_gpu_hour"] is None:
        return "Price: none is listed for this hardware."
    as_of = hardware.get("price_as_of")
    source = ", ".join(part for part in (hardware.get("price"), as_of and f"as of {as_of}") if part)
    return f"Price: {usd(hardware['usd_per_gpu_hour'])} a GPU-hour{f' ({source})' if source else ''}."


def _calibration(used: Mapping[str, Any] | None) -> str:
    if used is None:
        return "Calibration: built in, from published runs."
    runs = counted(used["runs"], "measured run")
    return f"Calibration: version {used['version']} of {used['cluster']}, from {runs}."
