"""How a real server answers everyone else while a dozen slow estimates are in flight, on SQLite and on PostgreSQL.

It needs the development packages and PostgreSQL's `initdb`. It fails if anything quick is refused or takes too long.
"""

import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from threading import Event
from uuid import uuid4

import requests

from tests.support import programs
from tests.support.capacity import ASK, POOL
from tests.support.site import Http, Installation
from tests.support.specs import TRAINING

SLOW = {"kind": "training", "model": "deepseek-v3", "hardware": "h100-sxm", "tokens": "15T", "budget_usd": 3e7}
ASKERS, USERS, ROUNDS, MOST_S = 12, 4, 15, 2.0

Probe = Callable[[], requests.Response]


def probes(api: Http) -> dict[str, Probe]:
    api.create("teams/", {"slug": ASK["team"], "name": "Pretraining"})
    api.create("pools/", POOL)
    plan = api.finished_plan(api.create("scenarios/", {"name": "First", "spec": TRAINING}))
    return {
        "/healthz": lambda: requests.get(f"{api.url}/healthz", timeout=60),
        "/readyz": lambda: requests.get(f"{api.url}/readyz", timeout=60),
        "A utilization report": lambda: api.send("GET", "reports/utilization/"),
        "Saving a scenario": lambda: api.send("POST", "scenarios/", {"name": "Saved", "spec": TRAINING}),
        "Filing a request": lambda: api.send("POST", "requests/", ASK | {"plan": plan["id"], "submit": True}),
    }


def times_s(probe: Probe) -> list[float]:
    taken_s = []
    for _ in range(ROUNDS):
        start_s = time.perf_counter()
        response = probe()
        taken_s.append(time.perf_counter() - start_s)
        assert response.ok, response.text
    return taken_s


def keep_asking(api: Http, done: Event) -> Counter[int]:
    """Asks without pause, but for as long as a 429 says. Gives the count of each status."""
    statuses = Counter[int]()
    while not done.is_set():
        response = api.send("POST", "estimates/", SLOW, **{"Idempotency-Key": uuid4().hex})
        statuses[response.status_code] += 1
        if response.status_code != HTTPStatus.OK:
            assert response.status_code == HTTPStatus.TOO_MANY_REQUESTS, response.text
            done.wait(int(response.headers["Retry-After"]))
    return statuses


def slowest_s(database: str) -> float:
    with tempfile.TemporaryDirectory() as home:
        site = Installation(home, DATABASE_URL=database)
        with site.serving("--workers", "1") as server, ThreadPoolExecutor(ASKERS) as threads:
            users = [site.client(server.url, f"user-{number}") for number in range(USERS)]
            quick, done = probes(users[0]), Event()
            idle_s = {name: statistics.median(times_s(probe)) for name, probe in quick.items()}
            askers = [threads.submit(keep_asking, users[number % USERS], done) for number in range(ASKERS)]
            try:
                time.sleep(0.5)
                busy_s = {name: times_s(probe) for name, probe in quick.items()}
            finally:
                done.set()
            print(f"  The estimates' statuses: {dict(sum((each.result() for each in askers), Counter()))}")
    for name, taken_s in busy_s.items():
        median_s = statistics.median(taken_s)
        print(f"  {name}: {median_s:.2f} s, {median_s / idle_s[name]:.0f} times idle, at most {max(taken_s):.2f} s")
    return max(map(max, busy_s.values()))


def main() -> None:
    worst_s = []
    with programs.postgres() as postgres:
        for name, database in {"SQLite": "", "PostgreSQL": postgres.new_database()}.items():
            print(name)
            worst_s.append(slowest_s(database))
    if max(worst_s) > MOST_S:
        sys.exit(f"A quick request took {max(worst_s):.1f} s.")


if __name__ == "__main__":
    main()
