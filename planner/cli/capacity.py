"""`ridgeline usage` and `ridgeline booking`, which import files and undo imports."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

import typer

from costmodel.core.errors import SpecError
from planner.cli.arguments import AsJson, DryRun
from planner.cli.files import flags, opened, refusing_bad_input
from planner.cli.startup import django_started
from planner.cli.terminal import printable

usage = typer.Typer(help="Record what the schedulers ran.")
bookings = typer.Typer(help="Take in the bookings that you already have.")

MOST_CHANGES = 20
_FLAGS = flags("timezone", "from", "to") | {"pool": ""}
_WINDOW = "window that the file covers, in UTC, if not what its jobs show."

Zone = Annotated[str, typer.Option(help="Of the times that have no offset, like Europe/Paris.")]
ImportId = Annotated[int, typer.Argument(metavar="ID", help="As printed by the import, and listed in the site.")]
Table = Annotated[str, typer.Argument(metavar="FILE", help="CSV or XLSX, or - for standard input.")]


@usage.command("import")
def usage_from_file(
    pool: Annotated[str, typer.Argument(metavar="POOL", help="The pool's short name, as in its address.")],
    file: Table,
    timezone: Zone = "UTC",
    start: Annotated[str, typer.Option("--from", help=f"The start of the {_WINDOW}")] = "",
    end: Annotated[str, typer.Option("--to", help=f"The end of the {_WINDOW}")] = "",
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take in a sacct export, or a table of team, start, end and GPUs. A job is never counted twice."""
    with django_started(migrate=True), refusing_bad_input(_FLAGS), opened(file) as source:
        from planner.capacity.access import named_pools
        from planner.capacity.usage.importing import import_usage

        into, since, until = named_pools([pool.lower()])[0], _moment("from", start), _moment("to", end)
        outcome = import_usage(pool=into, source=source, start=since, end=until, **_arguments(file, timezone, dry_run))
    jobs = f"{outcome['gpu_hours']:,.1f} GPU-hours in {outcome['jobs']:,} jobs"
    lines = [f"The file has {jobs}, and {outcome['added_gpu_hours']:,.1f} of those hours are new."]
    if outcome["start"]:
        lines.append(f"It covers {outcome['start']} to {outcome['end']}.")
    if changed := outcome["changed_jobs"] + outcome["removed_jobs"]:
        lines.append(f"Changed jobs: {outcome['changed_jobs']:,}. Removed: {outcome['removed_jobs']:,}.")
    _print(lines, changed, outcome, as_json)


@bookings.command("import")
def bookings_from_file(file: Table, timezone: Zone = "UTC", dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Take in a table of team, pool, gpus, start, end and purpose, as the user admin."""
    with django_started(migrate=True), refusing_bad_input(_FLAGS), opened(file) as source:
        from planner.capacity.imports.bookings import import_bookings

        outcome = import_bookings(source=source, **_arguments(file, timezone, dry_run))
    corrected = f" Corrected: {outcome['changed']:,}." if outcome["changed"] else ""
    summary = f"New bookings: {outcome['added']:,}. Already booked: {outcome['unchanged']:,}.{corrected}"
    _print([summary], outcome["changed"], outcome, as_json)


@usage.command("undo")
def undo_usage(import_id: ImportId) -> None:
    """Leave the pool's usage as its other imports show it."""
    _undo(import_id, "usage")


@bookings.command("undo")
def undo_bookings(import_id: ImportId) -> None:
    """Void the bookings that an import made, and revert its corrections."""
    _undo(import_id, "bookings")


def _undo(import_id: int, kind: str) -> None:
    with django_started(migrate=True):
        from planner.accounts.users import first_admin
        from planner.capacity.imports.records import access_import
        from planner.capacity.imports.undoing import undo_import

        record = access_import(first_admin(), import_id, to_change=True)
        if record.kind != kind:
            raise SpecError.at("", f"Import {record} is of {record.kind}, not {kind}.")
        undo_import(user=first_admin(), record=record)
    typer.echo(f"Import {record} was undone.")


def _arguments(file: str, timezone: str, dry_run: bool) -> dict[str, Any]:
    from planner.accounts.users import first_admin
    from planner.capacity.imports.records import plain_file_name
    from planner.core.moments import time_zone

    file_name = "" if file == "-" else plain_file_name(file)
    return {"user": first_admin(), "zone": time_zone(timezone), "dry_run": dry_run, "file_name": file_name}


def _moment(option: str, text: str) -> datetime | None:
    from planner.core.moments import parse_moment

    try:
        return parse_moment(text) if text else None
    except ValueError as cause:
        raise SpecError.at(option, str(cause)) from None


def _print(lines: list[str], changed: int, outcome: Mapping[str, Any], as_json: bool) -> None:
    from planner.capacity.imports.words import change_in_words, columns_to_name

    shown = outcome["changes"][:MOST_CHANGES]
    lines += [f"  {printable(change_in_words(change))}" for change in shown]
    lines += [f"  And {changed - len(shown):,} more."] * (changed > len(shown))
    if unread := columns_to_name(outcome):
        lines.append(f"Columns not read: {printable(', '.join(unread))}.")
    lines += [f"Warning: {printable(warning)}" for warning in outcome["warnings"]]
    lines += ["This was a dry run, so nothing has changed."] * outcome["dry_run"]
    lines += [f"This is import {outcome['id']}."] * bool(outcome["id"])
    typer.echo(json.dumps(outcome, indent=2) if as_json else "\n".join(lines))
