"""Reports, approvals and imports on a real server and PostgreSQL, at a tenth of a large fleet's data and at all of it.

It needs the development packages and PostgreSQL's `initdb`. It reads the clock, since the database works too.
"""

import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import psycopg
import requests

from tests.support import programs
from tests.support.site import Http, Installation

POOLS, TEAMS, TEAMS_IN_A_POOL = 20, 50, 25
BOOKINGS, USAGE_ROWS = 10_000, 1_000_000
YEAR_START = date(2030, 1, 1)
YEAR = "from=2030-01-01&to=2031-01-01"
REPEATS = 9


@contextmanager
def fleet(postgres: programs.PostgresServer) -> Iterator[tuple[Http, psutil.Process, str]]:
    database = postgres.new_database()
    with tempfile.TemporaryDirectory() as home:
        site = Installation(home, DATABASE_URL=database)
        with site.serving("--workers", "1") as server:
            api = site.client(server.url)
            for team in range(TEAMS):
                api.create("teams/", {"slug": f"t{team}", "name": f"Team {team}"})
            for pool in range(POOLS):
                api.create("pools/", {"slug": f"p{pool}", "name": f"P{pool}", "accelerator": "h100-sxm", "gpus": 8192})
            yield api, psutil.Process(server.process.pid), database


def upload(api: Http, route: str, text: str) -> None:
    headers = {"Authorization": f"Bearer {api.token}"}
    response = requests.post(f"{api.url}/api/v1/{route}", text.encode(), headers=headers, timeout=1800)
    assert response.ok, response.text


def bookings_sheet(rows: int, random: np.random.Generator) -> str:
    lines = ["team,pool,gpus,start,end"]
    for row in range(rows):
        start = YEAR_START + timedelta(days=int(random.integers(365)))
        end = start + timedelta(days=int(random.integers(1, 30)))
        team = (row % POOLS + random.integers(TEAMS_IN_A_POOL)) % TEAMS
        lines.append(f"t{team},p{row % POOLS},{8 * random.integers(1, 17)},{start},{end}")
    return "\n".join(lines)


def sacct_export(rows: int, pool: int, random: np.random.Generator, first_id: int = 0) -> str:
    start = np.datetime64(YEAR_START, "s") + np.sort(random.integers(365 * 86_400, size=rows))
    minutes = random.integers(1, 24 * 60, size=rows)
    columns = {
        "JobIDRaw": first_id + np.arange(rows),
        "Account": [f"t{team}" for team in (pool + random.integers(TEAMS_IN_A_POOL, size=rows)) % TEAMS],
        "Submit": start.astype(str),
        "Start": start.astype(str),
        "End": (start + 60 * minutes).astype(str),
        "Elapsed": [f"{each // 60:02}:{each % 60:02}:00" for each in minutes],
        "AllocTRES": [f"cpu={12 * gpus},gres/gpu={gpus},mem=180G,node=1" for gpus in random.integers(1, 9, size=rows)],
    }
    return pd.DataFrame(columns).to_csv(sep="|", index=False)


def median_ms(call: Callable[[int], requests.Response]) -> float:
    times_ms = []
    for repeat in range(REPEATS):
        start_s = time.perf_counter()
        response = call(repeat)
        times_ms.append(1000 * (time.perf_counter() - start_s))
        assert response.ok, response.text
    return statistics.median(times_ms)


def timings_ms(api: Http, database: str, share: float) -> dict[str, float]:
    random = np.random.default_rng(0)
    upload(api, "bookings/import/", bookings_sheet(int(share * BOOKINGS), random))
    for pool in range(POOLS):
        upload(api, f"pools/p{pool}/usage/", sacct_export(int(share * USAGE_ROWS / POOLS), pool, random))
    with psycopg.connect(database, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")  # As autovacuum would, within a minute.
    ask = {"team": "t0", "pool": "p0", "gpus": 64, "start": "2030-02-01", "end": "2030-12-01", "submit": True}
    waiting = [api.create("requests/", ask)["id"] for _ in range(REPEATS)]
    return {
        "A year's daily utilization, one pool": median_ms(
            lambda _: api.send("GET", f"reports/utilization/?{YEAR}&pool=p0")
        ),
        "The same, a row for each of 20 pools": median_ms(lambda _: api.send("GET", f"reports/utilization/?{YEAR}")),
        "An approval": median_ms(lambda repeat: api.send("POST", f"requests/{waiting[repeat]}/approve/")),
    }


def peak_mb(server: psutil.Process) -> float:
    statuses = [Path(f"/proc/{child.pid}/status").read_text() for child in server.children(recursive=True)]
    return max(int(kib) for status in statuses for kib in re.findall(r"VmHWM:\s*(\d+)", status)) * 1024 / 1e6


def main() -> None:
    with programs.postgres() as postgres:
        with fleet(postgres) as (api, _, database):
            small_ms = timings_ms(api, database, 0.1)
        with fleet(postgres) as (api, server, database):
            for name, full_ms in timings_ms(api, database, 1).items():
                print(f"{name}: {full_ms:.0f} ms, {full_ms / small_ms[name]:.1f} times that for a tenth of the data")
            export, start_s = sacct_export(USAGE_ROWS, 0, np.random.default_rng(1), USAGE_ROWS), time.perf_counter()
            upload(api, "pools/p0/usage/", export)
            taken_s = time.perf_counter() - start_s
            print(f"One export of {USAGE_ROWS:,} jobs: {taken_s:.0f} s, and a peak of {peak_mb(server):.0f} MB")


if __name__ == "__main__":
    main()
