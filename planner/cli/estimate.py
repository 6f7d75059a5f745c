"""`ridgeline estimate`: specs to results, with no server and no database."""

import json
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

import costmodel
from costmodel import SpecError
from planner.cli.terminal import print_summary, printable
from planner.presentation import summarise
from planner.spec_files import MAX_SPEC_BYTES, decode, read_json, read_spec, starts_wide


def estimate(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A spec in YAML or JSON, or - for standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole result as JSON.")] = False,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Read one JSON spec a line, and answer each on a line.")
    ] = False,
) -> None:
    """Estimate a spec, with no server and no database."""
    try:
        with _opened(file) as stream:
            if jsonl:
                raise typer.Exit(0 if _answer_lines(stream) else 1)
            result = costmodel.estimate(read_spec(stream.read(MAX_SPEC_BYTES + 1)))
    except SpecError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        raise typer.Exit(1) from None
    if as_json:
        typer.echo(json.dumps(result, indent=2, allow_nan=False))
    else:
        print_summary(summarise(result))


def _opened(file: str) -> AbstractContextManager[BinaryIO]:
    try:
        return nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb")
    except OSError as error:
        raise SpecError.at("", f"Cannot read {file}: {error.strerror}.") from None


def _lines(stream: BinaryIO) -> Iterable[str]:
    """Line by line as they arrive, except in UTF-16, where a newline's byte does not end a line."""
    for line in stream:
        yield from decode(line + stream.read()).rstrip("\r\n").split("\n") if starts_wide(line) else [decode(line)]


def _answer_lines(stream: BinaryIO) -> bool:
    """One line out for each spec in, so that answers pair with questions. True if every spec was good."""
    all_good = True
    for line in filter(str.strip, _lines(stream)):
        try:
            answer = costmodel.estimate(read_json(line))
        except SpecError as error:
            answer, all_good = {"errors": error.errors}, False
        typer.echo(json.dumps(answer, allow_nan=False))
    return all_good
