"""The arguments and options that several commands take."""

from typing import Annotated

import typer

SpecFile = Annotated[str, typer.Argument(metavar="FILE", help="A spec in YAML or JSON, or - for standard input.")]
ClusterKey = Annotated[str, typer.Argument(metavar="CLUSTER", help="A cluster's key in the catalog.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole result as JSON.")]
CatalogFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--catalog",
        metavar="FILE",
        help="Your own accelerators, prices and clusters as YAML, JSON, CSV or XLSX, laid over the built-in ones. "
        "It can be given more than once.",
    ),
]
Check = Annotated[
    bool,
    typer.Option("--check", help="Exit with status 3 if a plan does not fit or misses its target. Bad input gives 1."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]
