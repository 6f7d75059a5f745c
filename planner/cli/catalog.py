"""`ridgeline catalog import` and `export`, on the server's own database."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from costmodel.core.errors import quoted
from planner.cli.arguments import AsJson, DryRun
from planner.cli.files import file_name, flags, opened, refusing_bad_input
from planner.cli.startup import django_started
from planner.cli.terminal import printable
from planner.files.paths import refusing_path

if TYPE_CHECKING:
    from planner.catalog.files.services import CatalogImport

commands = typer.Typer(help="Import and export accelerators, prices and clusters.")

TABLES = "accelerators, prices or clusters"


@commands.command("import")
def import_file(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CSV, XLSX, JSON or YAML, or - for standard input.")],
    dry_run: DryRun = False,
    table: Annotated[str | None, typer.Option(help=f"{TABLES}, where the file's columns do not tell.")] = None,
    provider: Annotated[str | None, typer.Option(help="For a SkyPilot file: the cloud, such as aws.")] = None,
    region: Annotated[str | None, typer.Option(help="For a SkyPilot file: the only region to take.")] = None,
    as_of: Annotated[str | None, typer.Option(help="For a SkyPilot file: its date, such as 2026-03-04.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add a file's new entries and change its known ones: all of them, or none."""
    names = flags("table", "provider", "region", "as_of") | {"file": file_name(file)}
    with django_started(migrate=True), refusing_bad_input(names):
        from planner.catalog.files.contents import MAX_CATALOG_BYTES, ImportOptions
        from planner.catalog.files.services import import_as_operator

        options = ImportOptions.parse({"table": table, "provider": provider, "region": region, "as_of": as_of})
        with opened(file) as stream:
            report = import_as_operator(data=stream.read(MAX_CATALOG_BYTES + 1), options=options, dry_run=dry_run)
    typer.echo(json.dumps(report, indent=2) if as_json else "\n".join(map(printable, _lines(report))))


@commands.command("export")
def export_file(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to write, or - for standard output.")] = "-",
    format: Annotated[str | None, typer.Option(help="yaml, json, csv or xlsx. By default, as FILE ends.")] = None,
    table: Annotated[str | None, typer.Option(help=f"Only {TABLES}. CSV needs one.")] = None,
    builtin: Annotated[bool, typer.Option(help="Whether to include built-in entries that nobody has edited.")] = True,
) -> None:
    """Write the catalog as a file that imports again."""
    ending = Path(file).suffix.lower().removeprefix(".").replace("yml", "yaml")
    names = flags("table") | {"format": "--format"}
    with django_started(migrate=True), refusing_bad_input(names):
        from planner.catalog.files.services import ExportOptions, export_catalog

        options = ExportOptions.parse({"format": format or ending or None, "table": table, "builtin": builtin})
        _write(file, export_catalog(options=options).data)


def _write(file: str, data: bytes) -> None:
    if file == "-":
        sys.stdout.buffer.write(data)
        return
    with refusing_path("write", file):
        Path(file).write_bytes(data)


def _lines(report: "CatalogImport") -> Iterator[str]:
    for change in report["changes"]:
        is_new = change["action"] == "add"
        yield f"{'+' if is_new else '~'} {change['table']}/{change['key']}"
        for each in change["fields"]:
            before, after = ("blank" if value is None else quoted(value) for value in (each["before"], each["after"]))
            yield f"    {each['field']}: {after if is_new else f'{before} -> {after}'}"
    yield from (f"Warning: {warning}" for warning in report["warnings"])
    counts = f"{report['added']:,} added, {report['changed']:,} changed, {report['unchanged']:,} unchanged."
    yield f"Dry run, so nothing was saved: {counts}" if report["dry_run"] else counts
