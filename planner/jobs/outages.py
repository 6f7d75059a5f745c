"""Lets a worker's loop live through an outage of the database."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)


RETRY_S = 1.0


@contextmanager
def surviving_outage() -> Iterator[None]:
    """Wraps one iteration of a loop. If the database is down, it logs, waits, and lets the next one reconnect."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        logger.warning("The database is not answering: %s", error)
        connection.close()
        time.sleep(RETRY_S)


def until_answered(step: Callable[[], object]) -> None:
    """Repeats a step for as long as the database is busy or away."""
    while True:
        with surviving_outage():
            step()
            return
