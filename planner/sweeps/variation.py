"""A spec with some of its fields set, as someone who edited it by hand would set them."""

from collections.abc import Mapping
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import resolve_hardware, resolve_model
from costmodel.catalog.spec import InlineHardware, OneOf
from costmodel.core.errors import SpecError, suggestion
from costmodel.hardware.datasheet import Datasheet
from planner.scenarios.fields import SWITCHES, SpecField, fields_of, given_keys
from planner.sweeps.grid import CONFIG_PREFIX, NOT_VARIED, Grid, values_at

# Setting one removes the other, since a spec may not hold both.
_MUTUALLY_EXCLUSIVE = {
    "hardware.price": "usd_per_gpu_hour",
    "hardware.usd_per_gpu_hour": "price",
    "tokens": "dataset",
    "dataset": "tokens",
}


def spec_at(kind: str, spec: Mapping[str, Any], grid: Grid, number: int, catalog: Catalog) -> dict[str, Any]:
    """The spec that is planned at one point of a grid."""
    return varied(kind, spec, dict.fromkeys(NOT_VARIED) | values_at(grid, number), catalog)


def varied(kind: str, spec: Mapping[str, Any], values: Mapping[str, Any], catalog: Catalog) -> dict[str, Any]:
    """A copy of the spec with values set by dotted path.

    A null removes its field. Parents are set before their children, so `hardware` and its price can both vary.
    """
    changed = given_keys(spec)
    for path in sorted(values, key=lambda path: path.count(".")):
        if path.startswith(CONFIG_PREFIX) and isinstance(key := changed.get("model"), str):
            changed["model"] = {"hf_config": resolve_model(key.strip().lower(), catalog).hf_config}
        if path.startswith("hardware.accelerator."):
            changed["hardware"] = _with_datasheet(fields_of(kind)["hardware"], changed.get("hardware"), catalog)
        changed = _with_value(fields_of(kind), changed, path.split("."), 0, values[path])
    if values.get("speculative.drafter", "") is None:  # Without a drafter, the other keys beside it mean nothing.
        changed.pop("speculative", None)
    return changed


def _with_value(
    fields: Mapping[str, SpecField], keys: dict[str, Any], path: list[str], depth: int, value: object
) -> dict[str, Any]:
    """Sets one nested value. It copies along the path, so that neither the spec nor the catalog is mutated."""
    name, here = path[depth], ".".join(path[: depth + 1])
    if here.startswith(CONFIG_PREFIX) and name not in keys:
        # A config may hold any key, so a mistyped one would be ignored and every point would come out the same.
        raise SpecError.at(here, f"The model’s config has no such key. {suggestion(name, keys)}")
    if depth < len(path) - 1:
        field = fields.get(here)
        inner = field.written_out(keys.get(name)) if field else keys.get(name)
        inner = inner if isinstance(inner, dict) else {}
        if field and field.document:
            inner = given_keys(inner)
            if issubclass(field.document, OneOf):
                chosen = field.document.alternative(path[depth + 1])
                inner = {key: item for key, item in inner.items() if field.document.alternative(key) == chosen}
        value = _with_value(fields, inner, path, depth + 1, value)
        if not (here in SWITCHES and name in keys):
            value = value or None
    if value is None:
        return {key: item for key, item in keys.items() if key != name}
    return {key: item for key, item in keys.items() if key != _MUTUALLY_EXCLUSIVE.get(here)} | {name: value}


def _with_datasheet(field: SpecField, hardware: object, catalog: Catalog) -> dict[str, Any]:
    """The same hardware with its datasheet inline. That cuts its tie to the catalog, so the price is copied too."""
    try:
        given = InlineHardware.parse(field.written_out(hardware))
    except SpecError as error:
        raise error.under("hardware") from None
    found = resolve_hardware(given, catalog)
    written = {
        "accelerator": found.sheet.model_dump(mode="json", include=set(Datasheet.model_fields), exclude_none=True),
        "gpus_per_node": found.gpus_per_node,
        "node_network_gbit_per_gpu": found.network_gbit_per_gpu,
        "usd_per_gpu_hour": found.usd_per_gpu_hour,
    }
    return given.model_dump(exclude={"accelerator", "price"}, exclude_none=True) | given_keys(written)
