"""`ridgeline estimate`: specs to results, with no server and no database."""

import json
from functools import partial
from typing import Annotated, BinaryIO

import typer

import costmodel
from costmodel import SpecError
from planner.cli.arguments import AsJson, SpecFile
from planner.cli.files import opened, print_result, read_spec_file, refusing_bad_input
from planner.files.documents import read_json
from planner.files.text import decode, piped_lines
from planner.presentation.kinds import summarise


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
        spec = read_spec_file(file)
        print_result(costmodel.estimate(spec), as_json=as_json, in_words=partial(summarise, spec=spec))


def _answer_lines(stream: BinaryIO) -> bool:
    """One line out for each spec in, so that answers pair with questions. True if every spec was good."""
    all_good = True
    for line in piped_lines(stream):
        try:
            if not (text := decode(line)).strip():
                continue
            answer = costmodel.estimate(read_json(text))
        except SpecError as error:
            answer, all_good = {"errors": error.errors}, False
        typer.echo(json.dumps(answer, allow_nan=False))
    return all_good
