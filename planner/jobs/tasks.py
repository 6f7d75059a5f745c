"""Celery's only task. A message names no job, so jobs run in the table's order whatever the broker's is."""

from planner.celery import RUN_NEXT_JOB, app
from planner.jobs.outages import surviving_outage
from planner.jobs.runner import run_next_job


def look_at_queue() -> None:
    """Runs the next queued job.

    A database outage uses up this message, which the sweeper resends. The wait that follows saves the other messages.
    """
    with surviving_outage():
        run_next_job()


app.task(name=RUN_NEXT_JOB)(look_at_queue)
