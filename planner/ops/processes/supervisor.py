"""Runs the site, the workers and the sweeper on one machine, and leaves none behind."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from django.conf import settings

from planner.jobs.outages import surviving_outage
from planner.jobs.periodic import queue_periodic_jobs
from planner.jobs.sweeper import sweep
from planner.ops.processes.stopping import STOP_S, watch_for_stop
from planner.ops.processes.workers import SWEEP_S

logger = logging.getLogger(__name__)


class Child:
    """A `ridgeline` command in a process group of its own, so that its own children can be ended with it."""

    def __init__(self, *arguments: str, pass_fds: tuple[int, ...] = ()) -> None:
        self.arguments, self.pass_fds = arguments, pass_fds
        self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps the current folder off the path, where a user's own `api` or `web` would shadow ours.
        command = [sys.executable, "-P", "-m", "planner.cli.child", *self.arguments]
        return subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=self.pass_fds, start_new_session=True)

    def restart_if_dead(self) -> None:
        if self.process.poll() is not None:
            logger.warning(
                "The %s process ended with %s, and is restarted.", self.arguments[0], self.process.returncode
            )
            self.reap(timeout_s=0)
            self.process = self._start()

    def reap(self, *, timeout_s: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout_s)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def supervise(*, listener: socket.socket, workers: int) -> None:
    """Keeps the site and workers running, and sweeps jobs itself, until SIGTERM or SIGINT. Then it ends them all."""
    is_stopping = watch_for_stop()
    children = [Child("web", f"--bind=fd://{listener.fileno()}", pass_fds=(listener.fileno(),))]
    try:
        if settings.REDIS_URL:
            children.append(Child("worker", f"--processes={workers}"))
        else:
            children.extend(Child("worker") for _ in range(workers))
        while not is_stopping():
            for child in children:
                child.restart_if_dead()
            with surviving_outage():
                sweep()
                queue_periodic_jobs()
            time.sleep(SWEEP_S)
    finally:
        for child in children:
            child.process.terminate()
        deadline = time.monotonic() + STOP_S
        for child in children:
            child.reap(timeout_s=max(0, deadline - time.monotonic()))
