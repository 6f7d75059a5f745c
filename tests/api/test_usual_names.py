"""A scenario with usual names and units goes wherever one with keys and plain numbers does."""

import pytest

from planner.scenarios.models import Plan
from planner.scenarios.staleness import changes_since
from tests.support.capacity import submitted
from tests.support.client import run_jobs
from tests.support.specs import TRAINING

BY_KEY = TRAINING | {"tokens": "10B", "deadline_days": 14, "budget_usd": 5e6}
AS_TYPED = BY_KEY | {
    "model": "meta-llama/Llama-3.2-1B-Instruct",
    "hardware": "NVIDIA H100",
    "deadline_days": "2 weeks",
    "budget_usd": "$5M",
}


@pytest.fixture
def scenarios(owner, team):
    saved = [owner.save(name, spec, team=team.slug) for name, spec in (("Typed", AS_TYPED), ("By key", BY_KEY))]
    run_jobs()
    return saved


def test_a_plan_runs_on_its_frozen_entries_and_goes_out_of_date_with_them(scenarios, owner, admin):
    typed, by_key = (Plan.objects.get(scenario=each["id"]) for each in scenarios)
    assert (typed.spec, typed.catalog, typed.result["days"]) == (AS_TYPED, by_key.catalog, by_key.result["days"])
    assert changes_since(typed) == []
    admin.patch("accelerators/h100-sxm/", {"tdp_w": 500})
    assert changes_since(typed) == changes_since(by_key) != []


def test_a_request_matches_the_plan_to_the_pools_hardware(scenarios, owner, pool):
    requests = [submitted(owner, plan=owner.plan_of(each)["id"], gpus=8) for each in scenarios]
    typed, by_key = (owner.read(f"requests/{each['id']}/check/") for each in requests)
    assert typed["verdict"] == by_key["verdict"]
    assert typed["implied_mfu"] == by_key["implied_mfu"] > 0


@pytest.mark.parametrize(
    ("typed", "by_key"),
    [
        ({"hardware": ["H200", "a100"]}, {"hardware": ["h200-sxm", "a100-sxm-80gb"]}),
        ({"hardware.usd_per_gpu_hour": ["$2.50", "$3/hr"]}, {"hardware.usd_per_gpu_hour": [2.5, 3]}),
        ({"model.hf_config.num_hidden_layers": [8]}, {"model.hf_config.num_hidden_layers": [8]}),
    ],
)
def test_a_sweep_gives_the_same_points(scenarios, owner, typed, by_key):
    sweeps = [
        owner.create("sweeps/", {"scenario": scenario["id"], "vary": vary})
        for scenario, vary in zip(scenarios, (typed, by_key), strict=True)
    ]
    run_jobs()
    ours, theirs = ([point["cost_usd"] for point in owner.read(f"sweeps/{each['id']}/points/")] for each in sweeps)
    assert ours == theirs
    assert all(ours)
