"""The arguments and options that several commands take."""

from typing import Annotated

import typer

SpecFile = Annotated[str, typer.Argument(metavar="FILE", help="A spec in YAML or JSON, or - for standard input.")]
ClusterKey = Annotated[str, typer.Argument(metavar="CLUSTER", help="A cluster's key in the catalog.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole result as JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]
