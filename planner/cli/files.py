"""What the commands share: reading files, printing results, refusing bad input, and the exit statuses."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import IntEnum
from typing import Any, BinaryIO

import typer

from costmodel import SpecError
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from planner.cli.terminal import Terminal, say, warn
from planner.files.documents import MAX_SPEC_BYTES, read_spec
from planner.files.paths import PathError, open_to_read
from planner.presentation.report import draw
from planner.presentation.summary import Summary


class Status(IntEnum):
    """Exit statuses. Typer ends with 2 where the command line itself is wrong."""

    OK = 0
    BAD_INPUT = 1
    CHECK_FAILED = 3


def flags(*fields: str) -> dict[str, str]:
    """The flag that sets each of these fields."""
    return {field: f"--{field.replace('_', '-')}" for field in fields}


def file_name(file: str) -> str:
    return "standard input" if file == "-" else file


def print_errors(error: SpecError) -> None:
    for each in error.errors:
        say(f"Error: {SpecError([each])}", err=True)


@contextmanager
def refusing_bad_input(names: Mapping[str, str] | None = None) -> Iterator[None]:
    """`names` gives what the user typed for a field that the readers have another name for, such as a flag."""
    try:
        yield
    except SpecError as error:
        print_errors(error.renamed(names or {}))
        raise typer.Exit(Status.BAD_INPUT) from None


@contextmanager
def in_file(file: str) -> Iterator[None]:
    """Starts each error with the file's name."""
    try:
        yield
    except PathError:
        raise
    except SpecError as error:
        raise SpecError(
            [{"field": file_name(file), "message": str(SpecError([each]))} for each in error.errors]
        ) from None


def opened(file: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if file == "-" else open_to_read(file)


def read_spec_file(file: str) -> Any:
    with opened(file) as stream:
        return read_spec(stream.read(MAX_SPEC_BYTES + 1))


def catalog_with(files: Sequence[str] | None) -> Catalog:
    """The built-in catalog, with each of these files laid over it in turn."""
    catalog = builtin_catalog()
    for file in files or ():
        from planner.catalog.files.own import laid_over  # It loads pandas, which an estimate otherwise does without.

        with in_file(file):
            catalog, warnings = laid_over(catalog, file)
        warn([f"{file}: {warning}" for warning in warnings])
    return catalog


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def print_result(result: Mapping[str, Any], *, as_json: bool, in_words: Callable[[Any], Summary]) -> None:
    if as_json:
        print_json(result)
    else:
        draw(in_words(result), Terminal())
