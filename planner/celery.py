"""The Celery app. A message only says "look at the queue now", so none needs a result or a late acknowledgement."""

import os

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "planner.settings")

RUN_NEXT_JOB = "ridgeline.run_next_job"

app = Celery("ridgeline", broker=settings.REDIS_URL, include=["planner.jobs.tasks"])
app.conf.update(
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue="ridgeline",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)
