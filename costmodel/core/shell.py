"""Flags and settings as words of a shell command, quoted so that only a `Variable` is expanded."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

Flags = dict[str, object]
"""True is a bare flag, False and None leave it out, a list is several words and a dict is JSON."""


@dataclass(frozen=True)
class Variable:
    """A shell variable, for what a plan cannot know. It may stand for a word, or for a string inside JSON."""

    name: str
    suffix: str = ""


def shell_words(flags: Flags) -> str:
    def words() -> Iterator[str]:
        for name, value in flags.items():
            if value is not None and value is not False:
                yield f"--{name}"
                if value is not True:
                    yield from map(shell_word, value if isinstance(value, list) else [value])

    return " ".join(words())


def shell_word(value: object) -> str:
    if isinstance(value, Variable):
        return f'"${value.name}"' + (value.suffix and shlex.quote(value.suffix))
    return _json_word(value) if isinstance(value, dict) else shlex.quote(str(value))


def assignments(environment: dict[str, object]) -> list[str]:
    """The words that set variables for one command. None leaves a variable out."""
    return [f"{name}={shell_word(value)}" for name, value in environment.items() if value is not None]


def _json_word(document: object) -> str:
    """Each variable is marked with NULs, which no shell word can hold, and the quotes are closed around it."""
    text = json.dumps(document, separators=(",", ":"), default=lambda variable: f"\0{variable.name}\0{variable.suffix}")
    parts = re.split(r"\\u0000(\w+?)\\u0000", text)
    return "".join(shell_word(Variable(part) if index % 2 else part) for index, part in enumerate(parts))
