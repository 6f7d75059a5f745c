"""Which inputs differ between plans of one kind: in their specs, and in the catalog figures that they froze."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from costmodel.catalog.spec import OneOf
from costmodel.kinds import KINDS
from planner.scenarios.fields import SWITCHES, SpecField, fields_of, given_keys
from planner.scenarios.models import Plan

PRICE = "hardware.usd_per_gpu_hour"
# These describe an entry, and change no result.
_DESCRIPTIVE_FIELDS = ("name", "notes", "sources", "as_of")
# Each takes one key of several, so plans that chose different keys are compared on the whole field.
_CHOICES = ("model", "load", "speculative.drafter")


@dataclass(frozen=True)
class Input:
    path: str
    values: list[Any]
    """The input's value in each plan. None is a field left to Ridgeline, or an entry that the plan did not use."""
    in_spec: bool = True


def differing_inputs(plans: Sequence[Plan]) -> list[Input]:
    """The inputs whose values differ between the plans.

    `15T` equals `15e12`, and a default equals the same value written out.
    """
    fields = fields_of(plans[0].kind)
    specs = [_plain_keys(fields, "", plan.spec) for plan in plans]
    inputs = list(_differences("", specs))
    others = [
        *_catalog_differences(plans),
        Input("cost_model_version", [plan.cost_model_version for plan in plans], in_spec=False),
    ]
    if KINDS[plans[0].kind].demands and all(plan.headline for plan in plans):
        # The rate that each plan came to says more than whether its spec named one.
        inputs = [each for each in inputs if each.path != PRICE]
        others.insert(0, Input(PRICE, [plan.headline["hardware"]["usd_per_gpu_hour"] for plan in plans], in_spec=False))
        others.insert(1, Input("calibration", [_calibration(plan) for plan in plans], in_spec=False))
    return inputs + [each for each in others if _differ(each.values)]


def _calibration(plan: Plan) -> str:
    used = plan.headline.get("calibration")
    return f"version {used['version']} of {used['cluster']}" if used else "none"


def _plain_keys(fields: Mapping[str, SpecField], prefix: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """A spec's keys normalized for comparison, with defaults filled in and shorthand expanded.

    Nothing is validated, since today's limits do not apply to what is stored.
    """
    given, plain = given_keys(keys), {}
    known = [path.removeprefix(prefix) for path in fields if path.startswith(prefix) and "." not in path[len(prefix) :]]
    for name in dict.fromkeys([*known, *given]):
        field, value = fields.get(prefix + name), given.get(name)
        if field:
            value = field.written_out(field.plain(field.default if value is None else value))
            if field.document and isinstance(value, dict):
                value = _without_strays(field, _plain_keys(fields, f"{prefix}{name}.", value))
        if value is not None and prefix + name != "kind":
            plain[name] = value
    return plain


def _without_strays(field: SpecField, keys: dict[str, Any]) -> dict[str, Any]:
    """Drops the defaults that go with an alternative that was not chosen, as `arrivals` does with a rate."""
    document = field.document
    if document is None or not issubclass(document, OneOf):
        return keys
    return {key: value for key, value in keys.items() if document.alternative(key) in keys}


def _switch(keys: Mapping[str, Any] | None) -> object:
    return "off" if keys is None else {key: value for key, value in keys.items() if value != {}} or "on"


def _differences(path: str, values: list[Any]) -> Iterator[Input]:
    if not _differ(values):
        return
    if path in SWITCHES and None in values:
        yield Input(path, [_switch(value) for value in values])
        return
    forms = {next(iter(value)) for value in values if isinstance(value, dict) and value}
    is_choice = path in _CHOICES and len(forms) > 1
    if is_choice or not all(value is None or isinstance(value, dict) for value in values):
        yield Input(path, values)
        return
    for key in dict.fromkeys(key for value in values for key in value or ()):
        yield from _differences(f"{path}.{key}".lstrip("."), [(value or {}).get(key) for value in values])


def _catalog_differences(plans: Sequence[Plan]) -> Iterator[Input]:
    """Entries that were edited between one plan and another. Prices and calibrations have a row of their own."""
    entries = [(table, key) for plan in plans for table, rows in plan.catalog.items() for key in rows]
    for table, key in dict.fromkeys(entries):
        if table in ("prices", "calibrations"):
            continue
        versions = {
            place: {name: value for name, value in entry.items() if name not in _DESCRIPTIVE_FIELDS}
            for place, plan in enumerate(plans)
            if (entry := plan.catalog.get(table, {}).get(key))
        }
        for found in _differences(f"{table}.{key}", list(versions.values())):
            by_place = dict(zip(versions, found.values, strict=True))
            yield Input(found.path, [by_place.get(place) for place in range(len(plans))], in_spec=False)


def _differ(values: list[Any]) -> bool:
    return any(value != values[0] for value in values)
