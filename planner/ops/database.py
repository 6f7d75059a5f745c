"""Migrating and seeding the database, and refusing one from another release."""

import fcntl
from contextlib import closing, suppress

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from planner.capacity.rates import follow_catalog
from planner.catalog.tables import seed_catalog
from planner.core.errors import Conflict

# The apps that a backup leaves out: sessions, the sign-in throttle, unconfirmed uploads and libraries' unused tables.
DISPOSABLE_APPS = ("account", "auth", "axes", "contenttypes", "sessions", "socialaccount", "uploads")


def applied_migrations(loader: MigrationLoader) -> set[tuple[str, str]]:
    """The applied migrations, by app and name, but for those of `DISPOSABLE_APPS`."""
    return {(app, name) for app, name in loader.applied_migrations or () if app not in DISPOSABLE_APPS}


def migrate_and_seed() -> None:
    """Migrates and seeds the catalog, under a file lock so that two commands can start together on a new home."""
    with (settings.HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        refuse_later_release(MigrationLoader(connection))
        call_command("migrate", interactive=False, verbosity=0)
        seed_catalog()
        follow_catalog()


def require_migrated() -> None:
    """Raises unless the database is at this release's migrations.

    An unreachable database passes, since every process waits for it. No connection is left open for a fork to share.
    """
    with suppress(OperationalError), closing(connection):
        executor = MigrationExecutor(connection)
        refuse_later_release(executor.loader)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            raise Conflict("The database is not up to date. Run: ridgeline migrate")


def refuse_later_release(loader: MigrationLoader) -> None:
    if not applied_migrations(loader) <= loader.graph.nodes.keys():
        raise Conflict("This database is from a later release of Ridgeline. Use that one, or restore an older backup.")
