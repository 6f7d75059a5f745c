"""Which inputs differ between plans of one kind: in their specs, and in the catalog figures that they froze."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.spec import OneOf
from costmodel.kinds import KINDS, kind_name
from costmodel.kinds.base import Figures, SpecKeys, without
from costmodel.kinds.project import STAGE_WORK, is_work_in_a_stage
from costmodel.projects.spec import Stage, waits_for
from planner.comparisons.candidate import Candidate
from planner.comparisons.stages import stages_by_name
from planner.presentation.inputs import DESCRIPTIVE, entry_named, value_in_words
from planner.presentation.labels import label, mid_sentence
from planner.presentation.words import ABSENT
from planner.scenarios.fields import SWITCHES, SpecField, fields_in, fields_of, given_keys

PRICE = "hardware.usd_per_gpu_hour"
# Each takes one key of several, so plans that chose different keys are compared on the whole field.
_CHOICES = ("model", "load", "speculative.drafter")


@dataclass(frozen=True)
class Input:
    field: str
    """Its dotted path in a spec, in a stage or in a catalog entry. It is empty for a stage as a whole."""
    values: list[Any]
    """The input's value in each plan. None is a field left to Ridgeline, or an entry that the plan did not use."""
    in_spec: bool = True
    is_work: bool = False
    """For an input of a stage, whether it says what work is done. The kind's `Tradeoff` knows the others by path."""
    stage: str = ""
    entry: tuple[str, str] | None = None
    """For a figure in the catalog, the path of its entry and the entry's name."""

    @property
    def path(self) -> str:
        """What the comparison report calls it."""
        if self.entry:
            return f"{self.entry[0]}.{self.field}"
        return ": ".join(filter(None, (self.stage and f"stage “{self.stage}”", self.field)))

    @property
    def label(self) -> str:
        if not (owner := self.entry[1] if self.entry else self.stage and f"Stage “{self.stage}”"):
            return label(self.field)
        return f"{owner}: {mid_sentence(label(self.field))}" if self.field else owner

    def in_words(self, place: int, catalog: Catalog) -> str:
        """Its value in one of the plans, with the names in that plan's catalog."""
        value = self.values[place]
        return value_in_words(self.field, value, catalog) if self.in_spec or value is not None else ABSENT


def differing_inputs(plans: Sequence[Candidate]) -> list[Input]:
    """The inputs whose values differ between the plans.

    `15T` equals `15e12`, `H100` equals `h100-sxm`, and a default equals the same value written out.
    """
    kind = KINDS[plans[0].kind]
    specs = [_plain_keys(fields_of(kind.name), "", plan.spec, plan.catalog) for plan in plans]
    inputs = [each for each in _differences("", specs) if each.path != "stages"]
    if kind.demands and all(plan.result for plan in plans):
        inputs = _with_rates(inputs, [plan.result for plan in plans])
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


def _stage_differences(plans: Sequence[Candidate]) -> Iterator[Input]:
    """Stages are matched by name. One that a plan lacks is a single difference, whatever it holds."""
    written = [KINDS[plan.kind].written_stages(dict(plan.spec)) for plan in plans]
    results = stages_by_name(plans)
    for name in dict.fromkeys(name for stages in written for name in stages):
        included = ["included" if name in stages else "left out" for stages in written]
        yield Input("", included, is_work=True, stage=name)
        present = {place: stages[name] for place, stages in enumerate(written) if name in stages}
        planned = [stage["plan"] for stage in results.get(name, ()) if stage]
        for found in _in_a_stage([(stage, plans[place].catalog) for place, stage in present.items()], planned):
            by_place = dict(zip(present, found.values, strict=True))
            values = [by_place.get(place, ABSENT if found.in_spec else None) for place in range(len(plans))]
            if _differ(found.values):
                yield replace(found, stage=name, values=values)


def _in_a_stage(stages: Sequence[tuple[SpecKeys, Catalog]], results: Sequence[Figures]) -> list[Input]:
    kinds = [kind_name(given_keys(stage["spec"])["kind"]) for stage, _ in stages]
    jobs = [
        _plain_keys(fields_of(kind), "", stage["spec"], catalog)
        for kind, (stage, catalog) in zip(kinds, stages, strict=True)
    ]
    own = [_plain_keys(fields_in(Stage), "", without(stage, "name", "spec"), catalog) for stage, catalog in stages]
    own = [keys | {"after": sorted(waits_for(keys))} for keys in own]
    in_jobs = [Input("kind", kinds), *_differences("", jobs)]
    if len(results) == len(stages):
        in_jobs = _with_rates(in_jobs, results)
    return [
        *(replace(each, is_work=each.path in STAGE_WORK) for each in _differences("", own)),
        *(replace(each, is_work=is_work_in_a_stage(KINDS[kinds[0]], each.path)) for each in in_jobs),
    ]


def _plain_keys(
    fields: Mapping[str, SpecField], prefix: str, keys: Mapping[str, Any], catalog: Catalog
) -> dict[str, Any]:
    """A spec's keys normalized for comparison, with defaults filled in, shorthand expanded and entries by their keys.

    Nothing is validated, since today's limits do not apply to what is stored.
    """
    given, plain = given_keys(keys), {}
    known = [path.removeprefix(prefix) for path in fields if path.startswith(prefix) and "." not in path[len(prefix) :]]
    for name in dict.fromkeys([*known, *given]):
        field, value = fields.get(prefix + name), given.get(name)
        if field:
            entry = entry_named(name, value, catalog)
            value = field.written_out(entry.key if entry else field.plain(field.default if value is None else value))
            if field.document and isinstance(value, dict):
                value = _without_strays(field, _plain_keys(fields, f"{prefix}{name}.", value, catalog))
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


def _catalog_differences(plans: Sequence[Candidate]) -> Iterator[Input]:
    """Entries that were edited between one plan and another. Prices and calibrations have a row of their own."""
    for table in ("accelerators", "clusters", "models"):
        tables = [getattr(plan.catalog, table) for plan in plans]
        for key, entry in {key: entry for entries in tables for key, entry in entries.items()}.items():
            versions = {
                place: entries[key].model_dump(mode="json", exclude=DESCRIPTIVE)
                for place, entries in enumerate(tables)
                if key in entries
            }
            for found in _differences("", list(versions.values())):
                by_place = dict(zip(versions, found.values, strict=True))
                values = [by_place.get(place) for place in range(len(plans))]
                yield Input(found.field, values, in_spec=False, entry=(f"{table}.{key}", entry.name or key))


def _differ(values: list[Any]) -> bool:
    return any(value != values[0] for value in values)
