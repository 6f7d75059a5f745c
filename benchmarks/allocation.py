"""Proposing and approving a pool's queue on a real server and PostgreSQL, for 50 requests and for 500.

Every request is filed on a plan, so that each has smaller sizes to try, and together they ask for the pool many times
over. It needs the development packages and PostgreSQL's `initdb`, and reads the clock.
"""

import random
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta

from tests.support import programs
from tests.support.site import Http, Installation

REQUESTS, TEAMS, POOL_GPUS, BOOKINGS = 500, 12, 2048, 100
PROPOSE_WITHIN_S = 5
FIRST_DAY = date(2030, 1, 1)
JOBS = [
    {"model": model, "gpus": gpus, "tokens": gpus * tokens_per_gpu}
    for model, tokens_per_gpu in (("llama-3.1-8b", 4e9), ("llama-3.1-70b", 1e9))
    for gpus in (64, 128, 256, 512, 1024)
]


def fill(api: Http, pool: str, plans: list[int], requests: int) -> None:
    dice = random.Random(1)
    api.create("pools/", {"slug": pool, "name": pool, "accelerator": "h100-sxm", "gpus": POOL_GPUS})
    for number in range(BOOKINGS + requests):
        start = FIRST_DAY + timedelta(days=dice.randrange(90))
        asked = {"pool": pool, "team": f"t{dice.randrange(TEAMS)}", "start": str(start), "submit": True}
        if number < BOOKINGS:
            end = start + timedelta(days=dice.randrange(1, 15))
            made = api.create("requests/", asked | {"gpus": 8 * dice.randrange(1, 9), "end": str(end)})
            api.send("POST", f"requests/{made['id']}/approve/").raise_for_status()
        else:
            priority = dice.choices(["low", "normal", "high", "urgent"], [2, 6, 2, 1])[0]
            api.create("requests/", asked | {"plan": dice.choice(plans), "priority": priority})


def measure(api: Http, pool: str) -> tuple[float, float]:
    route, times_s = f"pools/{pool}/allocation/", []
    for _ in range(5):
        started_s = time.perf_counter()
        proposal = api.send("GET", route)
        times_s.append(time.perf_counter() - started_s)
    started_s = time.perf_counter()
    api.send("POST", route, **{"If-Match": proposal.headers["ETag"]}).raise_for_status()
    approve_s, grants = time.perf_counter() - started_s, proposal.json()["grants"]
    smaller = sum("by its plan's scaling" in grant["reason"] for grant in grants)
    print(
        f"{len(grants)} grants, {smaller} of them on fewer GPUs: proposed in {statistics.median(times_s):.2f} s "
        f"({max(times_s):.2f} s at worst), and approved in {approve_s:.1f} s"
    )
    return statistics.median(times_s), max(times_s)


def main() -> None:
    with programs.postgres() as postgres, tempfile.TemporaryDirectory() as home:
        site = Installation(home, DATABASE_URL=postgres.new_database())
        with site.serving("--workers", "1") as server:
            api = site.client(server.url)
            for team in range(TEAMS):
                fields = {"slug": f"t{team}", "name": f"Team {team}", "weight": 1 + team % 3, "budget_usd": 5e6}
                api.create("teams/", fields)
            specs = [{"kind": "training", "hardware": "h100-sxm", "seq_len": 8192, **job} for job in JOBS]
            plans = [api.finished_plan(api.create("scenarios/", {"name": "Run", "spec": spec}))["id"] for spec in specs]
            fill(api, "few", plans, REQUESTS // 10)
            fill(api, "many", plans, REQUESTS)
            (few_s, _), (many_s, slowest_s) = measure(api, "few"), measure(api, "many")
    print(f"Ten times the requests take {many_s / few_s:.1f} times as long to propose.")
    if slowest_s > PROPOSE_WITHIN_S:
        sys.exit(f"A proposal took over {PROPOSE_WITHIN_S} s.")


if __name__ == "__main__":
    main()
