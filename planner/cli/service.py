"""The commands that run the service. Each imports Django only once it is called."""

import errno
import socket
from pathlib import Path
from typing import Annotated

import typer

from costmodel.core.errors import SpecError
from planner.cli import accounts
from planner.cli.startup import DEFAULT_PORT, django_started, site_url
from planner.files.paths import cause_in_words

LAST_PORT = 65_535


def serve(
    port: Annotated[int, typer.Option(min=0, max=LAST_PORT, help="0 takes any free one.")] = DEFAULT_PORT,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Jobs that run at once.")] = 2,
    demo: Annotated[bool, typer.Option("--demo", help="Add example scenarios and a made-up fleet, once.")] = False,
) -> None:
    """Migrate, seed the catalog, and start the site and its workers on 127.0.0.1."""
    with django_started(migrate=True), _listen(port) as listener:
        from planner.accounts.users import first_admin
        from planner.ops.demo.fleet import seed_fleet
        from planner.ops.demo.scenarios import seed_examples
        from planner.ops.processes.supervisor import supervise

        admin, port = first_admin(), listener.getsockname()[1]
        if demo:
            seed_fleet()
            seed_examples(author=admin)
        link = accounts.sign_in_url(admin, port)
        typer.echo(f"Ridgeline is at {site_url(port)}/ and stops with Ctrl-C.")
        typer.echo(f"Sign in with this link, which works once:\n\n    {link}\n")
        supervise(listener=listener, workers=workers)


def migrate() -> None:
    """Bring the database up to date and seed the catalog."""
    with django_started(migrate=True):
        typer.echo("The database is up to date.")


def web(
    bind: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to listen.")] = f"127.0.0.1:{DEFAULT_PORT}",
    processes: Annotated[int, typer.Option(min=1, max=256, help="Web processes to run.")] = 2,
) -> None:
    """Run the site and the API."""
    with django_started(check=True):
        from planner.ops.processes.site import run_site

        if (port := bind.rpartition(":")[2]).isdecimal() and int(port) > LAST_PORT:
            raise SpecError.at("--bind", f"Give a port up to {LAST_PORT}.")
        run_site(bind=bind, processes=processes)


def worker(
    processes: Annotated[int, typer.Option(min=1, max=256, help="Jobs that run at once, with Celery.")] = 2,
) -> None:
    """Run jobs, from Celery if REDIS_URL is set or else by polling the database, and send notifications."""
    with django_started(check=True):
        from planner.ops.processes.workers import run_worker

        run_worker(processes=processes)


def sweeper(heartbeat: Annotated[Path | None, typer.Option(help="A file to touch after each sweep.")] = None) -> None:
    """Requeue the jobs of dead workers, repeat lost messages, and queue periodic work."""
    with django_started(check=True):
        from planner.ops.processes.workers import run_sweeper

        if heartbeat and not heartbeat.parent.is_dir():
            raise SpecError.at("--heartbeat", f"There is no folder {heartbeat.parent}.")
        run_sweeper(heartbeat=heartbeat)


def _listen(port: int) -> socket.socket:
    """Binds the port before the site starts, so that a busy port is a plain error and an early visitor just waits."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "another program has it" if error.errno == errno.EADDRINUSE else cause_in_words(error)
        raise SpecError.at("", f"Cannot use port {port}: {cause}. Choose another with --port.") from None
