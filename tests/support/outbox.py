"""The workers' and the sweeper's part in notifications, in this process."""

from django.db.models.functions import Now

from planner.jobs.models import Job
from planner.jobs.periodic import queue_periodic_jobs
from planner.notifications.channels import send
from planner.notifications.deliveries import claim_due, record_attempt
from planner.notifications.models import Delivery, Webhook
from tests.support.client import run_jobs


def send_due():
    while claimed := claim_due():
        for delivery in claimed:
            record_attempt(delivery, send(delivery))


def wait_out_the_retries():
    Delivery.objects.update(due_at=Now())
    Webhook.objects.update(ready_at=Now())


def run_periodic(kind):
    queue_periodic_jobs()
    job = Job.objects.filter(kind=kind, is_periodic=True)
    job.update(status="queued")
    run_jobs()
    assert list(job.values_list("status", "error")) == [("done", "")]
