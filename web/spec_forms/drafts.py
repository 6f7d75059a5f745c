"""A spec while a form edits it. It may be unfinished or wrong, so nothing here relies on its being valid."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import yaml

from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS, kind_name
from planner.core.storage import storable
from planner.files.documents import read_json
from planner.scenarios.fields import SpecField, fields_of

Draft = dict[str, Any]
SHORTHAND_KEYS = {"hardware": "accelerator", "stack": "name"}
"""The key that a single word stands for, as in `stack: vllm`."""


def as_yaml(spec: object) -> str:
    return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)


def read_hidden(text: str) -> Draft:
    """The JSON object in a hidden field, or an empty one if it has been spoiled."""
    with suppress(SpecError):
        if isinstance(keys := storable(read_json(text)), dict):
            return keys
    return {}


def kind_of(spec: object) -> str:
    kind = folded_keys(spec).get("kind") if isinstance(spec, Mapping) else None
    return kind_name(kind) if isinstance(kind, str) else ""


def expand_shorthand(spec: Mapping[str, Any]) -> Draft:
    """A copy with lower-case keys and no shorthand, so that each of a form's fields has one place in it."""
    kind = kind_of(spec)
    fields = fields_of(kind) if kind in KINDS else {}
    draft = _section(spec, fields) | ({"kind": kind} if kind in KINDS else {})
    for key, inner in SHORTHAND_KEYS.items():
        if isinstance(draft.get(key), str):
            draft[key] = {inner: draft[key]}
    draft |= {key: fields[key].written_out(value) for key, value in draft.items() if key in fields}
    if draft.get("load") == {"saturated": True}:
        del draft["load"]  # It is the default, and would clash with any other load that is typed.
    return draft


def collapse_shorthand(draft: Draft, *, keep: Collection[str] = ()) -> Draft:
    """Empty sections go, but for those to `keep`."""
    spec = {key: value for key, value in draft.items() if value != {} or key in keep}
    for key, inner in SHORTHAND_KEYS.items():
        if isinstance(word := value_at(spec, f"{key}.{inner}"), str) and len(spec[key]) == 1:
            spec[key] = word
    return spec


def value_at(draft: Draft, path: str) -> Any:
    parent, _, key = path.rpartition(".")
    section = value_at(draft, parent) if parent else draft
    return section.get(key) if isinstance(section, dict) else None


def put(draft: Draft, path: str, value: object) -> None:
    """Sets the value at a dotted path. An empty string removes the key."""
    key, _, rest = path.partition(".")
    if rest:
        section = draft[key] if isinstance(draft.get(key), dict) else {}
        put(section, rest, value)
        draft[key] = {name: inner for name, inner in section.items() if inner != {}}
    elif value == "":
        draft.pop(key, None)
    else:
        draft[key] = value


def shown(value: object) -> str:
    """A spec's value as the text of a form field."""
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def paths(draft: Draft) -> Iterator[str]:
    for key, value in draft.items():
        yield from (f"{key}.{inner}" for inner in value) if isinstance(value, dict) else [key]


def _section(section: Mapping[str, Any], fields: Mapping[str, SpecField], prefix: str = "") -> Draft:
    """Keys that are not the spec's own, such as those of a `config.json`, stay as they are."""
    keys = {key: value for key, value in folded_keys(section).items() if value is not None}
    for key, value in keys.items():
        field = fields.get(prefix + key)
        if isinstance(value, Mapping) and (not prefix or (field and field.document)):
            keys[key] = _section(value, fields, f"{prefix}{key}.")
    return keys
