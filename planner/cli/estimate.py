"""`ridgeline estimate`: specs to results, with no server and no database."""

import json
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Annotated, Any, NamedTuple

import typer

from costmodel import SpecError
from costmodel.catalog import Catalog
from costmodel.kinds import prepare
from planner.cli.arguments import CatalogFiles, Check
from planner.cli.check import passes_check
from planner.cli.files import (
    Status,
    catalog_with,
    file_name,
    in_file,
    opened,
    print_json,
    print_result,
    read_spec_file,
    refusing_bad_input,
)
from planner.files.documents import read_json
from planner.files.text import decode, piped_lines
from planner.presentation.kinds import summarise, words_for


class Estimated(NamedTuple):
    name: str
    spec: Mapping[str, Any]
    result: Mapping[str, Any]


def estimate(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Specs in YAML or JSON, or - for standard input.")],
    catalogs: CatalogFiles = None,
    check: Check = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the whole result as JSON, or for several files a list of them.")
    ] = False,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Read one JSON spec a line, and answer each on a line.")
    ] = False,
) -> None:
    """Estimate a spec, or compare several, with no server and no database."""
    with refusing_bad_input():
        catalog = catalog_with(catalogs)
        if jsonl:
            statuses = {status for file in files for status in _answer_lines(file, catalog, check=check)}
            raise typer.Exit(min(statuses, default=Status.OK))  # Bad input comes before a failed check.
        plans = _estimate_files(files, catalog)
    if len(plans) == 1:
        in_words = partial(summarise, spec=plans[0].spec, catalog=catalog)
        print_result(plans[0].result, as_json=as_json, in_words=in_words)
    elif as_json:
        print_json([plan.result for plan in plans])
    else:
        from planner.cli.comparison import print_comparison

        print_comparison(plans, catalog)
    if check and [plan for plan in plans if not _passes(plan.name, plan.spec, plan.result)]:
        raise typer.Exit(Status.CHECK_FAILED)


def _estimate_files(files: list[str], catalog: Catalog) -> list[Estimated]:
    """Every file is checked before any is searched, so that all the bad ones are named at once."""
    prepared, errors = [], []
    for file in files:
        try:
            with in_file(file) if len(files) > 1 else nullcontext():
                spec = read_spec_file(file)
                prepared.append((file, spec, prepare(spec, catalog)))
        except SpecError as error:
            errors += error.errors
    if errors:
        raise SpecError(errors)
    return [Estimated(file_name(file), spec, each.run()) for file, spec, each in prepared]


def _answer_lines(file: str, catalog: Catalog, *, check: bool) -> Iterator[Status]:
    """One line out for each spec in, so that answers pair with questions. Yields a status for each that fails."""
    with opened(file) as stream:
        for number, line in enumerate(piped_lines(stream), start=1):
            if not (text := decode(line)).strip():
                continue
            try:
                spec = read_json(text)
                result = prepare(spec, catalog).run()
            except SpecError as error:
                typer.echo(json.dumps({"errors": error.errors}))
                yield Status.BAD_INPUT
                continue
            typer.echo(json.dumps(result, allow_nan=False))
            if check and not _passes(f"line {number:,} of {file_name(file)}", spec, result):
                yield Status.CHECK_FAILED


def _passes(name: str, spec: Mapping[str, Any], result: Mapping[str, Any]) -> bool:
    return passes_check(name, result, doubt=words_for(result["kind"]).overrun(result, spec))
