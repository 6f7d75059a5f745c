"""Short fault runs. `benchmarks/faults.py` is the long one, at the real lease, and checks the times."""

import pytest

from tests.support import programs
from tests.support.faults import kinds
from tests.support.faults.deployment import Deployment
from tests.support.faults.names import ENDLESS
from tests.support.faults.run import Run
from tests.support.specs import CHAIN

SHORT_LEASE = {"FAULTS_LEASE_S": "2"}
SMALL = {"seed": 1, "plans_per_fault": 6, "points_per_sweep": 8}


def test_on_celery_no_job_is_lost_or_written_twice_through_any_fault(tmp_path, redis):
    with (
        programs.postgres() as postgres,  # Its own, since it crashes.
        Deployment(tmp_path, postgres=postgres, redis=redis, **SHORT_LEASE).running() as deployment,
    ):
        Run(deployment, **SMALL).survive(kinds.ON_CELERY)


def test_the_embedded_server_loses_and_repeats_nothing_when_it_is_killed(tmp_path):
    with Deployment(tmp_path, **SHORT_LEASE).running() as deployment:
        Run(deployment, **SMALL).survive([kinds.server_killed_with_its_children])


@pytest.mark.long
def test_a_receiver_that_hangs_delays_no_plan_on_the_only_worker_and_loses_no_event(tmp_path):
    with Deployment(tmp_path, workers=1, **SHORT_LEASE).running() as deployment:
        run = Run(deployment, **SMALL).survive([kinds.receiver_hangs_and_its_sender_is_killed])
    assert run.workload.repeated_messages > 0
    assert not [line for line in deployment.log() if "did not answer" in line["message"]], "A plan waited for it."


@pytest.mark.parametrize("servers", [(), ("postgres", "redis")], ids=["embedded", "celery"])
@pytest.mark.long
def test_a_job_past_the_time_limit_fails_and_frees_the_only_worker(tmp_path, request, servers):
    servers = {name: request.getfixturevalue(name) for name in servers}
    with Deployment(tmp_path, workers=1, RIDGELINE_JOB_TIME_LIMIT_S="2", **servers).running() as deployment:
        api = deployment.api
        endless, after = (api.create("scenarios/", {"name": name, "spec": CHAIN}) for name in (ENDLESS, "After"))
        assert "time limit of 2 s" in api.finished_plan(endless)["error"]
        assert api.finished_plan(after)["status"] == "done"
        deployment.stop_cleanly()
    [(job_id,)] = deployment.sql("SELECT id FROM jobs_job WHERE status = 'failed'")
    [line] = [line for line in deployment.log() if "time limit" in line["message"]]
    assert (line["job_id"], line["kind"]) == (job_id, "plan")
