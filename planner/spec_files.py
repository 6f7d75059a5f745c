"""Reads YAML or JSON, however an editor saved it, and writes YAML."""

import json
import re
from collections import Counter
from typing import Any, ClassVar

import yaml

from costmodel.errors import SpecError, quoted
from planner.files.text import END_OF_FILE, decode, starts_wide

__all__ = ["MAX_SPEC_BYTES", "decode", "read_document", "read_json", "read_spec", "starts_wide", "write_yaml"]

MAX_SPEC_BYTES = 1_000_000

_PLAIN_SCALARS = {
    "null": r"~|null|",
    "bool": r"true|false|yes|no|on|off",
    "int": r"[-+]?(0|[1-9][0-9]{0,40})",
    "float": r"[-+]?([0-9]{1,40}\.[0-9]*|\.[0-9]+)(e[-+][0-9]{1,2})?",
}


class _Loader(yaml.SafeLoader):
    """YAML that yields only what JSON can hold. `010` and `1:30` stay text, where YAML 1.1 would make them 8 and 90."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?i)({form})\Z")) for tag, form in _PLAIN_SCALARS.items()]
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
            raise yaml.MarkedYAMLError(
                problem="aliases and tags are not read; write the value out", problem_mark=event.start_mark
            )
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return _without_repeats([(str(key), value) for key, value in self.construct_pairs(node, deep=True)])


class _Dumper(yaml.SafeDumper):
    """YAML that `_Loader` and any other reader give back unchanged."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        is_plain = text.isprintable() and not any(re.fullmatch(f"(?i){form}", text) for form in _PLAIN_SCALARS.values())
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def write_yaml(value: object) -> str:
    """Keys stay in order, and each value on one line."""
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=MAX_SPEC_BYTES)
    return text.replace("\u00a0", "\\_")  # Reading would make a bare no-break space a plain one.


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise SpecError.at(quoted(key).strip("'"), "This key is given twice. Keep one.")
    return dict(pairs)


def read_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except SpecError:
        raise
    except json.JSONDecodeError as error:
        raise SpecError.at("", f"Not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise SpecError.at("", "This JSON is nested too deeply, or holds a number that is too long.") from None


def read_spec(data: bytes | str) -> Any:
    """The plain value in a file, not yet checked as a spec. Raises `SpecError`."""
    if len(data) > MAX_SPEC_BYTES:
        raise SpecError.at("", f"A spec can be at most {MAX_SPEC_BYTES:,} bytes.")
    text = decode(data) if isinstance(data, bytes) else data
    if not text.strip(f"\ufeff{END_OF_FILE}").strip():
        raise SpecError.at("", "The spec is empty. Start it with a line like kind: training.")
    return read_document(text)


def read_document(text: str) -> Any:
    """The plain value in YAML or JSON. Raises `SpecError`."""
    text = text.lstrip("\ufeff").rstrip(END_OF_FILE)
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        return read_json(text)
    # Text pasted from a page or a word processor brings tabs and no-break spaces with it.
    text = text.replace("\u00a0", " ").expandtabs(2)
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(part for part in (error.context, error.problem) if part)
        raise SpecError.at("", f"Not valid YAML{place}: {problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise SpecError.at("", "Not valid YAML: it holds control characters, or is nested too deeply.") from None
