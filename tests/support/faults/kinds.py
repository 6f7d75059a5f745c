"""The faults. Each takes a `Run`, does its damage, and returns once the machines are back."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
from celery import Celery

from tests.support.programs import is_alive, wait_for

QUEUE, TASK = "ridgeline", "ridgeline.run_next_job"


@contextmanager
def _messages_waiting(run):
    """Every worker is busy, so Redis has messages to lose."""
    holds = [run.hold("plan") for _ in range(run.deployment.workers)]
    while run.deployment.redis.client.llen(QUEUE) < 2:
        run.submit_plan()
    yield
    for hold in holds:
        hold.release()


def worker_process_killed(run):
    os.kill(run.hold("sweep").pid, signal.SIGKILL)


def whole_worker_killed(run):
    """Celery's main process, with its children and the messages that it had fetched."""
    psutil.Process(run.hold("plan").pid).parent().kill()


def worker_frozen_past_its_lease(run):
    """It wakes with a result in hand for a job that another worker has finished."""
    hold = run.hold("plan")
    os.kill(hold.pid, signal.SIGSTOP)
    wait_for(lambda: run.deployment.sql(f"SELECT 1 FROM jobs_job WHERE id = {hold.job_id} AND status = 'done'"))
    hold.release()
    os.kill(hold.pid, signal.SIGCONT)


def redis_flushed(run):
    with _messages_waiting(run):
        run.deployment.redis.client.flushall()


def redis_frozen(run):
    run.deployment.redis.process.send_signal(signal.SIGSTOP)
    run.time_submissions(2)
    run.deployment.redis.process.send_signal(signal.SIGCONT)


def redis_killed_and_restarted(run):
    with _messages_waiting(run):
        run.deployment.redis.program.stop(signal.SIGKILL)
    run.time_submissions(2)
    run.deployment.redis.start()


def messages_duplicated(run):
    """Fifty deliveries of one message, while the workers have jobs to race for."""
    broker = run.deployment.redis.url
    with _messages_waiting(run), Celery(broker=broker, set_as_current=False, fixups=[]) as app:
        for _ in range(50):
            app.send_task(TASK, queue=QUEUE, task_id="duplicate")


def postgresql_crashed_and_restarted(run):
    """SIGQUIT skips the checkpoint, so it comes back through crash recovery."""
    site, hold, retried = run.deployment, run.hold("sweep"), run.workload.retried
    site.postgres.program.stop(signal.SIGQUIT)
    hold.release()
    with ThreadPoolExecutor(1) as client:
        submission = client.submit(run.submit_plan)
        wait_for(lambda: run.workload.retried > retried)
        pages = map(site.status_of, ("healthz", "readyz", "sign-in/unknown/"))
        answers = (*pages, site.api.send("GET", "plans/").status_code)
        site.postgres.start()
        submission.result()
    assert answers == (200, 503, 503, 503), answers
    site.wait_until_ready()


def server_killed_with_its_children(run):
    run.hold("plan")
    run.hold("sweep")
    run.deployment.kill(with_children=True)
    run.deployment.server.start()


def server_killed_alone(run):
    """Its worker is in a job that would go on for ever, and must end all the same."""
    run.hold("plan")
    orphans = run.deployment.kill(with_children=False)
    wait_for(lambda: not any(map(is_alive, orphans)))
    run.deployment.server.start()


def receiver_hangs_and_its_sender_is_killed(run):
    """Plans are done while a message is stuck. Then every worker dies, with that message in hand."""
    receiver = run.deployment.receiver
    receiver.hang()
    answered = len(receiver.posts)
    run.submit_plan()
    wait_for(lambda: len(receiver.posts) > answered)
    run.time_submissions(2)
    run.workload.wait_until_settled()
    run.deployment.kill(with_children=True)
    receiver.answer_with(200)
    run.deployment.server.start()
    run.deployment.wait_until_ready()


ON_CELERY = [
    worker_process_killed,
    whole_worker_killed,
    worker_frozen_past_its_lease,
    redis_flushed,
    redis_frozen,
    redis_killed_and_restarted,
    messages_duplicated,
    postgresql_crashed_and_restarted,
]
EMBEDDED = [server_killed_with_its_children, server_killed_alone, receiver_hangs_and_its_sender_is_killed]
