"""The `ridgeline` command. Nothing here imports Django or pandas until a command needs them."""

from collections.abc import Callable
from typing import Annotated

import typer

import costmodel
from planner.cli import accounts, backups, calibrations, capacity, catalog, demo, models, runs, service
from planner.cli.estimate import estimate
from planner.cli.replay import replay
from planner.cli.schema import schema

COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "With no server": (estimate, replay, schema),
    "The service": (service.serve, backups.backup, backups.restore),
    "The parts of serve, to run apart": (service.migrate, service.web, service.worker, service.sweeper),
}
SUBJECTS = {
    "user": accounts.users,
    "token": accounts.tokens,
    "model": models.commands,
    "catalog": catalog.commands,
    "run": runs.commands,
    "calibration": calibrations.commands,
    "usage": capacity.usage,
    "booking": capacity.bookings,
    "demo": demo.commands,
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for heading, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=heading)(command)
for name, subject in SUBJECTS.items():
    app.add_typer(subject, name=name, no_args_is_help=True, rich_help_panel="What the service stores")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(costmodel.__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Plan the GPUs, time and cost of training and serving language models."""
