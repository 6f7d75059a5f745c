"""Whether stored figures would come out differently today, and why.

Only names are looked up and nothing is planned, so a page can ask about every row that it lists.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias, get_args

from django.db.models import TextField
from django.db.models.functions import Cast

import costmodel
from costmodel.catalog import Catalog
from costmodel.catalog.calibration import MeasuredKind
from costmodel.catalog.entries import Cluster, ModelConfig
from costmodel.catalog.resolve import Hardware
from costmodel.core.errors import SpecError, joined
from costmodel.hardware.datasheet import Datasheet
from costmodel.kinds import KINDS, prepare
from planner.catalog.tables import current_catalog
from planner.jobs.models import Status
from planner.presentation.inputs import DESCRIPTIVE, MODEL_FIELDS, describe_value, entry_named
from planner.presentation.labels import in_words, label, mid_sentence
from planner.presentation.words import rate, usd
from planner.scenarios.fields import values_of
from planner.scenarios.hardware import found_in, hardware_choices, hardware_name
from planner.scenarios.models import Plan

Entry: TypeAlias = Datasheet | Cluster | ModelConfig


@dataclass(frozen=True)
class Basis:
    """What some stored figures rest on."""

    kind: str
    cost_model_version: str
    catalog: Catalog
    """The entries as they then stood."""
    hardware: list[object]
    """Each choice of hardware, as a spec writes it."""
    models: list[object]
    """Each choice of model, likewise."""

    def changes(self, today: Catalog) -> list[str]:
        """A sentence for each change that could move a figure."""
        return list(dict.fromkeys(self._changes(today)))

    def _changes(self, today: Catalog) -> Iterator[str]:
        if self.cost_model_version != costmodel.__version__:
            yield f"The cost model was version {self.cost_model_version}, and is now {costmodel.__version__}."
        for choice in self.hardware:
            then, now = found_in(self.catalog, choice), found_in(today, choice)
            if then and now:
                yield from self._hardware_changes(then, now, today)
            elif then:
                yield f"{hardware_name(then)}, or the price named for it, is no longer in the catalog."
        for choice in self.models:
            if model := entry_named("model", choice, self.catalog):
                yield from _entry_changes(model, entry_named("model", choice, today))

    def _hardware_changes(self, then: Hardware, now: Hardware, today: Catalog) -> Iterator[str]:
        name, has_cost = hardware_name(then), KINDS[self.kind].tradeoff is not None
        if has_cost and then.usd_per_gpu_hour != now.usd_per_gpu_hour:
            yield f"A GPU-hour on {name} has gone from {_prices(then.usd_per_gpu_hour, now.usd_per_gpu_hour)}."
        yield from _entry_changes(then.sheet, now.sheet)
        for key, cluster in then.entries.clusters.items():
            yield from _entry_changes(cluster, today.clusters.get(key))
            old, new = self.catalog.calibrations.get(key), today.calibrations.get(key)
            if (has_cost or self.kind in get_args(MeasuredKind)) and old != new:
                state = f"now has version {new.version} of its" if new else "no longer has a"
                yield f"{name} {state} calibration switched on."


def out_of_date(plan_ids: Iterable[int]) -> dict[int, list[str]]:
    """Those of the plans whose figures are out of date, each with what has changed. The catalog is read once."""
    plans = Plan.objects.filter(pk__in=plan_ids, job__status=Status.DONE)
    rows = plans.values_list("pk", "kind", "cost_model_version", Cast("catalog", TextField()), "spec")
    today, found = current_catalog(), {}
    by_basis: dict[tuple[str, ...], list[str]] = {}  # Most plans share theirs with many others.
    for plan_id, kind, version, catalog_json, spec in rows.iterator(chunk_size=100):
        key = (kind, version, catalog_json, repr(_choices(spec)))
        if key not in by_basis:
            frozen = Catalog.from_stored(json.loads(catalog_json))
            by_basis[key] = Basis(kind, version, frozen, *_choices(spec)).changes(today)
        if by_basis[key]:
            found[plan_id] = by_basis[key]
    return found


def changes_since(plan: Plan) -> list[str]:
    """What has changed under one plan, and whether its spec could still be run."""
    today, frozen = current_catalog(), Catalog.from_stored(plan.catalog)
    changes = Basis(plan.kind, plan.cost_model_version, frozen, *_choices(plan.spec)).changes(today)
    try:
        prepare(plan.spec, today)
    except SpecError as error:
        changes.append(f"Its spec needs an edit before it can run again. {in_words(str(error))}")
    return changes


def _choices(spec: object) -> tuple[list[object], list[object]]:
    return hardware_choices(spec), list(values_of(MODEL_FIELDS, spec))


def _prices(then: float | None, now: float | None) -> str:
    if then is not None and now is not None and usd(then) == usd(now):
        return f"{rate(then)} to {rate(now)}"
    return f"{usd(then)} to {usd(now)}"


def _entry_changes(then: Entry, now: Entry | None) -> Iterator[str]:
    """A field that the stored entry lacks is skipped: it came with a release, which the version already reports."""
    name, compared = then.name or then.key, then.model_fields_set - DESCRIPTIVE
    if now is None:
        yield f"{name} is no longer in the catalog."
    elif now.key != then.key:
        yield f"What was taken to be {name} is now {now.name or now.key}."
    elif edits := [
        _edit(field, old, getattr(now, field))
        for field, old in then
        if field in compared and old != getattr(now, field)
    ]:
        yield f"The catalog has changed for {name}: {joined(edits)}."


def _edit(field: str, old: object, new: object) -> str:
    name = mid_sentence(label(field))
    if isinstance(new, dict | list):
        return f"its {name}"
    before, after = ("none" if value is None else describe_value(value) for value in (old, new))
    return f"{name} from {before} to {after}"
