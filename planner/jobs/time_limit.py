"""Stops a job that runs for too long, and keeps its worker."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_LONGEST_ALARM_S = 10**8


class JobTimeout(BaseException):
    """Raised in a job at its time limit. It is not an `Exception`, so that `except Exception` cannot swallow it."""


def _interrupt(*_: object) -> NoReturn:
    raise JobTimeout


@contextmanager
def time_limit(limit_s: float) -> Iterator[None]:
    """Raises `JobTimeout` after `limit_s`, by SIGALRM. That needs the main thread, where all workers run jobs."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGALRM, _interrupt)
    signal.setitimer(signal.ITIMER_REAL, min(limit_s, _LONGEST_ALARM_S))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
