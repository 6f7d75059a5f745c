"""A fault run: each fault in turn, in a seeded order, while plans and a sweep are being submitted.

The seed fixes the order, the specs, and how far each round's submissions get before its fault. It cannot fix how the
processes interleave. The queue empties between faults, so that none can repair the damage of another.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.support.faults.holds import ask_for_hold
from tests.support.faults.workload import Workload
from tests.support.programs import wait_for

MAX_PLANS_DURING_A_FAULT = 20
"""The rest come before it, so that a round's time is that of the recovery rather than of the submitting."""


@dataclass
class Round:
    fault: str
    recovery_s: float = 0.0
    """From the fault's end until all the work accepted so far is done."""
    submissions_s: list[float] = field(default_factory=list)
    """Of those that were timed while the fault lasted."""


class Run:
    def __init__(self, deployment, *, seed, plans_per_fault, points_per_sweep):
        self.deployment, self.plans_per_fault, self.points_per_sweep = deployment, plans_per_fault, points_per_sweep
        self.random, self.workload, self.rounds = random.Random(seed), Workload(deployment), []

    def survive(self, faults):
        """Raises AssertionError or TimeoutError if anything is lost, wrong or written twice."""
        for fault in self.random.sample(faults, len(faults)):
            self._round(fault)
        self.workload.audit_results()
        self.workload.audit_notifications()
        self.deployment.stop_cleanly()
        self.workload.audit_writes()
        assert self.deployment.log(), "The faults left no trace in the log."
        return self

    def _round(self, fault):
        self.rounds.append(Round(fault.__name__.replace("_", " ")))
        specs = [self._dims() for _ in range(self.plans_per_fault)]
        during = self.random.randint(1, min(len(specs), MAX_PLANS_DURING_A_FAULT))
        self._submit(specs[during:])
        self.workload.submit_sweep(self.points_per_sweep)
        with ThreadPoolExecutor(1) as client:
            traffic = client.submit(self._submit, specs[:during])
            fault(self)
            ended_s = time.monotonic()
            traffic.result()
        self.workload.wait_until_settled()
        self.rounds[-1].recovery_s = time.monotonic() - ended_s
        print(f"{len(self.workload.dims_by_plan)} plans done, through: {self.rounds[-1].fault}", flush=True)

    def _submit(self, specs):
        for dims in specs:
            self.workload.submit_plan(dims)

    def _dims(self):
        return [self.random.randint(2, 1000) for _ in range(4)]

    def submit_plan(self):
        self.workload.submit_plan(self._dims())

    def time_submissions(self, count):
        for _ in range(count):
            started_s = time.monotonic()
            self.submit_plan()
            self.rounds[-1].submissions_s.append(time.monotonic() - started_s)

    def hold(self, kind):
        """Returns once a worker is in the middle of a job of this kind."""
        taken = ask_for_hold(self.deployment.home, kind)
        if kind == "plan":
            self.submit_plan()
        else:
            self.workload.submit_sweep(self.points_per_sweep)
        return wait_for(taken)
