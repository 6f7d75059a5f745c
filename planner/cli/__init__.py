"""The `ridgeline` command. Nothing here imports Django or pandas until a command needs them."""

import typer

from planner.cli import service
from planner.cli.estimate import estimate

app = typer.Typer(
    help="Plan the GPUs, time and cost of training and serving language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(estimate)
service.register(app)
