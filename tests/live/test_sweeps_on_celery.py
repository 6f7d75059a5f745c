import pytest

from tests.support.programs import wait_for
from tests.support.site import Installation
from tests.support.specs import TRAINING

pytestmark = pytest.mark.long


def test_a_plan_and_a_small_sweep_overtake_a_large_one_that_is_then_deleted_as_it_runs(tmp_path, postgres, redis):
    installation = Installation(tmp_path, DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url)
    with installation.serving() as server:
        api = installation.client(server.url)
        scenario = api.create("scenarios/", {"name": "Base", "spec": TRAINING})

        def start(last):
            vary = {"tokens": {"first": "1B", "last": last, "step": "1B"}}
            return f"sweeps/{api.create('sweeps/', {'scenario': scenario['id'], 'vary': vary})['id']}/"

        def read(route):
            return api.send("GET", route).json()

        large = start("10T")
        wait_for(lambda: read(large)["points_done"])
        small = start("10B")
        assert api.finished_plan(api.create("scenarios/", {"name": "Next", "spec": TRAINING}))["status"] == "done"
        wait_for(lambda: read(small)["status"] == "done")
        assert [row["point"] for row in read(f"{small}points/")] == list(range(1, 11))
        assert read(large)["status"] == "running"
        assert api.send("DELETE", large).status_code == 204
        assert [row["points_total"] for row in read("sweeps/")["results"]] == [10]
