"""`ridgeline backup` and `ridgeline restore`."""

from pathlib import Path
from typing import Annotated

import typer

from planner.cli.startup import django_started


def backup(file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, like ridgeline.jsonl.gz.")]) -> None:
    """Write all that is stored to one file. The service can keep running."""
    with django_started():
        from planner.ops.backups.writing import write_backup

        typer.echo(f"Wrote {write_backup(file):,} rows to {file}.")


def restore(file: Annotated[Path, typer.Argument(metavar="FILE", help="From this release or an earlier one.")]) -> None:
    """Load a backup into a new home or an empty database, of either kind."""
    with django_started():
        from planner.ops.backups.restoring import restore_backup

        typer.echo(f"Restored {restore_backup(file):,} rows.")
