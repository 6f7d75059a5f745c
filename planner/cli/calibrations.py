"""The `runs` and `calibration` commands."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from costmodel.errors import SpecError, quoted
from planner.calibrations.words import FIGURES, describe_figures
from planner.cli.files import AsJson, opened
from planner.cli.startup import django_started
from planner.cli.terminal import printable
from planner.errors import Conflict, NotFound

if TYPE_CHECKING:
    from planner.calibrations.models import Calibration

POLL_S = 0.2

runs = typer.Typer(help="Record what was measured on a cluster.", no_args_is_help=True)
calibrations = typer.Typer(help="Correct a cluster's plans by its measured runs.", no_args_is_help=True)

ClusterKey = Annotated[str, typer.Argument(metavar="CLUSTER", help="A cluster's key in the catalog.")]
Version = Annotated[int | None, typer.Argument(min=1, max=10**9, help="By default, the newest that was fitted.")]


def register(app: typer.Typer) -> None:
    app.add_typer(runs, name="runs")
    app.add_typer(calibrations, name="calibration")


@runs.command("import")
def import_runs(
    cluster: ClusterKey,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Training step times, vLLM results or nccl-tests' output.")
    ],
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="What the files do not say, as in --set gpus=8,tp=8."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be recorded.")] = False,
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
            for fault in error.errors:
                _say(f"Error: {SpecError([fault])}", err=True)
            if wanted:
                _say(f"Use --set {','.join(wanted)}", err=True)
            raise typer.Exit(1) from None
    if as_json:
        typer.echo(json.dumps(recorded, indent=2))
        return
    for run in recorded["runs"]:
        figures = f"{describe_figures(run['measured'])} (predicted {describe_figures(run['predicted'])})"
        _say(f"{'+' if run['new'] else '='} {run['description']}: {figures}")
    _warn(recorded["warnings"])
    added = f"{'Would record' if dry_run else 'Recorded'} {recorded['added']:,} new, with {recorded['unchanged']:,}"
    _say(f"{added} already there.")
    if recorded["added"] and not dry_run:
        _say(f"To use them in plans: ridgeline calibration fit {recorded['cluster']}")


def _settings(pairs: list[str]) -> dict[str, str]:
    settings = {}
    for pair in (part for text in pairs for part in text.split(",")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise SpecError.at("--set", f"Write {quoted(pair)} as a name and a value, like gpus=8.")
        settings[name.strip().replace("-", "_")] = value.strip()
    return settings


@runs.command("list")
def list_runs(cluster: ClusterKey) -> None:
    """Print each run's id, job, figures and file."""
    with django_started(migrate=True):
        from planner.calibrations.access import find_cluster, readable_runs

        for run in readable_runs().filter(cluster=find_cluster(cluster)).order_by("id"):
            typer.echo(f"{run.pk}\t{run.description}\t{describe_figures(run.measured)}\t{run.file}")


@runs.command("remove")
def remove(ids: Annotated[list[int], typer.Argument(metavar="ID...", help="As `runs list` shows them.")]) -> None:
    """Remove runs from later fits."""
    with django_started(migrate=True):
        from planner.calibrations.runs import remove_runs

        remove_runs(user=None, run_ids=ids)


@calibrations.command("fit")
def fit(cluster: ClusterKey, as_json: AsJson = False) -> None:
    """Fit a new version to all the cluster's runs, and switch it on."""
    with django_started(migrate=True):
        from planner.calibrations.fitting import queue_calibration
        from planner.jobs.runner import run_job

        calibration = queue_calibration(user=None, cluster=cluster)
        while not calibration.job.is_finished:
            # A running server's worker may claim it first, and then this only waits.
            run_job(calibration.job_id)
            time.sleep(POLL_S)
            calibration.refresh_from_db()
        _show(calibration, as_json=as_json)


@calibrations.command("list")
def list_calibrations(cluster: ClusterKey) -> None:
    """Print each version, its date, and whether it is on."""
    with django_started(migrate=True):
        from planner.calibrations.access import find_cluster, readable_calibrations

        for one in readable_calibrations().filter(cluster=find_cluster(cluster)).order_by("version"):
            typer.echo(f"{one.version}\t{one.created_at:%Y-%m-%d}\t{_state(one) if one.result else one.job.status}")


@calibrations.command("show")
def show(cluster: ClusterKey, version: Version = None, as_json: AsJson = False) -> None:
    """Print a version's errors before and after, and its factors."""
    with django_started(migrate=True):
        _show(_find(cluster, version), as_json=as_json)


@calibrations.command("on")
def switch_on(cluster: ClusterKey, version: Version = None) -> None:
    """Use a version for the cluster's new plans."""
    with django_started(migrate=True):
        from planner.calibrations.fitting import switch_calibration

        _say(f"Calibration {switch_calibration(calibration=_find(cluster, version), on=True)} is on.")


@calibrations.command("off")
def switch_off(cluster: ClusterKey) -> None:
    """Make the cluster's new plans with the built-in constants."""
    with django_started(migrate=True):
        from planner.calibrations.access import find_cluster, readable_calibrations
        from planner.calibrations.fitting import switch_calibration

        target = find_cluster(cluster)
        for calibration in readable_calibrations().filter(cluster=target, active=True):
            switch_calibration(calibration=calibration, on=False)
        _say(f"New plans on {target.key} use no calibration.")


def _find(cluster: str, version: int | None) -> "Calibration":
    from planner.calibrations.access import find_cluster, readable_calibrations

    target = find_cluster(cluster)
    versions = readable_calibrations().filter(cluster=target)
    found = (versions.filter(version=version) if version else versions.filter(job__status="done")).first()
    if found is None:
        raise NotFound(f"{target.key} has no calibration{f' {version}' if version else ''}. See: calibration --help")
    return found


def _show(calibration: "Calibration", *, as_json: bool) -> None:
    result = calibration.result
    if result is None:
        raise Conflict(f"Calibration {calibration} is {calibration.job.status}. {calibration.job.error}")
    if as_json:
        facts = {"cluster": calibration.cluster_id, "version": calibration.version, "active": calibration.active}
        typer.echo(json.dumps(facts | {"result": result}, indent=2))
        return
    _say(f"Calibration {calibration} is {_state(calibration)}.")
    typer.echo(f"\n{'Median error on left-out runs':<32}{'Runs':>6}{'Before':>9}{'After':>9}")
    for error in result["errors"]:
        _say(f"  {FIGURES[error['figure']]:<30}{error['runs']:>6,}{error['before']:>9.1%}{error['after']:>9.1%}")
    typer.echo("\nFactors on time (above 1 is slower than built in)")
    for kind, factors in result["factors"].items():
        _say(f"  {kind}: {', '.join(f'{name} {factor:.2f}' for name, factor in factors.items())}")
    _warn(result["warnings"])


def _state(calibration: "Calibration") -> str:
    return "on" if calibration.active else "off"


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        _say(f"Warning: {warning}", err=True)


def _say(line: str, *, err: bool = False) -> None:
    typer.echo(printable(line), err=err)
