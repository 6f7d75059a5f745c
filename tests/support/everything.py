"""Makes an installation that holds every kind of stored object, and backs it up.

When a release changes what is stored, add a backup of it:

    python -m tests.support.everything tests/data/backups/N.jsonl.gz

The earlier ones stay as they are, since each stands for what users then stored.
"""

import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta

import requests

from tests.support.capacity import ASK, POOL, SACCT
from tests.support.measured import CLUSTER, SETTINGS, steps_csv
from tests.support.programs import wait_for
from tests.support.prometheus import matrix
from tests.support.receiver import receiving
from tests.support.site import Installation
from tests.support.specs import EVERY_KIND, SERVING, TINY_CONFIG, TRAINING

TRACE = "TIMESTAMP,ContextTokens,GeneratedTokens\n" + "".join(f"2030-01-01 00:00:{at:02},500,20\n" for at in range(30))
IDENTITY = "Identity.objects.create(user=User.objects.get(username='ci'), issuer='https://id.example.com', subject='1')"
NAME = "=Größe <b>☃</b>"


AT_REST = "PrometheusSource.objects.update(due_at='2099-01-01T00:00Z')"
"""Whoever restores the backup must not ask a port that is no longer the stand-in's."""


def fill(api, receiver):
    def post(route, body=None, method="POST", **options):
        headers = {"Authorization": f"Bearer {api.token}", **options.pop("headers", {})}
        url = f"{api.url}/api/v1/{route}"
        response = requests.request(method, url, json=body, headers=headers, timeout=60, **options)
        assert response.ok, response.text
        return response.json()

    post(
        "teams/",
        {"slug": "pretraining", "name": NAME, "members": ["ci"], "account": "pretrain", "budget_gpu_hours": 1e5},
    )
    hook = post("webhooks/", {"url": receiver.url, "team": "pretraining", "events": ["request.rejected"]})
    post("models/", {"key": "ours", "hf_config": TINY_CONFIG}, headers={"Idempotency-Key": "first"})
    post("prices/", {"key": "contract", "accelerator": "h100-sxm", "usd_per_gpu_hour": 1.9, "basis": "reserved"})
    post("calendar-feed/")
    post(f"clusters/{CLUSTER}/runs/", params=SETTINGS, data=steps_csv(1.3))
    calibration = post(f"clusters/{CLUSTER}/calibrations/")
    wait_for(lambda: api.send("GET", f"calibrations/{calibration['id']}/").json()["finished_at"])

    specs = [TRAINING, SERVING | {"slo": {"ttft_ms": 500}}, *EVERY_KIND[2:], TRAINING | {"hardware": CLUSTER}]
    scenarios = [
        post("scenarios/", {"name": NAME, "spec": spec, "team": "pretraining", "tags": ["q1"]}) for spec in specs
    ]
    training, serving, *_ = (api.finished_plan(scenario) for scenario in scenarios)
    replay = post(f"plans/{serving['id']}/replays/", data=TRACE)
    sweep = post("sweeps/", {"scenario": scenarios[0]["id"], "vary": {"gpus": [8, 16, 0]}})
    for route in (f"replays/{replay['id']}/", f"sweeps/{sweep['id']}/", f"plans/{scenarios[-1]['plan']['id']}/"):
        wait_for(lambda route=route: api.send("GET", route).json()["finished_at"])

    post("pools/", POOL | {"size_changes": [{"gpus": 64, "start": "2030-06-01", "reason": "Delivery"}]})
    post("pools/atlas/usage/", params={"name": "november.txt"}, data=SACCT)
    for gpus in (48, 64):
        post(
            "bookings/import/", data=f"id,team,pool,gpus,start,end\nB-1,pretraining,atlas,{gpus},2026-11-02,2026-11-16"
        )
    december = "id,team,start,end,gpus\npod-1,pretrain,2026-12-01 09:00,2026-12-03 09:00,8\n"
    post("pools/atlas/usage/", params={"timezone": "Europe/Paris"}, data=december)
    mistake = post("pools/atlas/usage/", data=december.replace(",8", ",80"))
    post(f"imports/{mistake['id']}/undo/")
    post("pools/atlas/usage/?from=2026-12-02&to=2026-12-03", method="DELETE")
    post("pools/atlas/", {"usd_per_gpu_hour": 2.5, "rate_from": "2026-12-01"}, "PATCH")
    post("teams/pretraining/", {"account": "pt", "cost_centre": "0410", "budget_usd": 2e5}, "PATCH")
    voided = post("requests/", ASK | {"submit": True})["id"]
    post(f"requests/{voided}/approve/")
    post(f"requests/{voided}/void/", {"reason": "Filed twice"})
    first = post("requests/", ASK | {"plan": training["id"], "purpose": NAME, "whole_run": True, "submit": True})["id"]
    post(f"requests/{first}/approve/", {"gpus": 16, "reason": "Half"})
    amendment = post(f"requests/{first}/amend/", {"gpus": 24, "submit": True})["id"]
    post(f"requests/{amendment}/approve/")
    post("requests/", ASK | {"plan": serving["id"], "end": None, "submit": True})
    project = next(api.finished_plan(scenario) for scenario in scenarios if scenario["kind"] == "project")
    booked, rejected, _ = post(f"plans/{project['id']}/requests/", {"start": "2031-01-01", "submit": True})
    post(f"requests/{booked['id']}/approve/")
    post(f"requests/{rejected['id']}/reject/", {"reason": "Too many runs"})
    wait_for(lambda: api.send("GET", "deliveries/?status=delivered").json()["count"])
    post(f"webhooks/{hook['id']}/", {"is_active": False}, "PATCH")

    post("teams/pretraining/", {"weight": 2}, "PATCH")
    post(f"requests/{amendment}/progress/", {"tokens_done": "1B", "step_time_s": 0.2})
    post("pools/", POOL | {"slug": "kube", "name": "Kube"})
    receiver.answer, since = matrix, (datetime.now(UTC) - timedelta(hours=5)).isoformat()
    post("pools/kube/prometheus/", {"url": receiver.url, "token": "made-up", "since": since}, "PUT")
    wait_for(lambda: not api.send("GET", "pools/kube/prometheus/").json()["is_importing"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, receiving() as receiver:
        installation = Installation(home, RIDGELINE_ALLOW_PRIVATE_WEBHOOKS="1")
        with installation.serving() as server:
            fill(installation.client(server.url), receiver)
            script = f"{IDENTITY}; {AT_REST}"
            subprocess.run([sys.executable, "manage.py", "shell", "-c", script], env=installation.env, check=True)
            print(installation.run("backup", sys.argv[1], check=True).stdout)
