"""What a fault run submits, and the audit of what became of it. The right answers are worked out here."""

import time
import uuid
from collections import Counter

import requests

from tests.support.faults.names import POISON
from tests.support.programs import wait_for
from tests.support.specs import CHAIN

MATMUL = {"kind": "matmul", "hardware": "h100-sxm", "m": 1, "n": 512, "k": 256}
ATTEMPTS = 3
LOST_AFTER_S = 180
_CUT_OFF = [requests.ConnectionError, requests.exceptions.ChunkedEncodingError]


def fewest_multiplications(a, b, c, d):
    """Three matrices can be multiplied in two orders."""
    return min(a * b * c + a * c * d, b * c * d + a * b * d)


class Workload:
    def __init__(self, deployment):
        self.deployment, self.api = deployment, deployment.api
        self.dims_by_plan, self.points_by_sweep, self.posts, self.accepted = {}, {}, [], []
        self.api.create("webhooks/", {"url": deployment.receiver.url, "events": ["plan.done"]})
        self.base = self._submit("scenarios/", {"name": "Swept", "spec": MATMUL})
        self.poison = self._submit("scenarios/", {"name": POISON, "spec": CHAIN})

    def _submit(self, route, body):
        """As a careful client does: the same key again, for as long as the site or its database is away."""
        key = uuid.uuid4().hex

        def accepted():
            self.posts.append(key)
            response = self.api.send("POST", route, body, **{"Idempotency-Key": key})
            assert response.status_code in (201, 503), f"{response.status_code}: {response.text}"
            return response.ok and response.json()

        made = wait_for(accepted, ignoring=_CUT_OFF)
        self.accepted.append(key)
        return made

    @property
    def retried(self):
        return sum(count > 1 for count in Counter(self.posts).values())

    def submit_plan(self, dims):
        scenario = self._submit("scenarios/", {"name": f"Chain {dims}", "spec": {"kind": "chain", "dims": dims}})
        self.dims_by_plan[scenario["plan"]["id"]] = dims

    def submit_sweep(self, points):
        vary = {"m": {"first": 1, "last": points, "step": 1}}
        self.points_by_sweep[self._submit("sweeps/", {"scenario": self.base["id"], "vary": vary})["id"]] = points

    def wait_until_settled(self):
        """The poison job takes its own time, beside all the rest."""
        poison = f"SELECT job_id FROM scenarios_plan WHERE id = {self.poison['plan']['id']}"
        query = f"SELECT id, kind, status, attempt FROM jobs_job WHERE finished_at IS NULL AND id <> ({poison})"
        query += " AND NOT is_periodic"
        deadline_s = time.monotonic() + LOST_AFTER_S
        while unfinished := self.deployment.sql(query):
            assert time.monotonic() < deadline_s, f"These jobs never finished: {unfinished}"
            time.sleep(0.25)

    def audit_results(self):
        for plan_id, dims in self.dims_by_plan.items():
            plan = self._read(f"plans/{plan_id}/")
            assert plan["status"] == "done", plan
            assert plan["result"]["best_multiplications"] == fewest_multiplications(*dims), plan
        for sweep_id, points in self.points_by_sweep.items():
            sweep = self._read(f"sweeps/{sweep_id}/")
            assert (sweep["status"], sweep["points_done"], sweep["points_failed"]) == ("done", points, 0), sweep
            found = [(row["point"], row["flops"]) for row in self._read(f"sweeps/{sweep_id}/points/")]
            assert found == [(m, 2 * m * MATMUL["n"] * MATMUL["k"]) for m in range(1, points + 1)], found
        poison = self.api.finished_plan(self.poison)
        assert poison["status"] == "failed", poison
        assert f"each of {ATTEMPTS} attempts" in poison["error"], poison

    def audit_notifications(self):
        """Each plan's event arrives, perhaps again, and always under one id. Periodic work has outlived the faults."""
        sql, posts = self.deployment.sql, self.deployment.receiver.posts
        undelivered = "SELECT id FROM notifications_delivery WHERE status <> 'delivered'"
        wait_for(lambda: not sql(undelivered), timeout_s=LOST_AFTER_S)
        told = {(post.json["data"]["plan"], post.headers["webhook-id"]) for post in posts}
        assert sorted(plan_id for plan_id, _ in told) == sorted([self.base["plan"]["id"], *self.dims_by_plan])
        self.repeated_messages = len(posts) - len(told)
        runs = "SELECT attempt FROM jobs_job WHERE kind = 'prometheus'"
        before = sql(runs)
        wait_for(lambda: sql(runs) > before, timeout_s=LOST_AFTER_S)
        assert len(before) == 1

    def audit_writes(self):
        """Call it once the workers have ended, when no late write can follow."""
        sql = self.deployment.sql
        once = Counter(("plan", plan_id, 0) for plan_id in [self.base["plan"]["id"], *self.dims_by_plan])
        for sweep_id, points in self.points_by_sweep.items():
            once.update(("point", sweep_id, number) for number in range(1, points + 1))
        writes = self.deployment.writes()
        assert writes == once, f"Never written: {once - writes}. Written again: {writes - once}."
        [(made,)] = sql("SELECT (SELECT count(*) FROM scenarios_plan) + (SELECT count(*) FROM sweeps_sweep)")
        assert made == len(self.accepted), f"{len(self.accepted)} submissions made {made} plans and sweeps."
        assert sql("SELECT attempt FROM jobs_job WHERE status = 'failed'") == [(ATTEMPTS,)]

    def _read(self, route):
        response = self.api.send("GET", route)
        assert response.ok, response.text
        return response.json()
