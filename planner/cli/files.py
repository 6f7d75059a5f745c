"""What the commands that need no server share: reading files, printing results, and refusing bad input."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import typer

from costmodel import SpecError
from planner.cli.terminal import print_summary, say
from planner.files.documents import MAX_SPEC_BYTES, read_spec
from planner.presentation.summary import Summary


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        for each in error.errors:
            say(f"Error: {SpecError([each])}", err=True)
        raise typer.Exit(1) from None


def opened(file: str) -> AbstractContextManager[BinaryIO]:
    try:
        return nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb")
    except OSError as error:
        raise SpecError.at("", f"Cannot read {file}: {error.strerror}.") from None


def read_spec_file(file: str) -> Any:
    with opened(file) as stream:
        return read_spec(stream.read(MAX_SPEC_BYTES + 1))


def print_result(result: Mapping[str, Any], *, as_json: bool, in_words: Callable[[Any], Summary]) -> None:
    if as_json:
        typer.echo(json.dumps(result, indent=2, allow_nan=False))
    else:
        print_summary(in_words(result))
