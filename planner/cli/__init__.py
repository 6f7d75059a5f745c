"""The `ridgeline` command. Nothing here imports Django or pandas until a command needs them."""

from typing import Annotated

import typer

import costmodel
from planner.cli import backups, calibrations, capacity, catalog, models, service
from planner.cli.estimate import estimate
from planner.cli.replay import replay

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(estimate)
app.command()(replay)
for commands in (models, catalog, calibrations, capacity, service, backups):
    commands.register(app)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(costmodel.__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Plan the GPUs, time and cost of training and serving language models."""
