"""Celery's one task. A message names no job, so the table's order holds whatever the broker's is."""

from planner.celery import RUN_NEXT_JOB, app
from planner.jobs.outages import surviving_outage
from planner.jobs.runner import run_next_job


def look_at_queue() -> None:
    """An outage spends the message, which the sweeper repeats. The pause that follows spares the other messages."""
    with surviving_outage():
        run_next_job()


app.task(name=RUN_NEXT_JOB)(look_at_queue)
