"""A spec while a form edits it. It may be unfinished or wrong, so nothing here relies on its being valid."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from costmodel.core.documents import folded_keys
from costmodel.kinds import KINDS
from planner.scenarios.fields import fields_of

Draft = dict[str, Any]
SHORTHAND_KEYS = {"hardware": "accelerator", "stack": "name"}
"""The key that a single word stands for, as in `stack: vllm`."""


def as_yaml(spec: object) -> str:
    return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)


def kind_of(spec: object) -> str:
    kind = folded_keys(spec).get("kind") if isinstance(spec, Mapping) else None
    return kind.strip().lower() if isinstance(kind, str) else ""


def expand_shorthand(spec: Mapping[str, Any]) -> Draft:
    """A copy with lower-case keys and no shorthand, so that each of a form's fields has one place in it."""
    draft = {key: _section(value) if isinstance(value, Mapping) else value for key, value in _section(spec).items()}
    for key, inner in SHORTHAND_KEYS.items():
        if isinstance(draft.get(key), str):
            draft[key] = {inner: draft[key]}
    fields = fields_of(kind_of(draft)) if kind_of(draft) in KINDS else {}
    draft |= {key: fields[key].written_out(value) for key, value in draft.items() if key in fields}
    if draft.get("load") == {"saturated": True}:
        del draft["load"]  # It is the default, and would clash with any other load that is typed.
    return draft


def collapse_shorthand(draft: Draft) -> Draft:
    spec = {key: value for key, value in draft.items() if value != {}}
    for key, inner in SHORTHAND_KEYS.items():
        if isinstance(word := value_at(spec, f"{key}.{inner}"), str) and len(spec[key]) == 1:
            spec[key] = word
    return spec


def value_at(draft: Draft, path: str) -> Any:
    parent, _, key = path.rpartition(".")
    section = draft.get(parent) if parent else draft
    return section.get(key) if isinstance(section, dict) else None


def put(draft: Draft, path: str, value: object) -> None:
    """Sets the value at a dotted path. An empty string removes the key."""
    parent, _, key = path.rpartition(".")
    if parent and not isinstance(draft.get(parent), dict):
        draft[parent] = {}
    section = draft[parent] if parent else draft
    if value == "":
        section.pop(key, None)
    else:
        section[key] = value


def shown(value: object) -> str:
    """A spec's value as the text of a form field."""
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def paths(draft: Draft) -> Iterator[str]:
    for key, value in draft.items():
        yield from (f"{key}.{inner}" for inner in value) if isinstance(value, dict) else [key]


def _section(section: Mapping[str, Any]) -> Draft:
    return {key: value for key, value in folded_keys(section).items() if value is not None}
