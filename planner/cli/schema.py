"""`ridgeline schema`."""

import typer

from planner.presentation.spec_schema import spec_schema


def schema() -> None:
    """Print the spec's JSON Schema, with which an editor completes and checks a spec."""
    typer.echo(spec_schema().encode(), nl=False)
