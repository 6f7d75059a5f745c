"""Queues a job to work out the scaling of the requests that are still undecided, which takes the cost model."""

from typing import Any

from django.db import migrations


def queue_job(apps: Any, schema_editor: Any) -> None:
    undecided = apps.get_model("capacity", "Request").objects.filter(
        status__in=("draft", "changes_requested", "submitted")
    )
    if undecided.filter(plan__isnull=False).exists():
        apps.get_model("jobs", "Job").objects.create(kind="scaling", rank=1)


class Migration(migrations.Migration):
    dependencies = [("capacity", "0010_progress_and_prometheus"), ("jobs", "0002_periodic")]

    operations = [migrations.RunPython(queue_job, migrations.RunPython.noop)]
