"""Warnings about figures that look copied from the wrong line of a datasheet. They never refuse an entry."""

import re
from collections.abc import Iterator, Sequence
from math import isclose

from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.entries import Cluster, Price
from costmodel.catalog.prices import list_rate
from costmodel.catalog.resolve import Hardware
from costmodel.core.units import BITS_PER_BYTE
from costmodel.core.wording import exact
from costmodel.hardware.datasheet import Datasheet

SPARSE = "It may be the sparse peak: give the dense one, which is half."
TWO_WAY = "It may count both directions: give one, which is half."
GIGABITS = "It may be in gigabits: give gigabytes, an eighth of it."
GIGABYTES = "It may be in gigabytes: give gigabits, eight times as many."
TERABYTES = "It may be in TB/s: give GB/s."
WHOLE_NODE = "It may be for a whole node: give one GPU's share."

LINK, MEMORY = "scale_up_gb_s_per_direction", "memory_bandwidth_gb_s"
PEAKS = ("tf32_tflops", "fp16_tflops", "bf16_tflops", "fp8_tflops", "int8_tops", "fp4_tflops")
# What a figure may be, when it is this many times that of a part like it.
MULTIPLES: dict[str, dict[float, str]] = {
    **{peak: {2: SPARSE} for peak in PEAKS},
    LINK: {2: TWO_WAY, BITS_PER_BYTE: GIGABITS, 2 * BITS_PER_BYTE: f"{GIGABITS} {TWO_WAY}"},
    MEMORY: {BITS_PER_BYTE: GIGABITS},
}
NEAR = 0.1
# Each of these families is one design, where the others span several.
ONE_DESIGN = ("volta", "ampere", "ada", "hopper", "blackwell")

# Each bound lies between what the built-in parts reach and what the mistake gives.
MAX_OVER_FAMILY = 1.5
MAX_OVER_16_BIT = {"fp8_tflops": 3, "fp4_tflops": 7}
LEAST_MEASURED_SHARE = 0.45
MEMORY_READS_PER_S = (1, 90)
MAX_LINK_OVER_MEMORY = 0.5
MAX_NETWORK_GBIT = 1600
MAX_OVER_LIST_PRICE = 2
MAX_PURCHASE_USD = 150_000
POWER_W = (20, 5000)

Finding = tuple[str, str]
"""A field, and what is odd about it."""


def datasheet_warnings(sheet: Datasheet, before: Datasheet | None = None) -> list[str]:
    """`before` is the entry that this one replaces."""
    findings = [
        *_against_like_parts(sheet, before),
        *_against_family(sheet),
        *_against_itself(sheet),
        *_network("usual_node_network_gbit_per_gpu", sheet.usual_node_network_gbit_per_gpu, _same_chip(sheet)),
    ]
    return _sentences(sheet, findings)


def cluster_warnings(cluster: Cluster, sheet: Datasheet) -> list[str]:
    return _sentences(cluster, list(_network("node_network_gbit_per_gpu", cluster.node_network_gbit_per_gpu, [sheet])))


def price_warnings(price: Price) -> list[str]:
    findings = []
    listed = [each.effective_usd_per_gpu_hour for each in list_rate(price.accelerator, builtin_catalog()).prices]
    if listed and (price.usd_per_gpu_hour or 0) > MAX_OVER_LIST_PRICE * max(listed):
        findings.append(("usd_per_gpu_hour", f"and the dearest built-in price is {exact(max(listed))}. {WHOLE_NODE}"))
    if (price.purchase_usd_per_gpu or 0) > MAX_PURCHASE_USD:
        findings.append(("purchase_usd_per_gpu", f"which is a lot for one GPU. {WHOLE_NODE}"))
    if price.power_w_per_gpu and not POWER_W[0] <= price.power_w_per_gpu <= POWER_W[1]:
        findings.append(("power_w_per_gpu", "unlike any GPU's. Give watts, not kilowatts, and one GPU's share."))
    return _sentences(price, findings)


def _sentences(entry: object, findings: list[Finding]) -> list[str]:
    """Only the first for each field, which is the most direct."""
    first: dict[str, str] = {}
    for name, finding in findings:
        first.setdefault(name, f"{name} is {exact(getattr(entry, name))}, {finding}")
    return list(first.values())


def _words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())


def _same_chip(sheet: Datasheet) -> list[Datasheet]:
    """The built-in part of this key, or else those whose model number, such as h100, is in its key or name."""
    parts = builtin_catalog().accelerators
    if sheet.key in parts:
        return [parts[sheet.key]]
    words = _words(f"{sheet.key} {sheet.name}")
    numbers = {key: next((word for word in _words(key) if not word.isalpha()), key) for key in parts}
    return [part for key, part in parts.items() if numbers[key] in words]


def _same_link(sheet: Datasheet) -> Sequence[Datasheet]:
    def name(part: Datasheet) -> str:
        return "".join(_words(re.sub(r"(?i)gen|\.0", "", part.scale_up_link)))

    parts = [part for part in builtin_catalog().accelerators.values() if name(sheet) and name(part) == name(sheet)]
    return [part for part in parts if part.key == sheet.key] or parts


def _same_design(sheet: Datasheet) -> list[Datasheet]:
    parts = builtin_catalog().accelerators.values()
    return [part for part in parts if part.family == sheet.family and sheet.family in ONE_DESIGN]


def _against_like_parts(sheet: Datasheet, before: Datasheet | None) -> Iterator[Finding]:
    chips = _same_chip(sheet)
    for name, multiples in MULTIPLES.items():
        parts = (_same_link(sheet) or chips or _same_design(sheet)) if name == LINK else chips
        known = [(f"that of {part.key}", getattr(part, name)) for part in parts if getattr(part, name)]
        value = getattr(sheet, name)
        if not value or any(isclose(value, figure, rel_tol=NEAR) for _, figure in known):
            continue
        if before and getattr(before, name):
            known.append(("what it was", getattr(before, name)))
        for multiple, mistake in multiples.items():
            for whose, figure in known:
                if isclose(value, multiple * figure, rel_tol=NEAR):
                    yield name, f"about {multiple} times {whose} ({exact(figure)}). {mistake}"


def _against_family(sheet: Datasheet) -> Iterator[Finding]:
    """No part of a design is much faster than the best known one, unit for unit where the units are given."""
    for name in PEAKS:
        peak, units = getattr(sheet, name), sheet.compute_units
        reached = [
            getattr(part, name) * (units / part.compute_units if units and part.compute_units else 1)
            for part in _same_design(sheet)
            if getattr(part, name)
        ]
        if peak and reached and peak > MAX_OVER_FAMILY * max(reached):
            yield name, f"where such a {sheet.family} part reaches about {max(reached):,.0f}. {SPARSE}"


def _against_itself(sheet: Datasheet) -> Iterator[Finding]:
    peak_16_bit = max(sheet.bf16_tflops or 0, sheet.fp16_tflops or 0)
    for name, most in MAX_OVER_16_BIT.items():
        if (getattr(sheet, name) or 0) > most * peak_16_bit:
            yield name, f"over {most} times the 16-bit peak. {SPARSE}"
    measured = sheet.measured_max_bf16_tflops
    if measured and measured < LEAST_MEASURED_SHARE * (sheet.bf16_tflops or 0):
        yield "bf16_tflops", f"over twice the best measured ({exact(measured)}). {SPARSE}"
    reads_per_s = sheet.memory_bandwidth_gb_s / sheet.memory_gb
    if reads_per_s < MEMORY_READS_PER_S[0]:
        yield MEMORY, f"very little for {exact(sheet.memory_gb)} GB of memory. {TERABYTES}"
    elif reads_per_s > MEMORY_READS_PER_S[1]:
        yield MEMORY, f"a great deal for {exact(sheet.memory_gb)} GB of memory. {GIGABITS}"
    elif (sheet.scale_up_gb_s_per_direction or 0) > MAX_LINK_OVER_MEMORY * sheet.memory_bandwidth_gb_s:
        yield LINK, f"over half the memory's own bandwidth. {GIGABITS}"


def _network(name: str, gbit: float | None, parts: Sequence[Datasheet]) -> Iterator[Finding]:
    usual = {part.key: part.usual_node_network_gbit_per_gpu or 0 for part in parts}
    if not gbit or gbit in usual.values():
        return
    for key, usual_gbit in usual.items():
        if isclose(gbit * BITS_PER_BYTE, usual_gbit):
            yield name, f"an eighth of what is usual for {key} ({exact(usual_gbit)}). {GIGABYTES}"
    if gbit >= MAX_NETWORK_GBIT:
        yield name, f"more than one GPU usually has. {WHOLE_NODE}"


def inline_datasheet_warnings(hardware: Hardware) -> list[str]:
    """For a datasheet that a spec writes out. Those in the catalog were checked on their way in."""
    return [] if hardware.entries.accelerators else datasheet_warnings(hardware.sheet)
