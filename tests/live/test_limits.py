"""Input past the limits and input at random, against a live server that has little memory to spare."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest
import requests

from tests.support.site import Installation
from tests.support.specs import TINY_CONFIG, TRAINING

DATA = Path(__file__).parents[1] / "data"
SPARE_BYTES, PATIENCE_S = 400 * 10**6, 30
ALIASES = "a: &a [1, 1]\n" + "".join(
    f"{new}: &{new} [*{old}, *{old}]\n" for old, new in zip("abcdefghijklm", "bcdefghijklmn", strict=True)
)
MILLION = {"first": 1, "last": 10**6, "step": 1}
TOO_MUCH = {
    "body": ("estimates/", json.dumps(TRAINING | {"stack": "x" * 2**20}), 413, "at most"),
    "nesting": ("estimates/", "[" * 500_000, 400, "deep"),
    "digits": ("estimates/", '{"kind": "chain", "dims": [' + "9" * 500_000 + "]}", 400, "number"),
    "layers": (
        "estimates/",
        TRAINING | {"model": {"hf_config": TINY_CONFIG | {"num_hidden_layers": 10**9}}},
        400,
        "1,024",
    ),
    "gpus": ("estimates/", TRAINING | {"gpus": 2**20 + 1}, 400, "1,048,576"),
    "context": ("estimates/", TRAINING | {"seq_len": 10**12}, 400, "16,777,216"),
    "chain": ("estimates/", {"kind": "chain", "dims": [2] * 100_000}, 400, "at most"),
    "grid": ("sweeps/", {"scenario": 1, "vary": {"gpus": MILLION, "tokens": MILLION}}, 400, "10,000"),
    "report": ("reports/utilization/?from=2000-01-01&to=2099-01-01&step=hour", None, 400, "10,000"),
    "aliases": ("catalog/import/", "prices:\n- key: x\n" + textwrap.indent(ALIASES, "  "), 400, "alias"),
    "sheet": ("bookings/import/", "x" * (20 * 2**20 + 1), 413, "at most"),
    "job": ("pools/atlas/usage/", "team,start,end,gpus\nx,2000-01-01,2099-01-01,1\n", 400, "5 years"),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("limits"), HF_HUB_OFFLINE="1", OPENBLAS_NUM_THREADS="1")
    installation.run("restore", DATA / "backups" / "1.jsonl.gz", check=True)
    with installation.serving("--workers", "1") as server:
        api = installation.client(server.url)
        api.send("GET", "plans/")
        for child in psutil.Process(server.process.pid).children(recursive=True):
            child.rlimit(psutil.RLIMIT_DATA, (child.memory_info().data + SPARE_BYTES,) * 2)
        yield api


@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit_comes_a_refusal_that_names_it(api, name):
    route, body, status, cause = TOO_MUCH[name]
    response = requests.request(
        "GET" if body is None else "POST",
        f"{api.url}/api/v1/{route}",
        data=json.dumps(body) if isinstance(body, dict) else body,
        headers={"Authorization": f"Bearer {api.token}", "Content-Type": "application/json"},
        timeout=PATIENCE_S,
    )
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_an_address_can_hold_the_most_values_of_a_filter_and_little_more(api):
    slugs = ",".join(f"team-with-a-rather-long-name-{number}" for number in range(200))
    assert api.send("GET", f"plans/?team={slugs}").status_code == 200
    assert api.send("GET", f"plans/?team={slugs}&author={slugs}").status_code == 414


def test_schemathesis_finds_no_server_error_and_no_response_off_the_schema(api, tmp_path):
    """FUZZ_EXAMPLES=100 makes it a longer search, which also tries each bound in the schema."""
    phases = "coverage,fuzzing" if "FUZZ_EXAMPLES" in os.environ else "fuzzing"
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "--config-file", DATA / "schemathesis.toml"),
        *("run", f"{api.url}/api/v1/schema/", "--header", f"Authorization: Bearer {api.token}", "--phases", phases),
        *("--max-examples", os.environ.get("FUZZ_EXAMPLES", "2")),
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-8000:]
