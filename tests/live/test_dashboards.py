"""The manual's recipes and the Grafana dashboard's queries, against a live server."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import requests

from tests.support.capacity import ASK, POOL
from tests.support.manual import DOCS, blocks
from tests.support.site import Installation

ROOT = Path(__file__).parents[2]
DASHBOARD = json.loads((ROOT / "deploy" / "grafana-fleet.json").read_text())
BOOKINGS = "team,pool,gpus,start,end\npretraining,atlas,32,2030-03-01,2030-03-11\n"
USAGE = "team,start,end,gpus\npretraining,2030-03-01,2030-03-03,8\n"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("dashboards"))
    with site.serving("--workers", "1") as server:
        api = site.client(server.url)
        api.create("teams/", {"slug": "pretraining", "name": "Pretraining"})
        api.create("pools/", POOL)
        api.create("requests/", ASK | {"submit": True})
        site.run("booking", "import", "-", input=BOOKINGS, check=True)
        site.run("usage", "import", "atlas", "-", input=USAGE, check=True)
        token = site.run("token", "create", "dashboards", "--role", "viewer", "--read-only", check=True).stdout
        yield site.env | {"SITE": server.url, "TOKEN": token.strip(), "no_proxy": "127.0.0.1"}


def run_recipe(language, program, environment):
    recipe = blocks(DOCS / "dashboards.md", language)[-1]
    return subprocess.run([program, "-c", recipe], env=environment, capture_output=True, text=True, check=True).stdout


def test_the_curl_recipe_gives_a_row_a_month(environment):
    table = pd.read_csv(io.StringIO(run_recipe("sh", "sh", environment)))
    assert table["booked_gpu_hours"].tolist() == [0, 0, 32 * 240]


def test_the_pandas_recipe_sums_each_teams_hours(environment):
    assert run_recipe("python", sys.executable, environment).split()[-4:] == ["pretraining", "0.0", "7680.0", "384.0"]


@pytest.mark.parametrize("pool", ["", "atlas"])
def test_every_panel_finds_the_columns_that_it_reads(environment, pool):
    variables = {"site": environment["SITE"], "pool:csv": pool, "step": "day"}
    variables |= {"__from": "1898000000123", "__from:date:YYYY-MM": "2030-02", "__to": "1900000000456"}
    for panel in DASHBOARD["panels"]:
        (query,) = panel["targets"]
        url = re.sub(r"\$\{(.*?)\}", lambda match: variables[match[1]], query["url"])
        response = requests.get(url, auth=("excel", environment["TOKEN"]), timeout=60)
        assert response.status_code == 200, response.text
        assert {column["selector"] for column in query["columns"]} <= response.json()[0].keys(), panel["title"]
