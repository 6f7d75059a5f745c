"""How sweeps share the workers. With a turn of no length, each turn computes exactly one point."""

from datetime import timedelta

import pytest
from django.utils import timezone

from planner.jobs.claims import claim_job
from planner.jobs.models import Job
from planner.jobs.queue import waiting
from planner.jobs.runner import run_next_job
from planner.jobs.sweeper import sweep as recover
from planner.sweeps.chunks import compute_chunk
from tests.support.client import run_jobs
from tests.support.specs import CHAIN


@pytest.fixture
def start(owner, monkeypatch):
    monkeypatch.setattr("planner.sweeps.chunks.TURN_S", 0)
    scenario = owner.save("Base", CHAIN)
    run_jobs()

    def start(points):
        vary = {"dims": [[2, 3, edge] for edge in range(1, points + 1)]}
        return f"sweeps/{owner.create('sweeps/', {'scenario': scenario['id'], 'vary': vary})['id']}/"

    return start


def take_turns(count):
    for _ in range(count):
        assert run_next_job()


def lose_worker():
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    recover()


def test_every_point_is_computed_once_over_many_turns(owner, start):
    route = start(11)
    take_turns(11)
    assert not run_next_job()
    assert [row["best_multiplications"] for row in owner.read(f"{route}points/")] == [6 * n for n in range(1, 12)]


def test_a_plan_takes_the_very_next_turn(owner, start):
    start(10_000)
    scenario = owner.save("Urgent", CHAIN)
    take_turns(1)
    assert owner.plan_of(scenario)["status"] == "done"


def test_a_small_sweep_does_not_wait_for_a_large_one(owner, start):
    large = start(10_000)
    small = start(40)
    take_turns(41)
    assert [owner.read(route)["points_done"] for route in (large, small)] == [1, 40]
    assert owner.read(small)["status"] == "done"


def test_sweeps_of_one_size_take_turns(owner, start):
    routes = [start(100), start(100)]
    take_turns(20)
    assert [owner.read(route)["points_done"] for route in routes] == [10, 10]


def test_a_lost_worker_costs_one_turn_however_many_came_before(owner, start):
    route = start(4)
    take_turns(3)
    lost = claim_job(waiting().get().pk)
    late_save = compute_chunk(lost)
    lose_worker()
    run_jobs()
    lost.finish(late_save)
    assert owner.read(route)["status"] == "done"
    assert [row["point"] for row in owner.read(f"{route}points/")] == [1, 2, 3, 4]


def test_a_chunk_that_keeps_killing_its_worker_fails_and_the_rest_is_kept(owner, start, settings):
    route = start(8)
    for _ in range(settings.JOB_MAX_ATTEMPTS):
        claim_job(waiting().first().pk)
        lose_worker()
    run_jobs()
    sweep = owner.read(route)
    assert (sweep["status"], sweep["points_done"]) == ("failed", 4)
    assert "attempts" in sweep["error"]


def test_a_turn_that_ends_after_cancelling_does_not_rejoin_the_queue(owner, start):
    route = start(4)
    claim = claim_job(waiting().get().pk)
    pause = compute_chunk(claim)
    owner.post(f"{route}cancel/")
    claim.pause(pause.save, rank=pause.rank)
    assert not run_next_job()
    assert owner.read(route)["points_done"] == 0


def test_a_worker_that_loses_a_race_takes_the_next_job(owner, start, monkeypatch):
    route = start(8)
    contested = waiting().first().pk

    def claim_after_a_rival(job_id):
        if job_id == contested:
            claim_job(job_id)
        return claim_job(job_id)

    monkeypatch.setattr("planner.jobs.runner.claim_job", claim_after_a_rival)
    take_turns(1)
    assert [row["point"] for row in owner.read(f"{route}points/")] == [2]
