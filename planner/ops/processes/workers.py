"""The loops that run jobs and recover them."""

import logging
import time
from pathlib import Path

from django.conf import settings

from planner.celery import app
from planner.jobs.outages import surviving_outage
from planner.jobs.periodic import queue_periodic_jobs
from planner.jobs.runner import run_next_job
from planner.jobs.sweeper import sweep
from planner.notifications.sender import start_sender
from planner.ops.processes.stopping import watch_for_stop

POLL_S = 0.1
SWEEP_S = 1.0


def run_worker(*, processes: int) -> None:
    """Runs Celery with `processes` children if there is a Redis. Otherwise this one process polls the job table.

    On SIGTERM, either finishes the jobs in hand and takes no more.
    """
    logging.captureWarnings(True)
    if settings.REDIS_URL:
        app.worker_main(["--quiet", "worker", f"--concurrency={processes}", "--without-mingle", "--without-gossip"])
        return
    is_stopping = watch_for_stop()
    start_sender()
    while not is_stopping():
        with surviving_outage():
            if not run_next_job():
                time.sleep(POLL_S)


def run_sweeper(*, heartbeat: Path | None) -> None:
    is_stopping = watch_for_stop()
    while not is_stopping():
        with surviving_outage():
            sweep()
            queue_periodic_jobs()
            if heartbeat:
                heartbeat.touch()
        time.sleep(SWEEP_S)
