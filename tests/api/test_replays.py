import json

import numpy as np
import pytest

from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import prepare_replay
from planner.files.traces import read_trace
from planner.jobs.models import Job
from planner.scenarios.models import Replay
from tests.support.client import refusal, run_jobs
from tests.support.specs import SERVING

SPEC = SERVING | {"slo": {"ttft_ms": 500}}
TRACE = "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-03-01 10:00:00.25,1200,30\n2024-03-01 10:00:02.75,80,5\n"


@pytest.fixture
def served(owner, team):
    return owner.save("Chat", SPEC, team=team.slug)


def route(scenario):
    return f"plans/{scenario['plan']['id']}/replays/"


def test_a_job_replays_the_trace_on_what_the_plan_froze(owner, admin, viewer, served):
    assert admin.patch("accelerators/h100-sxm/", {"memory_bandwidth_gb_s": 1}).status_code == 200
    response = owner.post(route(served), TRACE)
    assert (response.status_code, response.json()["status"]) == (201, "queued")
    run_jobs()
    replay = viewer.read(response["Location"].split("/api/v1/")[1])
    expected = prepare_replay(SPEC, read_trace(TRACE.encode()).requests, builtin_catalog())()
    assert (replay["status"], json.dumps(replay["result"])) == ("done", json.dumps(expected))
    assert viewer.read(f"replays/?plan={served['plan']['id']}")["results"] == [replay]


def test_the_unit_and_the_window_are_parameters_and_the_result_says_what_was_taken(owner, served):
    trace = "TIMESTAMP,ContextTokens,GeneratedTokens\n0,100,5\n5000,100,5\n7000,100,5\n"
    assert "time_unit" in refusal(owner.post(route(served), trace))
    replay = owner.create(f"{route(served)}?time_unit=ms&duration_s=3", trace)
    run_jobs()
    result = owner.read(f"replays/{replay['id']}/")["result"]
    assert (result["requests"], result["duration_s"]) == (2, 2)
    assert "TIMESTAMP is read as milliseconds" in result["assumptions"][-2]
    assert "busiest stretch is replayed: 2 of its 3 requests, from 5 s to 7 s" in result["assumptions"][-1]


def test_a_replay_that_an_earlier_release_queued_still_runs(owner, served):
    replay = owner.create(route(served), TRACE)
    Replay.objects.update(trace=np.array([[0, 4], [100, 300], [10, 10]], dtype="<f8").tobytes())
    run_jobs()
    result = owner.read(f"replays/{replay['id']}/")["result"]
    assert (result["duration_s"], result["mean_input_tokens"]) == (4, 200)


def test_only_those_who_may_change_the_scenario_start_or_cancel_a_replay(teammate, outsider, viewer, served):
    cancel = f"replays/{teammate.create(route(served), TRACE)['id']}/cancel/"
    for stranger in (outsider, viewer):
        refusal(stranger.post(route(served), TRACE), 403)
        refusal(stranger.post(cancel), 403)
    assert teammate.post(cancel).json()["status"] == "cancelled"


def test_a_bad_trace_or_the_wrong_kind_of_plan_is_refused_and_nothing_is_saved(owner, served, scenario):
    assert "Row 3" in refusal(owner.post(route(served), TRACE.replace("80", "many")))["trace"]
    assert "empty" in refusal(owner.post(route(served)))["trace"]
    assert "spec.kind" in refusal(owner.post(route(scenario), TRACE))
    assert not Job.objects.filter(kind="replay").exists()


def test_a_trace_may_be_larger_than_other_bodies(owner, served):
    assert owner.post(route(served), TRACE + "\n" * 2**20).status_code == 201


def test_deleting_a_scenario_takes_its_replays_and_their_jobs(owner, served):
    owner.create(route(served), TRACE)
    assert owner.delete(f"scenarios/{served['id']}/").status_code == 204
    assert (Replay.objects.count(), Job.objects.count()) == (0, 0)
