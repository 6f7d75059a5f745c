"""Fifty dashboard clients on a real server, PostgreSQL and Celery, with 100,000 plans and a sweep under way.

The yardstick is a bare DRF list of the same rows, which the same server also serves for this run. The two take turns,
so that both meet the same sweep. It needs what `sweep.py` does.
"""

import http.client
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psycopg

from benchmarks.sweep import TRAINING
from tests.support import programs
from tests.support.site import Http, Installation

PLANS, CLIENTS, TURNS, TURN_S = 100_000, 50, 4, 15
ROUTES = {"Ridgeline": "/api/v1/plans/", "Bare DRF": "/bare/?limit=100"}


def copy_the_first_plan(database: str) -> None:
    def columns(table: str, *left_out: str) -> str:
        names = connection.execute("SELECT column_name FROM information_schema.columns WHERE table_name = %s", [table])
        return ", ".join(f'"{name}"' for (name,) in names if name not in ("id", *left_out))

    with psycopg.connect(database, autocommit=True) as connection:
        job, plan = columns("jobs_job"), columns("scenarios_plan", "job_id")
        connection.execute(
            f"""WITH copies AS (
                INSERT INTO jobs_job ({job}) SELECT {job} FROM jobs_job, generate_series(2, {PLANS}) RETURNING id
            )
            INSERT INTO scenarios_plan (job_id, {plan}) SELECT copies.id, {plan} FROM copies, scenarios_plan"""
        )
        connection.execute("VACUUM ANALYZE")


def turn(api: Http, route: str) -> list[float]:
    """Every request's time in ms. Any error ends the run."""
    until_s = time.perf_counter() + TURN_S

    def client(_: int) -> list[float]:
        times_ms = []
        while (start_s := time.perf_counter()) < until_s:
            link = http.client.HTTPConnection(urlsplit(api.url).netloc, timeout=60)
            link.request("GET", route, headers={"Authorization": f"Bearer {api.token}"})
            response = link.getresponse()
            body = response.read()
            times_ms.append(1000 * (time.perf_counter() - start_s))
            link.close()
            assert response.status == 200, body
        assert json.loads(body)["count"] == PLANS
        return times_ms

    with ThreadPoolExecutor(CLIENTS) as clients:
        return [time_ms for times_ms in clients.map(client, range(CLIENTS)) for time_ms in times_ms]


def main() -> None:
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(programs.postgres()), stack.enter_context(programs.redis())
        home, database, port = (
            stack.enter_context(tempfile.TemporaryDirectory()),
            postgres.new_database(),
            programs.free_port(),
        )
        site = Installation(home, DATABASE_URL=database, REDIS_URL=redis.url, OPENBLAS_NUM_THREADS="1")
        api = site.client(f"http://127.0.0.1:{port}")
        for command in (
            [sys.executable, "-m", "benchmarks.bare_list", str(port)],
            ["ridgeline", "worker", "--processes", "1"],
        ):
            stack.enter_context(programs.running(command, env=site.env))
        programs.wait_for(lambda: api.send("GET", "plans/").ok, ignoring=[OSError])
        scenario = api.create("scenarios/", {"name": "Benchmark", "spec": TRAINING})
        api.finished_plan(scenario)
        copy_the_first_plan(database)
        grid = {"tokens": {"first": "1B", "last": "10T", "step": "1B"}}
        sweep = f"sweeps/{api.create('sweeps/', {'scenario': scenario['id'], 'vary': grid})['id']}/"

        times_ms: dict[str, list[float]] = {name: [] for name in ROUTES}
        elapsed_s = dict.fromkeys(ROUTES, 0.0)
        for name in list(ROUTES) * TURNS:
            start_s = time.perf_counter()
            times_ms[name] += turn(api, ROUTES[name])
            elapsed_s[name] += time.perf_counter() - start_s
        assert api.send("POST", f"{sweep}cancel/").ok, "The sweep ended too soon to be in the way."
        p95_ms = {name: statistics.quantiles(times, n=20)[-1] for name, times in times_ms.items()}
        for name, times in times_ms.items():
            rate = len(times) / elapsed_s[name]
            print(f"{name}: {rate:.0f} requests/s, p95 {p95_ms[name]:.0f} ms, no errors in {len(times):,}")
        (ours, bare), (our_p95, bare_p95) = map(statistics.fmean, times_ms.values()), p95_ms.values()
        print(f"Ridgeline takes {ours / bare:.2f} times the mean, and {our_p95 / bare_p95:.2f} times the p95")


if __name__ == "__main__":
    main()
