"""Reads a cloud's `vms.csv` from SkyPilot's catalog, where a row prices a whole instance in one zone."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from costmodel.core.errors import SpecError, listed, quoted, suggestion
from planner.catalog.files.contents import FIELD, MAX_CATALOG_BYTES, Contents, Draft, ImportOptions, require_few_enough
from planner.files.headers import ExpectedColumns
from planner.files.tables import Rows, header_of, read_table

MAX_SKYPILOT_ROWS = 200_000
DECIMALS = 4

COLUMNS = {
    "instance": ["InstanceType"],
    "name": ["AcceleratorName"],
    "count": ["AcceleratorCount"],
    "on_demand": ["Price"],
    "spot": ["SpotPrice"],
    "region": ["Region"],
}
REQUIRED = ("name", "count", "on_demand", "region")
# Other names, such as L4, B200 and MI300X, are keys as they stand.
KEYS = {
    "v100-32gb": "v100-sxm-32gb",
    "a100": "a100-sxm-40gb",
    "a100-sxm": "a100-sxm-40gb",
    "a100-80gb": "a100-sxm-80gb",
    "a100-80gb-sxm": "a100-sxm-80gb",
    "h100": "h100-sxm",
    "h100-mega": "h100-sxm",
    "h200": "h200-sxm",
    "rtx4090": "rtx-4090",
    "rtxpro6000": "rtx-pro-6000",
}
# One name covers the SXM module and the PCIe card.
CARDS = {"a100": "a100-pcie-40gb", "a100-80gb": "a100-pcie-80gb", "h100": "h100-pcie", "h200": "h200-nvl"}


def is_skypilot(data: bytes) -> bool:
    return bool(header_of(data, ExpectedColumns(COLUMNS, ["name", "count"]), field=FIELD, most_bytes=MAX_CATALOG_BYTES))


def read_skypilot(data: bytes, options: ImportOptions, accelerators: Collection[str]) -> Contents:
    """An on-demand and a spot price for each instance type and region, for the accelerators in the catalog."""
    if options.provider is None:
        raise SpecError.at("provider", "A SkyPilot file does not name its cloud. Give the provider, such as aws.")
    offers = _offers(data, options.region)
    names = set(offers["name"].str.lower())
    offers["accelerator"] = [_key(*offer, names) for offer in zip(offers["name"], offers["instance"], strict=True)]
    is_known, is_whole = offers["accelerator"].isin(list(accelerators)), offers["count"] >= 1
    is_priced = offers["on_demand"].notna() | offers["spot"].notna()
    taken = offers[is_known & is_whole & is_priced]
    warnings = {
        "Left out, as the catalog has no accelerator of this key": offers["accelerator"][~is_known],
        "Left out, as they rent part of a GPU": offers["instance"][is_known & ~is_whole],
        "Left out where they have no price": offers["instance"][is_known & is_whole & ~is_priced],
        "SkyPilot's names were read so": (taken["name"] + " as " + taken["accelerator"]),
    }
    said = [_listed(*each) for each in warnings.items() if len(each[1])]
    contents = Contents(_drafts(taken, options), said, is_price_list=True)
    if options.as_of is None:
        contents.warnings.append("A SkyPilot file has no date, so plans will call these prices undated. Give as_of.")
    return contents


def _offers(data: bytes, region: str | None) -> pd.DataFrame:
    table = read_table(
        data,
        COLUMNS,
        required=REQUIRED,
        field=FIELD,
        most_bytes=MAX_CATALOG_BYTES,
        most_rows=MAX_SKYPILOT_ROWS,
        free_text=("instance", "name", "region"),
    )
    chunks = [_per_gpu(rows.where(rows.text("name") != "")) for rows in table]
    if not any(map(len, chunks)):
        raise SpecError.at(FIELD, "No row of this SkyPilot file names an accelerator.")
    offers = pd.concat(chunks)
    if not region:
        return offers
    regions = offers["region"].str.lower()
    if not (regions == region.lower()).any():
        raise SpecError.at("region", f"The file has no GPUs in {quoted(region)}. {suggestion(region, set(regions))}")
    return offers[regions == region.lower()].copy()


def _per_gpu(rows: Rows) -> pd.DataFrame:
    count = rows.numbers("count")
    rows.refuse(~(count > 0), "count", "Give the number of accelerators in the instance.")
    offers = pd.DataFrame({name: rows.text(name) for name in ("instance", "name", "region")}).assign(count=count)
    for basis in ("on_demand", "spot"):
        usd = rows.numbers(basis)
        rows.refuse(usd < 0, basis, "A price cannot be negative.")
        offers[basis] = usd.where(usd > 0) / count  # Zero stands for "not offered".
    return offers


def _key(name: str, instance: str, names: Collection[str]) -> str:
    name, instance = name.lower(), instance.lower()
    is_azure_card = instance.startswith("standard_nc")
    if is_azure_card and name == "h100":
        return "h100-nvl"
    is_card = is_azure_card or "pcie" in instance or f"{name}-sxm" in names
    return (CARDS.get(name) if is_card else None) or KEYS.get(name, name)


def _drafts(offers: pd.DataFrame, options: ImportOptions) -> list[Draft]:
    drafts, places = [], offers.groupby(["instance", "name", "accelerator", "region"])
    require_few_enough(places.ngroups)
    for (instance, name, accelerator, region), zones in places:
        stem = re.sub(r"[^a-z0-9._]+", "-", f"{options.provider}-{instance or name}-{region}".lower()).strip("-._")
        for basis in ("on_demand", "spot"):
            usd = zones[basis].dropna().round(DECIMALS + 2)
            if usd.empty:
                continue
            notes = {"The median of the region's zones.": usd.nunique() > 1, "The host is billed apart.": not instance}
            values = {
                "key": f"{stem}-spot" if basis == "spot" else stem,
                "accelerator": accelerator,
                "usd_per_gpu_hour": round(float(usd.median()), DECIMALS),
                "basis": basis,
                "provider": options.provider,
                "instance_type": instance,
                "region": region,
                "sources": "skypilot-catalog",
                "as_of": options.as_of,
                "notes": " ".join(note for note, applies in notes.items() if applies),
            }
            drafts.append(Draft("prices", values, f"Row {usd.index[0]:,}, {{}}".format))
    return drafts


def _listed(lead: str, cells: "pd.Series[Any]") -> str:
    return f"{lead}: {listed(sorted({name[:100] for name in cells}), most=12)}."
