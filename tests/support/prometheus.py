"""Debian's Prometheus on loopback, with a made-up past from kube-state-metrics."""

import json
import subprocess
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl

import requests

from tests.support.programs import Restartable, find, free_port, wait_for

USER, PASSWORD = "ridgeline", "correct-horse-battery"
_BCRYPT = "$2b$04$jFuzawHN9YkTeua9lIuwTeQlX/.aLTCazzGNoG3Au0w8bd7XlsLRS"


@dataclass
class Pod:
    namespace: str
    gpus: int
    minutes: range
    """Those after the past's start at which it is scraped."""
    phase: str = "Running"
    replicas: int = 1
    """Of kube-state-metrics, each of which reports it."""


def open_metrics(pods, start_s, scraped):
    """Prometheus marks a series stale when it goes, and a backfill cannot. So a pod that is over is `Succeeded`."""
    families = defaultdict(list)
    for number, pod in enumerate(pods):
        for replica in range(pod.replicas):
            labels = f'namespace="{pod.namespace}",pod="p{number}",uid="u{number}",instance="ksm-{replica}"'
            minutes = [minute for minute in scraped if minute >= pod.minutes.start]
            for resource, amount in (("nvidia_com_gpu", pod.gpus), ("cpu", 12)):
                series = f'kube_pod_container_resource_requests{{{labels},container="main",resource="{resource}"}}'
                families[0] += [f"{series} {amount} {start_s + 60 * minute}" for minute in minutes]
            for phase in ("Pending", "Running", "Succeeded"):
                series = f'kube_pod_status_phase{{{labels},phase="{phase}"}}'
                for minute in minutes:
                    is_in_it = phase == (pod.phase if minute in pod.minutes else "Succeeded")
                    families[1].append(f"{series} {is_in_it:d} {start_s + 60 * minute}")
    return "\n".join([*families[0], *families[1], "# EOF", ""])


class Prometheus:
    def __init__(self, folder):
        self.folder, self.url = folder, f"http://127.0.0.1:{free_port()}"
        (folder / "config.yml").write_text("")
        (folder / "web.yml").write_text(f"basic_auth_users:\n  {USER}: {_BCRYPT}\n")
        options = {"config.file": "config.yml", "web.config.file": "web.yml", "storage.tsdb.path": "data"}
        options["web.listen-address"] = self.url.removeprefix("http://")
        command = [find("prometheus"), *(f"--{name}={value}" for name, value in options.items())]
        self.program = Restartable(command, cwd=folder, stderr=subprocess.DEVNULL)

    def backfill(self, pods, start_s, scraped):
        """It is read at the next start."""
        (self.folder / "past.txt").write_text(open_metrics(pods, start_s, scraped))
        command = [find("promtool"), "tsdb", "create-blocks-from", "openmetrics", "past.txt", "data"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        self.program.start()
        wait_for(
            lambda: requests.get(f"{self.url}/-/ready", auth=(USER, PASSWORD), timeout=10).ok,
            ignoring=[requests.ConnectionError],
        )

    def stop(self):
        self.program.close()


@contextmanager
def prometheus(folder):
    """Not yet started."""
    server = Prometheus(folder)
    with server.program:
        yield server


def matrix(post, value=lambda hour_s: 8, labels=({"namespace": "Pretraining"},), **others):
    """A `Receiver`'s answer as a stand-in for Prometheus: every minute is there, and the team holds so many GPUs."""
    form = dict(parse_qsl(post.body.decode()))
    ends_s = range(int(form["start"]), int(form["end"]) + 1, int(form["step"]))
    if form["query"].startswith("count_over_time"):
        result = [{"metric": {}, "values": [[each, "60"] for each in ends_s]}]
        others = {}
    else:
        result = [{"metric": one, "values": [[each, str(value(each))] for each in ends_s]} for one in labels]
    return (
        200,
        {},
        json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}} | others).encode(),
    )
