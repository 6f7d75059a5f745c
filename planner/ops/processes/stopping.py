"""Graceful shutdown: a loop stops between two pieces of work, rather than in the middle of one."""

import signal
from collections.abc import Callable

STOP_S = 8.0
"""How long a child of the supervisor has to finish its job before it is killed."""


def watch_for_stop() -> Callable[[], bool]:
    """Handles SIGTERM and SIGINT, and returns a function that says whether either has arrived."""
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: stops.append(received))
    return lambda: bool(stops)
