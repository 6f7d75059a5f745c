"""Reads YAML or JSON, however an editor saved it, and writes YAML."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ClassVar

import yaml

from costmodel.core.errors import SpecError, quoted
from planner.files.lists import doubt_in_words, doubtful_piece
from planner.files.numbers import number_readings
from planner.files.syntax import SPLIT_NUMBER, json_advice, yaml_advice
from planner.files.text import decode

MAX_SPEC_BYTES = 1_000_000
MAX_ALIASES = 1000
MERGE = "<<"
"""YAML's key for a mapping whose keys are taken over, unless they are given again."""

_PLAIN_SCALARS = {
    "null": r"~|null|",
    "bool": r"true|false|yes|no|on|off",
    "int": r"[-+]?(0|[1-9][0-9]{0,40})",
    "float": r"[-+]?([0-9]{1,40}\.[0-9]*|\.[0-9]+)(e[-+][0-9]{1,2})?",
}
_WITH_A_COMMA = re.compile(r"\$?(?P<digits>[-+]?[0-9.]{1,40},[0-9]{1,40}) ?[a-zA-Z%/]{0,12}")


class _Loader(yaml.SafeLoader):
    """YAML that yields only what JSON can hold. `010` and `1:30` stay text, where YAML 1.1 would make them 8 and 90."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?i)({form})\Z")) for tag, form in _PLAIN_SCALARS.items()]
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.with_decimal_comma: list[yaml.ScalarNode] = []
        self.with_either_mark: list[yaml.ScalarNode] = []
        self.aliases: list[tuple[int, int]] = []
        """Where each alias stands in the text, and how many characters it stands for."""

    def construct_text(self, node: yaml.ScalarNode) -> str:
        """Constructs a string. An unquoted `2,5` or `8,2B` can only have a decimal comma, which becomes a point."""
        number = _WITH_A_COMMA.fullmatch(node.value) if node.style is None else None
        readings = number_readings(number["digits"]) if number else {}
        if number and list(readings) == [","]:
            self.with_decimal_comma.append(node)
            return str(node.value).replace(".", "").replace(",", ".")
        if len(readings) > 1:
            self.with_either_mark.append(node)
        return str(node.value)

    def construct_fraction(self, node: yaml.ScalarNode) -> float:
        if len(number_readings(node.value)) > 1:
            self.with_either_mark.append(node)
        return self.construct_yaml_float(node)

    def construct_document(self, node: Any) -> Any:
        """Constructs the document, and refuses ambiguous numbers.

        Alone, `2,500` is thousands, as specs are documented. Beside a decimal comma it could be either.
        """
        document = super().construct_document(node)
        if self.with_decimal_comma and self.with_either_mark:
            shown, unclear = self.with_decimal_comma[0], self.with_either_mark[0]
            raise SpecError.at(
                "",
                f"Line {unclear.start_mark.line + 1}: {quoted(unclear.value)} could be thousands or a fraction, since "
                f"line {shown.start_mark.line + 1} has a decimal comma. Write it like 2500, or like 2.5.",
            )
        return document

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and isinstance(index, yaml.ScalarNode) and index.value.lower() in ("spec", MERGE):
            return self._repeated_spec(parent, index)
        if is_alias or getattr(event, "tag", None):
            advice = "Write the value out, as aliases and tags are not read. Only a stage's spec may be an alias."
            raise _not_yaml(event.start_mark, advice)
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.SequenceNode) and node.flow_style:
            _refuse_split_items(node)
        if isinstance(node, yaml.MappingNode) and node.flow_style:
            _refuse_split_values(node)
        return node

    def _repeated_spec(self, parent: Any, index: Any) -> Any:
        """What an alias stands for. It holds no alias itself, and the total is limited, so a small file stays small."""
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        node: Any = super().compose_node(parent, index)
        is_whole = isinstance(node, yaml.MappingNode) and node.end_mark is not None
        written = range(node.start_mark.index, node.end_mark.index) if is_whole else None
        if written is None or any(place in written for place, _ in self.aliases):
            raise _not_yaml(mark, "Here aliases must stand for a set of keys and values that holds no alias itself.")
        self.aliases.append((mark.index, len(written)))
        if len(self.aliases) > MAX_ALIASES or sum(size for _, size in self.aliases) > MAX_SPEC_BYTES:
            limit = f"There may be {MAX_ALIASES:,} aliases, which stand for {MAX_SPEC_BYTES:,} characters in all."
            raise _not_yaml(mark, limit)
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = _without_repeats([(str(key), value) for key, value in self.construct_pairs(node, deep=True)])
        return keys.pop(MERGE) | keys if isinstance(keys.get(MERGE), dict) else keys


def _not_yaml(mark: Any, advice: str) -> SpecError:
    return SpecError.at("", f"Not valid YAML at line {mark.line + 1}. {advice}")


def _refuse_split_items(sequence: yaml.SequenceNode) -> None:
    """Refuses `[1,200, 3,500]`. Between brackets every comma parts values, so YAML would read four."""
    runs: list[list[yaml.Node]] = []
    for item in sequence.value:
        if runs and _only_a_comma_parts(runs[-1][-1], item):
            runs[-1].append(item)
        else:
            runs.append([item])
    pieces = [_as_written(run) if len(run) > 1 else "" for run in runs]
    if doubtful := doubtful_piece(pieces, has_spaced_commas=True):
        raise _split_number(runs[pieces.index(doubtful)])


def _refuse_split_values(mapping: yaml.MappingNode) -> None:
    """Refuses `{gpus: 1,024}`, which YAML would read as 1 and a key `024` with no value."""
    for (_, value), (key, of_key) in pairwise(mapping.value):
        if _only_a_comma_parts(value, key) and of_key.value == "" and key.value[:1].isdigit():
            raise _split_number([value, key])


def _only_a_comma_parts(first: yaml.Node, second: yaml.Node) -> bool:
    are_plain = all(isinstance(node, yaml.ScalarNode) and node.style is None for node in (first, second))
    return are_plain and second.start_mark.index == first.end_mark.index + 1


def _as_written(run: Iterable[yaml.Node]) -> str:
    return ",".join(node.value for node in run)


def _split_number(run: list[yaml.Node]) -> SpecError:
    return SpecError.at("", f"Line {run[0].start_mark.line + 1}: {doubt_in_words(_as_written(run))}")


_Loader.add_constructor("tag:yaml.org,2002:str", _Loader.construct_text)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_fraction)


class _Dumper(yaml.SafeDumper):
    """YAML that `_Loader` and any other reader give back unchanged."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        forms = [*_PLAIN_SCALARS.values(), _WITH_A_COMMA.pattern]
        is_plain = text.isprintable() and not any(re.fullmatch(f"(?i){form}", text) for form in forms)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def write_yaml(value: object) -> str:
    """A value as YAML, with its keys in order and no long scalar wrapped."""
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
        in_a_number = re.search(r"\d,0?\d\Z", text[max(error.pos - 3, 0) : error.pos + 1])
        cause = SPLIT_NUMBER if in_a_number else json_advice(error)
        raise SpecError.at("", f"Not valid JSON at line {error.lineno}, column {error.colno}. {cause}") from None
    except (RecursionError, ValueError):
        raise SpecError.at("", "This JSON is nested too deeply, or holds a number that is too long.") from None


def read_spec(data: bytes | str) -> Any:
    """The plain value in a file, not yet checked as a spec. Raises `SpecError`."""
    if len(data) > MAX_SPEC_BYTES:
        raise SpecError.at("", f"A spec can be at most {MAX_SPEC_BYTES:,} bytes.")
    text = decode(data)
    if not text.strip():
        raise SpecError.at("", "The spec is empty. Start it with a line like kind: training.")
    return read_document(text)


def strip_code_fence(text: str) -> str:
    """Removes a Markdown code fence, which text copied from a README or a chat may have."""
    opening = re.match(r"\s*```\w*", text)
    return text[opening.end() :].rstrip().removesuffix("```") if opening else text


def read_document(text: str) -> Any:
    """The plain value in YAML or JSON. Raises `SpecError`."""
    text = strip_code_fence(text)
    if re.match(r'\s*(//|(\[\s*)?\{\s*")', text):
        return read_json(text)
    # Text pasted from a page or a word processor brings tabs and no-break spaces with it.
    text = text.replace("\u00a0", " ").expandtabs(2)
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _not_yaml(*yaml_advice(error)) from None
    except (yaml.YAMLError, RecursionError):
        raise SpecError.at("", "Not valid YAML: it holds control characters, or is nested too deeply.") from None
