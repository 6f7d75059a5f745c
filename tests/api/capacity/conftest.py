import pytest

from tests.support.client import run_jobs


@pytest.fixture(autouse=True)
def _fleet(clock, team, pool):
    clock("2030-01-01")


@pytest.fixture
def plan_for(owner):
    def make(spec):
        scenario = owner.save("Job", spec, team="pretraining")
        run_jobs()
        return owner.plan_of(scenario)

    return make
