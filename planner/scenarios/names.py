"""Names for the scenarios that were saved with none. Such a name says what the spec is, and follows it as it changes.

No flag is stored: a name is made up if it is the one that its spec would be given, so this holds for old rows too.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import resolve_hardware, resolve_model
from costmodel.core.errors import SpecError
from costmodel.kinds import parse_spec
from planner.presentation.inputs import describe_value
from planner.presentation.kinds import words_for
from planner.scenarios.hardware import hardware_name
from planner.scenarios.models import Plan, Scenario

MAX_NAME_LENGTH = 200
_EARLIER_VERBS = "Train|Serve"
"""What earlier releases called fine-tunes and offline jobs too."""
_SUFFIXES = r"(?: \((?:copy|\d+)\))*"
_HUB_ID = re.compile(r"\w[\w.-]*/(\w[\w.-]*)")


@dataclass(frozen=True)
class _Description:
    verb: str
    model: str
    hardware: str = ""
    config: object = None
    """The model's `config.json`, if the spec holds one. The name may know more about such a model than the spec."""

    def __str__(self) -> str:
        return with_suffix(f"{self.verb} {self.model}", self.on_hardware)

    @property
    def on_hardware(self) -> str:
        return f" on {self.hardware}" if self.hardware else ""


def job_name(spec: object, catalog: Catalog) -> str:
    """What a spec does, as in "Serve Qwen3 32B on NVIDIA L4". Raises `SpecError` if it cannot be read."""
    return str(_describe(spec, catalog))


def made_up_name(spec: object, catalog: Catalog) -> str:
    """A name for a valid spec, numbered if another scenario has it already."""
    return _unused(job_name(spec, catalog))


def has_made_up_name(scenario: Scenario) -> bool:
    return _as_named(scenario) is not None


def name_after_change(scenario: Scenario, spec: object, catalog: Catalog) -> str:
    """The name that a saved scenario takes with a new spec: its own, unless that was made up and is no longer true."""
    changed = _changed_name(scenario, spec, catalog)
    return _unused(changed) if changed else scenario.name


def title_of(plan: Plan) -> str:
    """The scenario's name or, where that was made up from a later spec, one that is true of this plan."""
    scenario = plan.scenario
    if scenario.plan_id != plan.pk:
        with suppress(SpecError):
            return _changed_name(scenario, plan.spec, Catalog.from_stored(plan.catalog)) or scenario.name
    return scenario.name


def with_suffix(name: str, suffix: str) -> str:
    """A name with a suffix, truncated so that the two fit in `MAX_NAME_LENGTH`."""
    suffix = suffix[: MAX_NAME_LENGTH // 2]
    return name[: MAX_NAME_LENGTH - len(suffix)] + suffix


def first_free(name: str, taken: Collection[str]) -> str:
    """The name, or else the first of "name (2)", "name (3)" and so on that is not taken."""
    numbered = (with_suffix(name, f" ({number})" * (number > 1)) for number in count(1))
    return next(each for each in numbered if each not in taken)


def _unused(name: str) -> str:
    similar = Scenario.objects.filter(name__startswith=name[: MAX_NAME_LENGTH // 2])
    return first_free(name, set(similar.values_list("name", flat=True)))


def _changed_name(scenario: Scenario, spec: object, catalog: Catalog) -> str | None:
    if (old := _as_named(scenario)) is None:
        return None
    new = _describe(spec, catalog)
    if new.config is not None and new.config == old.config:
        new = replace(new, model=old.model)
    return None if str(new) == str(old) else str(new)


def _as_named(scenario: Scenario) -> _Description | None:
    """What the scenario's name says of its spec, or None if the name is the user's own."""
    if scenario.plan is None:
        return None
    try:
        own = _describe(scenario.spec, Catalog.from_stored(scenario.plan.catalog))
    except SpecError:
        return None
    verb = f"{own.verb}|{_EARLIER_VERBS}"
    model = ".+" if own.config and own.hardware else re.escape(own.model)
    found = re.fullmatch(f"(?:{verb}) ({model}){re.escape(own.on_hardware)}{_SUFFIXES}", scenario.name, re.IGNORECASE)
    return replace(own, model=found[1] if own.config else own.model) if found else None


def _describe(document: object, catalog: Catalog) -> _Description:
    spec = parse_spec(document)
    words = words_for(spec.kind)
    if stages := getattr(spec, "stages", None):
        return _Description(f"{words.label} from", stages[0].name)
    if words.verb is None:
        return _Description("Untitled", spec.kind)
    hardware, config = resolve_hardware(spec.hardware, catalog), getattr(spec.model, "hf_config", None)
    named = hardware_name(hardware) if hardware.entries.accelerators else ""
    return _Description(words.verb(spec), _model_name(spec.model, catalog), named, config)


def _model_name(model: Any, catalog: Catalog) -> str:
    if isinstance(model, str):
        return resolve_model(model, catalog).name
    if model.params:
        return f"a {describe_value(model.params)} model"
    hub_id = _HUB_ID.fullmatch(str((model.hf_config or {}).get("_name_or_path")))
    return hub_id[1] if hub_id else "a custom model"
