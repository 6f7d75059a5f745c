"""One row of the sweep form: the fields that it offers, and what is made of the values typed for one."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from costmodel.models.hf.config import DECODER_KEYS
from planner.core.slots import acquire_slot
from planner.presentation.inputs import LEFT_OUT, entries_named_by, entry_named, value_in_words
from planner.presentation.labels import in_words, label
from planner.scenarios.fields import SpecField, given_keys
from planner.scenarios.models import Plan
from planner.sweeps.checks import BUILT_IN_DRAFTERS, MAX_TRIED, checked_value
from planner.sweeps.grid import CONFIG_PREFIX, field_at, read_values, variable_fields
from web.sweeps.typed_values import UnclearRange, read_typed, split_names

_NOT_OFFERED = ("hardware.accelerator", "stack", "stages")
"""The first two would repeat "Hardware" and "Software stack"."""


@dataclass(frozen=True)
class Reading:
    """The values that were typed, or why they cannot be used."""

    values: list[Any] = field(default_factory=list)
    problem: str = ""
    picks: list[tuple[str, str]] = field(default_factory=list)
    """What can be picked, each with the text that the row then holds."""


def field_choices(plan: Plan) -> list[Any]:
    """The fields that take plain values, by their labels, grouped under the part of the spec that holds them."""
    model = given_keys(plan.spec).get("model")
    has_a_shape = isinstance(model, dict) and "shape" in given_keys(model)
    paths = [
        path
        for path, each in variable_fields(plan.kind).items()
        if (each.accepts_string or not each.document or path == "prefill")
        and not (path in _NOT_OFFERED or path.endswith(".hf_config") or "drafter." in path or "teacher." in path)
        and (each.suffixes or not path.startswith("hardware.accelerator."))
        and (has_a_shape or not path.startswith("model.shape."))
    ]
    groups: dict[str, list[tuple[str, str]]] = {}
    for path in sorted(paths + _config_paths(plan), key=lambda path: path.count(".")):
        groups.setdefault(_group_of(path), []).append((path, label(path)))
    return [("", "Choose a field"), *groups.items()]


def read_row(kind: str, path: str, text: str, catalog: Catalog) -> Reading:
    known, options = field_at(kind, path), _options(kind, path, catalog)

    def is_a_name(word: str) -> bool:
        return word.lower() in (*options, LEFT_OUT, "null", "none") or entry_named(path, word, catalog) is not None

    def picks_after(kept: list[str], values: Collection[object] = ()) -> list[tuple[str, str]]:
        return [(name, ", ".join([*kept, key])) for key, name in options.items() if key not in (*kept, *values)]

    example = _example_in_brackets(path, known)
    if not text.strip(",; []") or (example and not text.startswith("[")):
        return Reading(problem=f"Give the values to try{example}.", picks=picks_after([]))
    try:
        given = read_values(kind, path, read_typed(text, known, is_a_name))
    except UnclearRange as unclear:
        return Reading(problem=_in_words(unclear), picks=[(each, each) for each in unclear.readings])
    except SpecError as refusal:
        return Reading(problem=_in_words(refusal))
    if len(given) > MAX_TRIED:
        acquire_slot()
    words = split_names(text, is_a_name) if options and not text.startswith("[") else None
    values = {}
    for value in given:
        try:
            checked = checked_value(kind, path, value, catalog)
        except SpecError as refusal:
            return _refused(path, value, _in_words(refusal), options, words, catalog)
        values[json.dumps(checked)] = checked
    return Reading(list(values.values()), picks=picks_after(words, values.values()) if words is not None else [])


def _example_in_brackets(path: str, known: SpecField | None) -> str:
    """How to write the values of a field that takes no plain ones. It is empty for any other."""
    if path == "prefill":
        return ", like [null, {}] for without and with"
    takes_lists = known is not None and known.is_list and not known.accepts_string
    return ", as lists within a list, like [[1, 2], [3, 4]]" if takes_lists else ""


def _refused(
    path: str, value: object, message: str, options: dict[str, str], words: list[str] | None, catalog: Catalog
) -> Reading:
    """Offers what the message itself suggests in the wrong value's place, or else all that the field takes."""
    typed = value_in_words(path, value, catalog)
    problem = message if repr(value) in message else f"{typed} cannot be used. {message}"
    if words is None:
        return Reading(problem=problem)
    near = [key for key in options if repr(key) in message] or list(options)
    swapped = {key: [key if word.lower() == str(value).lower() else word for word in words] for key in near}
    return Reading(problem=problem, picks=[(options[key], ", ".join(swapped[key])) for key in near])


def _options(kind: str, path: str, catalog: Catalog) -> dict[str, str]:
    """All that a field takes, if it takes names or a few set words: each as it is typed, and as it is shown."""
    if path == "hardware.price":
        return {key: key for key in catalog.prices}
    with_names = {
        key: f"{each.name} ({key})" if each.name else key for key, each in entries_named_by(path, catalog).items()
    }
    fields = variable_fields(kind)
    # One word for a serving precision is that of the weights.
    known = fields.get(f"{path}.weights") or fields.get(path)
    choices = known.choices if known and not known.suffixes else []
    if path.endswith("drafter"):
        choices = list(BUILT_IN_DRAFTERS)
    return {(word := value_in_words(path, choice, catalog)): word for choice in choices} | with_names


def _in_words(refusal: SpecError) -> str:
    """The row already says which field is meant."""
    return in_words(" ".join(dict.fromkeys(each["message"] for each in refusal.errors)))


def _group_of(path: str) -> str:
    parent = path.rpartition(".")[0]
    if path.startswith(CONFIG_PREFIX):
        return "The model’s config.json"
    return {"": "Main fields", "hardware.accelerator": "The accelerator’s datasheet"}.get(parent) or label(parent)


def _config_paths(plan: Plan) -> list[str]:
    """The paths of the integers in the model's `config.json`, where it has one."""
    model = given_keys(plan.spec).get("model")
    if entry := entry_named("model", model, Catalog.from_stored(plan.catalog)):
        model = {"hf_config": entry.hf_config}
    config = given_keys(model).get("hf_config", {}) if isinstance(model, dict) else {}
    prefix = CONFIG_PREFIX
    if decoder := next((key for key in DECODER_KEYS if isinstance(config.get(key), dict)), None):  # if multimodal
        prefix, config = f"{prefix}{decoder}.", config[decoder]
    return [prefix + key for key, value in config.items() if type(value) is int and not key.endswith("_id")]
