"""Import a model, plan three scenarios and download their comparison, in each way that Ridgeline is run."""

import csv
import io
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

import costmodel
from tests.support.programs import free_port, running, wait_for
from tests.support.site import Installation
from tests.support.specs import CONFIG_70B

COMPOSE = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]
TRAINING = {"kind": "training", "model": "ours-70b", "hardware": "h100-sxm", "tokens": "15T", "seq_len": 8192}
SPECS = {
    "On 1,024": TRAINING | {"global_batch": 2048, "gpus": 1024},
    "On 2,048": TRAINING | {"global_batch": 2048, "gpus": 2048},
    "Served": {
        "kind": "inference",
        "model": "ours-70b",
        "hardware": "h100-sxm",
        "input_tokens": 2000,
        "output_tokens": 500,
    },
}

pytestmark = pytest.mark.long


def take_the_journey(api):
    model = api.create("models/", {"key": "ours-70b", "name": "a llama model", "hf_config": CONFIG_70B})
    assert model["params_total"] == 70_553_706_496
    scenarios = [api.create("scenarios/", {"name": name, "spec": spec}) for name, spec in SPECS.items()]
    plans = [api.finished_plan(scenario) for scenario in scenarios]
    assert [plan["status"] for plan in plans] == ["done"] * 3
    expected = costmodel.estimate(SPECS["On 1,024"] | {"model": {"hf_config": CONFIG_70B}})
    assert json.dumps(plans[0]["result"]) == json.dumps(expected)

    ids = ",".join(str(scenario["id"]) for scenario in scenarios)
    download = api.send("GET", f"reports/comparison/?scenarios={ids}&format=csv")
    assert download.headers["Content-Disposition"] == 'attachment; filename="comparison.csv"'
    small, large, served = csv.DictReader(io.StringIO(download.text))
    assert float(small["days"]) == expected["days"]
    assert 0.4 < float(large["days_ratio"]) < 1
    assert float(served["usd_per_million_output_tokens"]) > 0

    route = f"scenarios/{scenarios[0]['id']}/"
    etag = {"If-Match": api.send("GET", route).headers["ETag"]}
    with ThreadPoolExecutor(6) as editors:
        statuses = editors.map(lambda name: api.send("PATCH", route, {"name": name}, **etag).status_code, "abcdef")
    assert sorted(statuses) == [200] + [412] * 5


@pytest.fixture
def on_servers(tmp_path, postgres, redis):
    return Installation(tmp_path, DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url)


def test_the_journey_with_nothing_but_python(tmp_path):
    installation = Installation(tmp_path)
    with installation.serving() as server:
        take_the_journey(installation.client(server.url))


def test_the_journey_on_celery_redis_and_postgresql(on_servers, redis):
    with on_servers.serving() as server:
        take_the_journey(on_servers.client(server.url))
    assert redis.client.info("commandstats")["cmdstat_brpop"]["calls"] >= len(SPECS)


def test_the_journey_on_the_compose_files_commands_and_health_checks(on_servers, tmp_path):
    port = str(free_port())

    def local(command):
        return [
            part.replace("0.0.0.0", "127.0.0.1")
            .replace("8000", port)
            .replace("/tmp", str(tmp_path))
            .replace("$$HOSTNAME", socket.gethostname())
            for part in command
        ]

    def is_healthy(service):
        form, *check = local(COMPOSE[service]["healthcheck"]["test"])
        return not subprocess.run(check, shell=form == "CMD-SHELL", env=on_servers.env, capture_output=True).returncode

    subprocess.run(COMPOSE["migrate"]["command"], env=on_servers.env, check=True)
    with ExitStack() as processes:
        for service in ("web", "worker", "sweeper"):
            assert not is_healthy(service)
            processes.enter_context(running(local(COMPOSE[service]["command"]), env=on_servers.env))
            wait_for(lambda service=service: is_healthy(service))
        take_the_journey(on_servers.client(f"http://127.0.0.1:{port}"))
