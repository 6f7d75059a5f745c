"""The `calibration` commands."""

import json
import time
from typing import TYPE_CHECKING, Annotated

import typer

from planner.calibrations.words import FIGURES
from planner.cli.arguments import AsJson, ClusterKey
from planner.cli.startup import django_started
from planner.cli.terminal import say, warn
from planner.core.errors import Conflict, NotFound

if TYPE_CHECKING:
    from planner.calibrations.models import Calibration

POLL_S = 0.2

commands = typer.Typer(help="Correct a cluster's plans by its measured runs.")

Version = Annotated[
    int | None, typer.Argument(metavar="VERSION", min=1, max=10**9, help="By default, the newest that was fitted.")
]


@commands.command("fit")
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


@commands.command("list")
def list_calibrations(cluster: ClusterKey) -> None:
    """Print each version, its date, and whether it is on."""
    with django_started(migrate=True):
        from planner.calibrations.access import find_cluster, readable_calibrations

        for one in readable_calibrations().filter(cluster=find_cluster(cluster)).order_by("version"):
            typer.echo(f"{one.version}\t{one.created_at:%Y-%m-%d}\t{_state(one) if one.result else one.job.status}")


@commands.command("show")
def show(cluster: ClusterKey, version: Version = None, as_json: AsJson = False) -> None:
    """Print a version's errors before and after, and its factors."""
    with django_started(migrate=True):
        _show(_find(cluster, version), as_json=as_json)


@commands.command("on")
def switch_on(cluster: ClusterKey, version: Version = None) -> None:
    """Use a version for the cluster's new plans."""
    with django_started(migrate=True):
        from planner.calibrations.fitting import switch_calibration

        say(f"Calibration {switch_calibration(calibration=_find(cluster, version), on=True)} is on.")


@commands.command("off")
def switch_off(cluster: ClusterKey) -> None:
    """Make the cluster's new plans with the built-in constants."""
    with django_started(migrate=True):
        from planner.calibrations.access import find_cluster, readable_calibrations
        from planner.calibrations.fitting import switch_calibration

        target = find_cluster(cluster)
        for calibration in readable_calibrations().filter(cluster=target, active=True):
            switch_calibration(calibration=calibration, on=False)
        say(f"New plans on {target.key} use no calibration.")


def _find(cluster: str, version: int | None) -> "Calibration":
    from planner.calibrations.access import find_cluster, readable_calibrations

    target = find_cluster(cluster)
    versions = readable_calibrations().filter(cluster=target)
    found = (versions.filter(version=version) if version else versions.filter(job__status="done")).first()
    if found is None:
        wanted, step = (f"calibration {version}", "list") if version else ("calibration", "fit")
        raise NotFound(f"{target.key} has no {wanted}. Run: ridgeline calibration {step} {target.key}")
    return found


def _show(calibration: "Calibration", *, as_json: bool) -> None:
    result = calibration.result
    if result is None:
        raise Conflict(f"Calibration {calibration} is {calibration.job.status}. {calibration.job.error}")
    if as_json:
        facts = {"cluster": calibration.cluster_id, "version": calibration.version, "active": calibration.active}
        typer.echo(json.dumps(facts | {"result": result}, indent=2))
        return
    say(f"Calibration {calibration} is {_state(calibration)}.")
    typer.echo(f"\n{'Median error on left-out runs':<32}{'Runs':>6}{'Before':>9}{'After':>9}")
    for error in result["errors"]:
        say(f"  {FIGURES[error['figure']]:<30}{error['runs']:>6,}{error['before']:>9.1%}{error['after']:>9.1%}")
    typer.echo("\nFactors on time (above 1 is slower than built in)")
    for kind, factors in result["factors"].items():
        say(f"  {kind}: {', '.join(f'{name} {factor:.2f}' for name, factor in factors.items())}")
    warn(calibration.refit_warnings + result["warnings"])


def _state(calibration: "Calibration") -> str:
    return "on" if calibration.active else "off"
