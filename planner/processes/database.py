"""Getting the database ready, and living through its outages."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from django.conf import settings
from django.core.management import call_command
from django.db import InterfaceError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from planner.backups.format import applied_migrations
from planner.catalog import seed_catalog
from planner.errors import Conflict

logger = logging.getLogger(__name__)

RETRY_S = 1.0


def migrate_and_seed() -> None:
    """The lock lets `serve` and `token create` start together on a new home."""
    with (settings.HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        refuse_later_release(MigrationLoader(connection))
        call_command("migrate", interactive=False, verbosity=0)
        seed_catalog()


def require_migrated() -> None:
    """A database that is away passes, since every part waits for it. No connection is left open for a fork to share."""
    with suppress(OperationalError), closing(connection):
        executor = MigrationExecutor(connection)
        refuse_later_release(executor.loader)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            raise Conflict("The database is not up to date. Run: ridgeline migrate")


def refuse_later_release(loader: MigrationLoader) -> None:
    if not applied_migrations(loader) <= loader.graph.nodes.keys():
        raise Conflict("This database is from a later release of Ridgeline. Use that one, or restore an older backup.")


@contextmanager
def surviving_outage() -> Iterator[None]:
    """For one turn of a loop: the next turn gets a new connection."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        logger.warning("The database is not answering: %s", error)
        connection.close()
        time.sleep(RETRY_S)
