"""The full fault run, at the real lease: no accepted job may be lost, wrong or written twice.

It needs the development packages, `redis-server` and PostgreSQL's `initdb`, and starts both servers on loopback.
The Celery run and the embedded one go side by side, since each mostly waits for leases to run out.
"""

import argparse
import math
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.support import programs
from tests.support.faults import kinds
from tests.support.faults.deployment import Deployment
from tests.support.faults.run import Run

PLANS = 500
POINTS_PER_SWEEP = 50
SUBMIT_WITHIN_S = 2
RESUME_WITHIN_S = 30


def survive(faults: list[Any], seed: int, **servers: Any) -> Run:
    sizes = {"plans_per_fault": math.ceil(PLANS / len(faults)), "points_per_sweep": POINTS_PER_SWEEP}
    with tempfile.TemporaryDirectory() as home, Deployment(Path(home), **servers).running() as deployment:
        try:
            return Run(deployment, seed=seed, **sizes).survive(faults)
        except (AssertionError, TimeoutError):
            print((deployment.home / "log").read_text()[-10_000:], file=sys.stderr)
            raise


def report(title: str, run: Run) -> None:
    print(f"\n{title:<38}{'all done after':>15}{'slowest submission':>20}")
    for turn in run.rounds:
        slowest = f"{max(turn.submissions_s):.2f} s" if turn.submissions_s else ""
        print(f"  {turn.fault:<36}{turn.recovery_s:>13.1f} s{slowest:>20}".rstrip())
    work = run.workload
    print(
        f"  {len(work.dims_by_plan)} plans and {sum(work.points_by_sweep.values()):,} points of "
        f"{len(work.points_by_sweep)} sweeps are right, and each was written once.\n"
        f"  {work.retried} submissions were retried, and none made a second object.\n"
        f"  Each plan's webhook arrived under one id, and {work.repeated_messages} came again.\n"
        "  The job that kills its worker failed after its attempts. SIGTERM left no process."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed, started_s = parser.parse_args().seed, time.monotonic()
    with programs.postgres() as postgres, programs.redis() as redis, ThreadPoolExecutor(1) as beside:
        pending = beside.submit(survive, kinds.EMBEDDED, seed)
        on_celery, embedded = survive(kinds.ON_CELERY, seed, postgres=postgres, redis=redis), pending.result()
    report("Celery, Redis and PostgreSQL", on_celery)
    report("Embedded workers and SQLite", embedded)
    print(f"\nSeed {seed}, {time.monotonic() - started_s:.0f} s in all.")
    if max(took_s for turn in on_celery.rounds for took_s in turn.submissions_s) > SUBMIT_WITHIN_S:
        sys.exit(f"A submission without Redis took over {SUBMIT_WITHIN_S} s.")
    if max(turn.recovery_s for turn in embedded.rounds) > RESUME_WITHIN_S:
        sys.exit(f"The embedded server took over {RESUME_WITHIN_S} s to catch up after a restart.")


if __name__ == "__main__":
    main()
