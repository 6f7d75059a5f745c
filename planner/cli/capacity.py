"""`ridgeline usage import` and `ridgeline booking import`."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from planner.cli.arguments import AsJson, DryRun
from planner.cli.files import opened
from planner.cli.startup import django_started
from planner.cli.terminal import printable

usage = typer.Typer(help="Record what the schedulers ran.")
bookings = typer.Typer(help="Take in the bookings that you already have.")

Zone = Annotated[str, typer.Option(help="Of the times that have no offset, like Europe/Paris.")]
Table = Annotated[str, typer.Argument(metavar="FILE", help="Or - for standard input.")]


@usage.command("import")
def usage_from_file(
    pool: str, file: Table, timezone: Zone = "UTC", dry_run: DryRun = False, as_json: AsJson = False
) -> None:
    """Take in a sacct export, or a table of team, start, end and GPUs. A job is never counted twice."""
    with django_started(migrate=True), opened(file) as source:
        from planner.accounts.users import first_admin
        from planner.capacity.access import named_pools
        from planner.capacity.usage.importing import import_usage
        from planner.core.moments import time_zone

        into, zone = named_pools([pool.lower()])[0], time_zone(timezone)
        outcome = import_usage(user=first_admin(), pool=into, source=source, zone=zone, dry_run=dry_run)
    jobs = f"{outcome['gpu_hours']:,.1f} GPU-hours in {outcome['jobs']:,} jobs"
    _print(f"The file has {jobs}, and {outcome['added_gpu_hours']:,.1f} of those hours are new.", outcome, as_json)


@bookings.command("import")
def bookings_from_file(file: Table, timezone: Zone = "UTC", dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Take in a table of team, pool, gpus, start, end and purpose, as the user admin."""
    with django_started(migrate=True), opened(file) as source:
        from planner.accounts.users import first_admin
        from planner.capacity.booking_import import import_bookings
        from planner.core.moments import time_zone

        outcome = import_bookings(user=first_admin(), source=source, zone=time_zone(timezone), dry_run=dry_run)
    _print(f"New bookings: {outcome['added']:,}. Already booked: {outcome['unchanged']:,}.", outcome, as_json)


def _print(summary: str, outcome: Mapping[str, Any], as_json: bool) -> None:
    lines = [summary, *(f"Warning: {printable(warning)}" for warning in outcome["warnings"])]
    lines += ["This was a dry run, so nothing has changed."] * outcome["dry_run"]
    typer.echo(json.dumps(outcome, indent=2) if as_json else "\n".join(lines))
