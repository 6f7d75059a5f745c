"""The `run` commands."""

import re
from pathlib import Path
from typing import Annotated

import typer

from costmodel.core.errors import SpecError, quoted
from planner.calibrations.words import describe_figures
from planner.cli.arguments import AsJson, ClusterKey, DryRun
from planner.cli.files import Status, file_name, opened, print_errors, print_json
from planner.cli.startup import django_started
from planner.cli.terminal import say, warn

commands = typer.Typer(help="Record what was measured on a cluster.")


@commands.command("import")
def import_runs(
    cluster: ClusterKey,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Training step times, vLLM results or nccl-tests' output.")
    ],
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="What the files do not say, as in --set gpus=8,tp=8."),
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Record the runs in these files: all of them, or none."""
    with django_started(migrate=True):
        from planner.calibrations.readers.drafts import MAX_FILE_BYTES, RunSettings
        from planner.calibrations.runs import record_runs

        contents, settings = [], _settings(pairs or [])
        for file in files:
            with opened(file) as stream:
                contents.append((Path(file).name, stream.read(MAX_FILE_BYTES + 1)))
        try:
            recorded = record_runs(user=None, cluster=cluster, files=contents, settings=settings, dry_run=dry_run)
        except SpecError as error:
            wanted = [f"{fault['field']}=..." for fault in error.errors if fault["field"] in RunSettings.model_fields]
            print_errors(error.renamed({"file": file_name(files[0]) if len(files) == 1 else ""}))
            if wanted:
                say(f"Use --set {','.join(wanted)}", err=True)
            raise typer.Exit(Status.BAD_INPUT) from None
    if as_json:
        print_json(recorded)
        return
    for run in recorded["runs"]:
        figures = f"{describe_figures(run['measured'])} (predicted {describe_figures(run['predicted'])})"
        say(f"{'+' if run['new'] else '='} {run['description']}: {figures}")
    warn(recorded["warnings"])
    added = f"{'Would record' if dry_run else 'Recorded'} {recorded['added']:,} new, with {recorded['unchanged']:,}"
    say(f"{added} already there.")
    if recorded["added"] and not dry_run:
        say(f"To use them in plans: ridgeline calibration fit {recorded['cluster']}")


def _settings(pairs: list[str]) -> dict[str, str]:
    settings = {}
    for pair in (part for text in pairs for part in re.split(r",(?!\d)", text)):  # Not within 1,024.
        name, equals, value = pair.partition("=")
        if not equals:
            raise SpecError.at("--set", f"Write {quoted(pair)} as a name and a value, like gpus=8.")
        settings[name.strip().replace("-", "_")] = value.strip()
    return settings


@commands.command("list")
def list_runs(cluster: ClusterKey) -> None:
    """Print each run's id, job, figures and file."""
    with django_started(migrate=True):
        from planner.calibrations.access import find_cluster, readable_runs

        for run in readable_runs().filter(cluster=find_cluster(cluster)).order_by("id"):
            typer.echo(f"{run.pk}\t{run.description}\t{describe_figures(run.measured)}\t{run.file}")


@commands.command("remove")
def remove(ids: Annotated[list[int], typer.Argument(metavar="ID", help="As `run list` shows them.")]) -> None:
    """Remove runs from later fits."""
    with django_started(migrate=True):
        from planner.calibrations.runs import remove_runs

        remove_runs(user=None, run_ids=ids)
