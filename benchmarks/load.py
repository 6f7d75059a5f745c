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

PLANS, ROWS, CLIENTS, TURNS, TURN_S = 100_000, 100, 50, 4, 15
WINDOW = "from=2030-01-01T00:00:00Z"
ROUTES = {
    "plans/": ("/api/v1/plans/", f"/bare/plans/?limit={ROWS}"),
    "reports/plans/": (f"/api/v1/reports/plans/?{WINDOW}", f"/bare/report/?{WINDOW}"),
}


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
        connection.execute("UPDATE scenarios_plan SET created_at = '2030-01-02' WHERE id > %s", [PLANS - ROWS])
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
        answer = json.loads(body)
        if isinstance(answer, dict):
            assert answer["count"] == PLANS
            answer = answer["results"]
        assert len(answer) == ROWS
        return times_ms

    with ThreadPoolExecutor(CLIENTS) as clients:
        return [time_ms for times_ms in clients.map(client, range(CLIENTS)) for time_ms in times_ms]


def compare(api: Http, name: str, routes: tuple[str, str]) -> float:
    """Gives the worse of the two ratios."""
    times_ms: dict[str, list[float]] = {route: [] for route in routes}
    elapsed_s = dict.fromkeys(routes, 0.0)
    for route in routes * TURNS:
        start_s = time.perf_counter()
        times_ms[route] += turn(api, route)
        elapsed_s[route] += time.perf_counter() - start_s
    means_ms = [statistics.fmean(times) for times in times_ms.values()]
    p95s_ms = [statistics.quantiles(times, n=20)[-1] for times in times_ms.values()]
    for label, route, p95_ms in zip((name, "  bare DRF"), routes, p95s_ms, strict=True):
        count = len(times_ms[route])
        print(f"{label:<16}{count / elapsed_s[route]:.0f} requests/s, p95 {p95_ms:,.0f} ms, no errors in {count:,}")
    mean, p95 = (ours / bare for ours, bare in (means_ms, p95s_ms))
    print(f"  Ridgeline takes {mean:.2f} times the mean, and {p95:.2f} times the p95", flush=True)
    return max(mean, p95)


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

        ratios = [compare(api, name, routes) for name, routes in ROUTES.items()]
        assert api.send("POST", f"{sweep}cancel/").ok, "The sweep ended too soon to be in the way."
    if max(ratios) > 2:
        sys.exit("Ridgeline took over twice the time of bare DRF.")


if __name__ == "__main__":
    main()
