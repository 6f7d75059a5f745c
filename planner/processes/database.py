"""Getting the database ready, and living through its outages."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import InterfaceError, OperationalError, connection

from planner.catalog import seed_catalog

logger = logging.getLogger(__name__)

RETRY_S = 1.0


def migrate_and_seed() -> None:
    """The lock lets `serve` and `token create` start together on a new home."""
    with (settings.HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        call_command("migrate", interactive=False, verbosity=0)
        seed_catalog()


@contextmanager
def surviving_outage() -> Iterator[None]:
    """For one turn of a loop: the next turn gets a new connection."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        logger.warning("The database is not answering: %s", error)
        connection.close()
        time.sleep(RETRY_S)
