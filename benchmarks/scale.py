"""Every page, report and export on PostgreSQL, with a large company's year and with a tenth of it.

It needs the development packages, PostgreSQL's `initdb` and Linux. It fails if a target is missed.
"""

import argparse
import gc
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.timing import peak_mb
from tests.support import programs

FULL = {
    "scenarios": 10_000,
    "requests": 5000,
    "pools": 50,
    "teams": 200,
    "usage_rows": 1_000_000,
    "sweep_points": 10_000,
}
DIVISORS = {"tenth": 10, "whole": 1}
PAGE_CPU_S, CHARGEBACK_S, PEAK_MB, GROWTH = 1.0, 0.5, 300, 10


@dataclass(frozen=True)
class Cost:
    status: int
    queries: int
    cpu_s: float
    """Of the web process and of its PostgreSQL backend."""
    wall_s: float
    peak_mb: float
    """Of the whole web process."""


def in_a_process(work: Callable[..., Any], *arguments: object) -> Any:
    """Runs it in a fork, so that its settings and its peak of memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def start_django(database: str) -> None:
    os.environ.update(DATABASE_URL=database, DJANGO_SETTINGS_MODULE="planner.settings", REDIS_URL="")
    import django

    from planner.cli.startup import GC_THRESHOLD

    gc.set_threshold(GC_THRESHOLD)  # As `ridgeline serve` does.
    django.setup()


def load(database: str, divisor: int) -> None:
    """Migrates the database, and fills it if it is empty."""
    start_django(database)
    from django.conf import settings
    from django.db import connection

    from planner.accounts.models import Team
    from planner.ops.database import migrate_and_seed
    from tests.support.fleet import Size, fill

    migrate_and_seed()
    if not Team.objects.exists():
        settings.ALLOWED_HOSTS.append("testserver")
        start_s = time.perf_counter()
        fill(Size(**{name: count // divisor for name, count in FULL.items()}))
        print(f"Loaded 1/{divisor} in {time.perf_counter() - start_s:.0f} s, with a peak of {peak_mb():.0f} MB")
    connection.cursor().execute("VACUUM ANALYZE")  # As autovacuum would, within a minute.


def measure(address: str, repeats: int) -> Cost:
    """The medians, after one request that fills the caches."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from tests.support.fleet import admins_client

    client = admins_client()
    client.raise_request_exception = False
    backend = psutil.Process(connection.connection.info.backend_pid)

    def clocks_s() -> tuple[float, float]:
        return time.process_time() + sum(backend.cpu_times()[:2]), time.perf_counter()

    def fetch() -> int:
        response = client.get(address)
        response.getvalue()
        return response.status_code

    fetch()
    times_s = []
    for _ in range(repeats):
        gc.collect()
        with CaptureQueriesContext(connection) as queries:
            before_s, status = clocks_s(), fetch()
            times_s.append([after - before for before, after in zip(before_s, clocks_s(), strict=True)])
    cpu_s, wall_s = map(statistics.median, zip(*times_s, strict=True))
    return Cost(status, len(queries), cpu_s, wall_s, peak_mb())


def measure_all(database: str, pattern: str, repeats: int) -> dict[str, Cost]:
    start_django(database)
    from django.db import connection

    from tests.support.fleet import NOT_READABLE, addresses, admins_client

    chosen = {name: address for name, address in addresses().items() if re.search(pattern, name)}
    admins_client().get("/account/")
    connection.close()
    costs = {name: in_a_process(measure, address, repeats) for name, address in chosen.items()}
    return {name: cost for name, cost in costs.items() if cost.status not in NOT_READABLE}


def misses(name: str, tenth: Cost, whole: Cost) -> list[str]:
    is_page = not name.startswith(("/api/", "/metrics"))
    missed = {
        f"status {whole.status}": whole.status >= HTTPStatus.BAD_REQUEST,
        "queries": whole.queries > tenth.queries,
        "CPU": is_page and whole.cpu_s > PAGE_CPU_S,
        "time": "reports/chargeback" in name and "xlsx" not in name and whole.wall_s > CHARGEBACK_S,
        "memory": whole.peak_mb > PEAK_MB,
        "growth": whole.cpu_s > GROWTH * tenth.cpu_s,
    }
    return [target for target, is_missed in missed.items() if is_missed]


def report(tenths: dict[str, Cost], wholes: dict[str, Cost]) -> int:
    """Prints a row for each address, the slowest first, and returns how many miss a target."""
    print(f"{'A tenth, then the whole':<66}{'Queries':>10}{'CPU ms':>14}{'Ratio':>7}{'Wall ms':>14}{'Peak MB':>10}")
    failures = 0
    for name, whole in sorted(wholes.items(), key=lambda each: -each[1].cpu_s):
        tenth = tenths[name]
        missed = misses(name, tenth, whole)
        failures += bool(missed)
        print(
            f"{name:<66}{tenth.queries:5}{whole.queries:5}{1000 * tenth.cpu_s:7.0f}{1000 * whole.cpu_s:7.0f}"
            f"{whole.cpu_s / tenth.cpu_s:7.1f}{1000 * tenth.wall_s:7.0f}{1000 * whole.wall_s:7.0f}"
            f"{tenth.peak_mb:5.0f}{whole.peak_mb:5.0f}{'  MISSED: ' if missed else ''}{', '.join(missed)}"
        )
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="A regular expression that picks the routes.")
    parser.add_argument("--keep", type=Path, help="A folder for PostgreSQL's data, which is loaded only once.")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    if given.keep:
        given.keep.mkdir(exist_ok=True)
    with programs.postgres(given.keep and given.keep.resolve()) as postgres, tempfile.TemporaryDirectory() as home:
        os.environ["RIDGELINE_HOME"] = home
        costs = []
        for name, divisor in DIVISORS.items():
            with psycopg.connect(f"{postgres.url}/postgres", autocommit=True) as connection:
                if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
                    connection.execute(f"CREATE DATABASE {name}")
            in_a_process(load, f"{postgres.url}/{name}", divisor)
            costs.append(in_a_process(measure_all, f"{postgres.url}/{name}", given.pattern, given.repeats))
    if failures := report(*costs):
        sys.exit(f"Routes that miss a target: {failures}.")


if __name__ == "__main__":
    main()
