"""Which inputs differ between plans of one kind: in their specs, and in the catalog figures that they froze."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from costmodel.catalog.spec import OneOf
from costmodel.kinds import KINDS, kind_name
from costmodel.kinds.base import Figures, without
from costmodel.kinds.project import STAGE_WORK, is_work_in_a_stage
from costmodel.projects.spec import Stage, waits_for
from planner.comparisons.stages import stages_by_name
from planner.presentation.words import ABSENT
from planner.scenarios.fields import SWITCHES, SpecField, fields_in, fields_of, given_keys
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
    is_work: bool = False
    """For an input of a stage, whether it says what work is done. The kind's `Tradeoff` knows the others by path."""


def differing_inputs(plans: Sequence[Plan]) -> list[Input]:
    """The inputs whose values differ between the plans.

    `15T` equals `15e12`, and a default equals the same value written out.
    """
    kind = KINDS[plans[0].kind]
    specs = [_plain_keys(fields_of(kind.name), "", plan.spec) for plan in plans]
    inputs = [each for each in _differences("", specs) if each.path != "stages"]
    if kind.demands and all(plan.headline for plan in plans):
        inputs = _with_rates(inputs, [plan.headline for plan in plans])
    others = [
        *_stage_differences(plans),
        *_catalog_differences(plans),
        Input("cost_model_version", [plan.cost_model_version for plan in plans], in_spec=False),
    ]
    return [each for each in inputs + others if _differ(each.values)]


def _with_rates(inputs: list[Input], results: Sequence[Figures]) -> list[Input]:
    """The rate that each plan came to says more than whether its spec named one."""
    return [
        *(each for each in inputs if each.path != PRICE),
        Input(PRICE, [result["hardware"]["usd_per_gpu_hour"] for result in results], in_spec=False),
        Input("calibration", [_calibration(result) for result in results], in_spec=False),
    ]


def _calibration(result: Figures) -> str:
    used = result.get("calibration")
    return f"version {used['version']} of {used['cluster']}" if used else "none"


def _stage_differences(plans: Sequence[Plan]) -> Iterator[Input]:
    """Stages are matched by name. One that a plan lacks is a single difference, whatever it holds."""
    written = [KINDS[plan.kind].written_stages(plan.spec) for plan in plans]
    results = stages_by_name(plans)
    for name in dict.fromkeys(name for stages in written for name in stages):
        label = f"stage “{name}”"
        yield Input(label, ["included" if name in stages else "left out" for stages in written], is_work=True)
        present = {place: stages[name] for place, stages in enumerate(written) if name in stages}
        planned = [stage["plan"] for stage in results.get(name, ()) if stage]
        for found in _in_a_stage(list(present.values()), planned):
            by_place = dict(zip(present, found.values, strict=True))
            values = [by_place.get(place, ABSENT if found.in_spec else None) for place in range(len(plans))]
            if _differ(found.values):
                yield replace(found, path=f"{label}: {found.path}", values=values)


def _in_a_stage(stages: Sequence[Mapping[str, Any]], results: Sequence[Figures]) -> list[Input]:
    kinds = [kind_name(given_keys(stage["spec"])["kind"]) for stage in stages]
    jobs = [_plain_keys(fields_of(kind), "", stage["spec"]) for kind, stage in zip(kinds, stages, strict=True)]
    own = [_plain_keys(fields_in(Stage), "", without(dict(stage), "name", "spec")) for stage in stages]
    own = [keys | {"after": sorted(waits_for(keys))} for keys in own]
    in_jobs = [Input("kind", kinds), *_differences("", jobs)]
    if len(results) == len(stages):
        in_jobs = _with_rates(in_jobs, results)
    return [
        *(replace(each, is_work=each.path in STAGE_WORK) for each in _differences("", own)),
        *(replace(each, is_work=is_work_in_a_stage(KINDS[kinds[0]], each.path)) for each in in_jobs),
    ]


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
