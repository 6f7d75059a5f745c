from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from planner.jobs.claims import claim_job
from planner.jobs.models import Job
from planner.jobs.periodic import queue_periodic_jobs, run_soon
from planner.jobs.queue import enqueue, waiting
from planner.jobs.runner import run_next_job


@pytest.fixture
def runs(transactional_db, settings, monkeypatch):
    settings.PERIODIC_JOBS, made = {"reminders": 60}, []
    monkeypatch.setattr("planner.capacity.reminders.find_reminders", lambda claim: lambda: made.append(claim.attempt))
    return made


def let_pass(seconds):
    Job.objects.exclude(finished_at=None).update(finished_at=timezone.now() - timedelta(seconds=seconds))


def on_four_hosts(work):
    start = Barrier(4)

    def on_one(_):
        start.wait()
        try:
            work()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as hosts:
        list(hosts.map(on_one, range(4)))


def test_it_runs_once_a_period_however_many_sweepers_and_workers_there_are(runs):
    for seconds, so_far in ((0, []), (50, []), (61, [1]), (0, [1]), (6000, [1, 2])):
        let_pass(seconds)
        on_four_hosts(lambda: (queue_periodic_jobs(), run_next_job()))
        assert runs == so_far
    assert Job.objects.count() == 1


def test_it_waits_behind_plans_is_not_queued_while_it_runs_and_comes_again_after_failing(runs):
    queue_periodic_jobs()
    run_soon("reminders")
    plan = enqueue(kind="plan")
    first, periodic = waiting()
    assert first == plan
    claim = claim_job(periodic.pk)
    run_soon("reminders")
    assert list(waiting()) == [plan]
    claim.fail("No.")
    let_pass(61)
    queue_periodic_jobs()
    assert [(job.pk, job.error) for job in waiting()] == [(plan.pk, ""), (periodic.pk, "")]
