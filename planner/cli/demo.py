"""`ridgeline demo remove`."""

import typer

from costmodel.core.wording import counted
from planner.cli.startup import django_started

commands = typer.Typer(help="The example scenarios and the fleet that serve --demo adds.")


@commands.command()
def remove() -> None:
    """Take the demo out for good. What users made or changed stays, with all that it needs."""
    with django_started(migrate=True):
        from planner.ops.demo.removal import remove_examples

        removal = remove_examples()
    counts = [counted(count, noun) for noun, count in removal.removed.items()]
    typer.echo(f"Removed {', '.join(counts) or 'nothing'}.")
    for kept in removal.kept:
        typer.echo(f"Kept {kept}")
