"""Sweeps on real Celery workers, Redis and PostgreSQL: speed with a second worker, fairness, and memory.

It needs the development packages, `redis-server`, PostgreSQL's `initdb`, and two idle cores. Unlike the other scripts
it reads the clock, since waiting is what a second worker saves.
"""

import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from typing import Any

import psutil

from tests.support import programs
from tests.support.site import Http, Installation

POLL_S = 0.5
TRAINING = {
    "kind": "training",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "tokens": "15T",
    "seq_len": 8192,
    "global_batch": 2048,
    "gpus": 1024,
}
MATMUL = {"kind": "matmul", "hardware": "h100-sxm", "m": 1, "n": 4096, "k": 4096}
SEARCHES = {"gpus": [512, 1024, 2048, 4096], "tokens": {"first": "1T", "last": "100T", "step": "1T"}}
WARM_UP = {"tokens": {"first": "1T", "last": "32T", "step": "1T"}}


def start(api: Http, spec: dict[str, Any], vary: dict[str, Any]) -> str:
    scenario = api.create("scenarios/", {"name": "Benchmark", "spec": spec})
    api.finished_plan(scenario)
    return f"sweeps/{api.create('sweeps/', {'scenario': scenario['id'], 'vary': vary})['id']}/"


def elapsed_s(row: dict[str, Any]) -> float:
    return (datetime.fromisoformat(row["finished_at"]) - datetime.fromisoformat(row["created_at"])).total_seconds()


def finish(api: Http, route: str) -> tuple[dict[str, Any], float]:
    """The finished sweep, and the most memory in MB that any worker's process was seen to hold."""
    peak_bytes = 0
    while True:
        sweep = api.send("GET", route).json()
        if not peak_bytes:  # Listing processes at every poll would take time from the workers.
            workers = [child for child in psutil.Process().children(recursive=True) if is_worker(child)]
        peak_bytes = max([peak_bytes, *(worker.memory_info().rss for worker in workers)])
        if sweep["finished_at"]:
            assert (sweep["status"], sweep["points_failed"]) == ("done", 0), sweep
            return sweep, peak_bytes / 1e6
        time.sleep(POLL_S)


def is_worker(process: psutil.Process) -> bool:
    """The child that computes, rather than its parent, which only reads the queue."""
    try:
        return "worker" in process.cmdline() and not process.children()
    except psutil.Error:  # PostgreSQL's processes come and go.
        return False


def time_searches_s(api: Http, workers: int) -> float:
    finish(api, start(api, TRAINING, WARM_UP))
    sweep, _ = finish(api, start(api, TRAINING, SEARCHES))
    print(f"{sweep['points_total']} layout searches, {workers} worker(s): {elapsed_s(sweep):.1f} s")
    return elapsed_s(sweep)


def measure_memory(api: Http) -> None:
    """Matmuls are the quickest points, so a turn holds the most of them at once."""
    peaks_mb = []
    for points in (100, 1000, 10_000):
        _, peak_mb = finish(api, start(api, MATMUL, {"m": {"first": 1, "last": points, "step": 1}}))
        peaks_mb.append(peak_mb)
        print(f"{points:,} points: a worker holds {peak_mb:.0f} MB, {peak_mb / peaks_mb[0]:.2f} times that for 100")


def measure_waits(api: Http) -> None:
    large = start(api, TRAINING, {"tokens": {"first": "1B", "last": "10T", "step": "1B"}})
    time.sleep(1)
    plan = api.finished_plan(api.create("scenarios/", {"name": "Meanwhile", "spec": TRAINING}))
    small, _ = finish(api, start(api, TRAINING, WARM_UP))
    assert api.send("POST", f"{large}cancel/").ok, "The large sweep ended too soon to be in the way."
    print(
        f"Beside 10,000 searches: a plan takes {elapsed_s(plan):.1f} s, and a 32-point sweep {elapsed_s(small):.1f} s"
    )


def main() -> None:
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(programs.postgres()), stack.enter_context(programs.redis())
        home = stack.enter_context(tempfile.TemporaryDirectory())
        site = Installation(home, DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url, OPENBLAS_NUM_THREADS="1")
        api = site.client(stack.enter_context(site.serving("--workers", "1")).url)
        one_s = time_searches_s(api, workers=1)
        stack.enter_context(programs.running(["ridgeline", "worker", "--processes", "1"], env=site.env))
        programs.wait_for(lambda: sum(client["cmd"] == "brpop" for client in redis.client.client_list()) == 2)
        print(f"Two workers are {one_s / time_searches_s(api, workers=2):.2f} times as fast as one")
        measure_memory(api)
        measure_waits(api)


if __name__ == "__main__":
    main()
