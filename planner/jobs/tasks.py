"""Celery's one task. A message names no job, so the table's order holds whatever the broker's is."""

from planner.celery import RUN_NEXT_JOB, app
from planner.jobs.runner import run_next_job

app.task(name=RUN_NEXT_JOB)(run_next_job)
