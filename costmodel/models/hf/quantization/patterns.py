"""Matches a config's patterns against module names, in bounded time whatever the patterns are."""

import fnmatch
import re
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Annotated

from pydantic import StringConstraints, TypeAdapter
from pydantic_core import SchemaError

MAX_WORK = 5 * 10**7
"""For one config, in characters of a pattern times the names that it is tried on."""
MAX_NAME_LENGTH = 200
"""Of a name or a glob. `fnmatch` takes quadratic time to read a long one."""
COMPILING_WORK = 500
"""Compiling a pattern takes about as long as trying it on this many names."""

_ONE_BLOCK = re.compile(r"(?:^|\.)(?:layers|h|blocks)\.([0-9]{1,9})(?:\.|$)")
_ONE_EXPERT = re.compile(r"(?<=\bexperts\.)[0-9]+")
# Unicode classes, flags, and any counted repeat but a short one of a class, can make a small pattern slow to compile.
_COSTLY = re.compile(r"\\(?![AbsS])[a-zA-Z]|\(\?[^:]|(?<!\])\{|\{[0-9]*,?[0-9]{2}")


def for_any_expert(pattern: str) -> str:
    """Engines keep all of a layer's experts in one format, so the first stands for them all."""
    return pattern if pattern.startswith("re:") else _ONE_EXPERT.sub("0", pattern)


class Matcher:
    """A pattern is a regular expression after `re:`, a glob, or whole parts of a dotted name."""

    def __init__(self, names_by_block: Mapping[int, list[str]]) -> None:
        self._names_by_block = names_by_block
        self._all_names = list(chain.from_iterable(names_by_block.values()))
        self._work = 0

    def matches(self, pattern: str) -> list[str] | None:
        """None where the pattern cannot be read."""
        is_regex = pattern.startswith("re:")
        is_plain = not is_regex and set(pattern).isdisjoint("*?[")
        block = None if is_regex else _ONE_BLOCK.search(pattern)
        names = self._names_by_block.get(int(block[1]), []) if block else self._all_names
        work = len(names) * 20 if is_plain else (len(pattern) + 20) * (len(names) + COMPILING_WORK)
        if self._work + work > MAX_WORK or (not is_regex and len(pattern) > MAX_NAME_LENGTH):
            return None
        self._work += work
        if is_plain:
            parts = f".{pattern.strip('.')}."
            return [name for name in names if parts in f".{name}."]
        test = _regex(pattern.removeprefix("re:")) if is_regex else _glob(pattern)
        return list(filter(test, names)) if test else None

    def is_past_the_last_block(self, pattern: str) -> bool:
        """Checkpoints keep their layers for multi-token prediction there."""
        block = _ONE_BLOCK.search(pattern.replace("\\.", ".").replace("*", "."))
        return block is not None and int(block[1]) not in self._names_by_block


def _glob(pattern: str) -> Callable[[str], object]:
    """It may name a module or one that holds it. `fnmatch` writes expressions that never backtrack far."""
    return re.compile("|".join(fnmatch.translate(form) for form in (pattern, f"{pattern}.*"))).match


def _regex(pattern: str) -> Callable[[str], object] | None:
    """Python's own engine can take exponential time. Pydantic's takes linear time, and so has no lookaround."""
    pattern = pattern.replace(r"\d", "[[:digit:]]").replace(r"\w", "[[:word:]]")
    if not pattern.isascii() or _COSTLY.search(pattern):
        return None
    try:
        adapter: TypeAdapter[str] = TypeAdapter(Annotated[str, StringConstraints(pattern=f"^(?:{pattern})")])
    except SchemaError:
        return None
    return adapter.validator.isinstance_python
