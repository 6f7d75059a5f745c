"""The Celery app. A message only says "look at the queue now", so none needs a result or a late acknowledgement."""

import os

from celery import Celery, signals
from celery.utils.log import get_multiprocessing_logger
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "planner.settings")

RUN_NEXT_JOB = "ridgeline.run_next_job"

app = Celery("ridgeline", broker=settings.REDIS_URL, include=["planner.jobs.tasks", "planner.notifications.tasks"])
app.conf.update(
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue="ridgeline",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_prefetch_multiplier=1,
)


def _keep_djangos_logging(**_: object) -> None:
    """Celery sets up no handlers or formats of its own once this signal has a receiver."""
    get_multiprocessing_logger().propagate = True  # It reports the deaths of the pool's processes.


signals.setup_logging.connect(_keep_djangos_logging)
