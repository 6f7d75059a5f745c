"""Celery's one task."""

from planner.celery import RUN_JOB, app
from planner.jobs.runner import run_job

app.task(name=RUN_JOB)(run_job)
