"""`ridgeline estimate`: specs to results, with no server and no database."""

import json
from collections.abc import Iterable
from typing import Annotated, BinaryIO

import typer

import costmodel
from costmodel import SpecError
from planner.cli.arguments import AsJson, SpecFile
from planner.cli.files import opened, print_result, read_spec_file, refusing_bad_input
from planner.files.documents import decode, read_json, starts_wide


def estimate(
    file: SpecFile,
    as_json: AsJson = False,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Read one JSON spec a line, and answer each on a line.")
    ] = False,
) -> None:
    """Estimate a spec, with no server and no database."""
    with refusing_bad_input():
        if jsonl:
            with opened(file) as stream:
                raise typer.Exit(0 if _answer_lines(stream) else 1)
        print_result(costmodel.estimate(read_spec_file(file)), as_json=as_json)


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
