import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from planner.jobs.claims import claim_job, renewing
from planner.jobs.models import Job
from planner.jobs.queue import cancel, enqueue
from planner.jobs.runner import run_job
from planner.jobs.sweeper import sweep


@pytest.fixture
def job(db):
    return enqueue(kind="plan")


@pytest.fixture
def handle(monkeypatch):
    return lambda handler: monkeypatch.setattr("planner.scenarios.plans.compute_plan", handler)


@pytest.fixture
def broker(transactional_db, redis, settings):
    settings.REDIS_URL = redis.url
    return redis


def status_of(job):
    job.refresh_from_db()
    return job.status


def lose_worker():
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    sweep()


def test_five_deliveries_write_one_result(job, handle):
    saved = []
    handle(lambda claim: lambda: saved.append(claim.attempt))
    for _ in range(5):
        run_job(job.pk)
    assert (saved, status_of(job)) == ([1], "done")


def test_a_worker_that_lost_its_lease_cannot_write(job):
    saved, slow = [], claim_job(job.pk)
    lose_worker()
    current = claim_job(job.pk)
    assert not slow.renew()
    slow.finish(lambda: saved.append("slow"))
    slow.fail("too late")
    current.finish(lambda: saved.append("current"))
    assert (saved, status_of(job)) == (["current"], "done")


def test_cancelling_a_running_job_drops_its_result(job):
    saved, claim = [], claim_job(job.pk)
    cancel(job=job)
    claim.finish(lambda: saved.append("result"))
    assert (saved, status_of(job)) == ([], "cancelled")


def test_a_job_that_keeps_killing_its_worker_fails(job, settings):
    for _ in range(settings.JOB_MAX_ATTEMPTS):
        assert claim_job(job.pk)
        lose_worker()
    assert status_of(job) == "failed"
    assert "attempts" in job.error


def test_a_result_that_cannot_be_saved_fails_the_job(job, handle):
    handle(lambda claim: lambda: 1 / 0)
    run_job(job.pk)
    assert status_of(job) == "failed"
    assert "ZeroDivisionError" in job.error


def test_a_database_outage_is_retried_rather_than_blamed_on_the_job(job, handle, settings):
    def interrupted(claim):
        raise OperationalError

    handle(interrupted)
    for _ in range(settings.JOB_MAX_ATTEMPTS):
        with pytest.raises(OperationalError):
            run_job(job.pk)
        lose_worker()
    assert status_of(job) == "queued"


def test_a_result_waits_for_a_locked_database(job, handle):
    outcomes = [None, OperationalError("database is locked")]

    def save():
        if error := outcomes.pop():
            raise error

    handle(lambda claim: save)
    run_job(job.pk)
    assert (outcomes, status_of(job), job.attempt) == ([], "done", 1)


def test_a_live_worker_that_could_not_renew_its_lease_does_not_fail_the_job(job, settings):
    for _ in range(settings.JOB_MAX_ATTEMPTS):
        claim = claim_job(job.pk)
        lose_worker()
        assert not claim.renew()
    assert status_of(job) == "queued"


def test_a_job_that_ends_in_time_leaves_no_alarm_behind(job, handle):
    handle(lambda claim: lambda: None)
    before = signal.getsignal(signal.SIGALRM)
    run_job(job.pk)
    assert (signal.getitimer(signal.ITIMER_REAL), signal.getsignal(signal.SIGALRM)) == ((0, 0), before)


def test_the_time_limit_interrupts_a_job_that_waits(transactional_db, job, handle, settings):
    settings.JOB_TIME_LIMIT_S = 0.1
    handle(lambda claim: time.sleep(60))
    run_job(job.pk)
    assert status_of(job) == "failed"
    assert "RIDGELINE_JOB_TIME_LIMIT_S" in job.error


def test_a_job_is_accepted_when_the_database_goes_just_after_the_commit(transactional_db, monkeypatch):
    def interrupted(job_ids):
        raise OperationalError

    monkeypatch.setattr("planner.jobs.queue.publish", interrupted)
    with transaction.atomic():
        job = enqueue(kind="plan")
    assert status_of(job) == "queued"


def test_a_long_job_keeps_its_lease_only_while_it_renews(transactional_db, job, settings):
    settings.JOB_LEASE_S = 1
    with renewing(claim_job(job.pk)):
        time.sleep(1.5)
        sweep()
        assert status_of(job) == "running"
    time.sleep(1.1)
    sweep()
    assert status_of(job) == "queued"


def test_of_workers_that_race_for_a_job_one_wins(transactional_db):
    jobs, start = [enqueue(kind="plan").pk for _ in range(20)], Barrier(4)

    def race(_):
        start.wait()
        claims = [claim_job(job_id) for job_id in jobs]
        connection.close()
        return [claim.job_id for claim in claims if claim]

    with ThreadPoolExecutor(4) as workers:
        assert sorted(job_id for won in workers.map(race, range(4)) for job_id in won) == jobs


def test_a_job_is_published_only_once_it_is_committed(broker):
    with transaction.atomic():
        enqueue(kind="plan")
        assert broker.client.llen("ridgeline") == 0
    assert broker.client.llen("ridgeline") == 1


def test_a_lost_message_is_repeated_once_it_is_stale(broker, settings):
    enqueue(kind="plan")
    broker.client.flushall()
    sweep()
    assert broker.client.llen("ridgeline") == 0
    Job.objects.update(published_at=timezone.now() - timedelta(seconds=settings.JOB_REPUBLISH_S + 1))
    sweep()
    sweep()
    assert broker.client.llen("ridgeline") == 1


def test_with_redis_frozen_a_job_is_accepted_promptly_and_published_later(broker):
    broker.process.send_signal(signal.SIGSTOP)
    started = time.monotonic()
    job = enqueue(kind="plan")
    assert time.monotonic() - started < 5
    assert (status_of(job), job.published_at) == ("queued", None)
    broker.process.send_signal(signal.SIGCONT)
    sweep()
    assert broker.client.llen("ridgeline") == 1


def test_a_job_that_runs_on_anothers_message_leaves_that_one_a_new_message(broker):
    unannounced = Job.objects.create(kind="plan")
    enqueue(kind="plan")
    broker.client.flushall()  # The worker that takes the first job has had that message.
    assert claim_job(unannounced.pk)
    sweep()
    assert broker.client.llen("ridgeline") == 1
