"""Usage from a real Prometheus, whose past is the six whole hours before the last one."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.capacity import POOL, booked
from tests.support.faults.deployment import Deployment
from tests.support.outbox import run_periodic
from tests.support.programs import running, wait_for
from tests.support.prometheus import PASSWORD, USER, Pod, prometheus

START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=7)
START_S = int(START.timestamp())
PODS = [
    Pod("pretraining", 8, range(1, 181), replicas=2),
    Pod("pretraining", 4, range(71, 101)),
    Pod("pretraining", 16, range(1, 361), phase="Pending"),
    Pod("pretraining", 2, range(241, 361)),
    Pod("kube-system", 1, range(1, 61)),
]
USED = [8 + 1, 8 + 4 / 2, 8, 0, 2, 2]
"""By hour. A pending pod holds nothing, a pod that is reported twice counts once, and the fourth hour is idle."""
ALL_MINUTES = range(1, 361)
HOURS = f"reports/utilization/?step=hour&from={START:%FT%T}&to={START + timedelta(hours=6):%FT%T}"


def settings_for(server):
    return {"url": server.url, "username": USER, "password": PASSWORD, "since": START.isoformat()}


def test_whole_hours_are_exact_and_an_outage_or_a_gap_is_unmeasured_until_it_is_caught_up(
    admin, team, pool, tmp_path, clock
):
    booked(admin, start=START.isoformat(), end=(START + timedelta(hours=6)).isoformat())

    def set_clock(after_hours):
        clock((START + timedelta(hours=7 + after_hours, minutes=10)).isoformat())

    def imported(after_hours):
        set_clock(after_hours)
        run_periodic("prometheus")
        [booking] = admin.read("reports/bookings/")
        return [row["used_gpu_hours"] for row in admin.read(HOURS)], booking["measured_gpu_hours"] / 32

    def error():
        return admin.read("pools/atlas/prometheus/")["error"]

    with prometheus(tmp_path) as server:
        set_clock(0)
        gap = range(130, 160)
        server.backfill(PODS, START_S, [minute for minute in ALL_MINUTES if minute not in gap])
        admin.send("PUT", "pools/atlas/prometheus/", settings_for(server))
        assert (imported(0), "could not be reached" in error()) == (([0] * 6, 0), True)
        server.start()
        for changes, cause in (({"password": "wrong"}, "Check the credentials"), ({"query": "sum(("}, "parse error")):
            admin.send("PUT", "pools/atlas/prometheus/", settings_for(server) | changes)
            assert (imported(0), cause in error()) == (([0] * 6, 0), True)
        admin.send("PUT", "pools/atlas/prometheus/", settings_for(server))
        assert (imported(0), error()) == (([*USED[:2], 0, *USED[3:]], 5), None)
        server.stop()
        server.backfill(PODS, START_S, gap)
        server.start()
        assert imported(1) == imported(2) == (USED, 6)


def test_a_query_of_ones_own_measures_an_idle_hour_only_with_a_heartbeat(admin, team, pool, tmp_path):
    booked(admin, start=START.isoformat(), end=(START + timedelta(hours=6)).isoformat())
    pods = 'max by (namespace, pod) (kube_pod_status_phase{phase="Running"} == 1)'
    query = f'label_replace({pods}, "team", "$1", "namespace", "(.*)") # a GPU each'
    with prometheus(tmp_path) as server:
        server.backfill(PODS, START_S, ALL_MINUTES)
        server.start()
        for heartbeat, hours in (("", 5), ("kube_pod_status_phase", 6)):
            own = {"query": query, "team_label": "team", "heartbeat": heartbeat}
            admin.send("PUT", "pools/atlas/prometheus/", settings_for(server) | own)
            run_periodic("prometheus")
            [booking] = admin.read("reports/bookings/")
            assert (booking["measured_gpu_hours"], booking["used_gpu_hours"]) == (32 * hours, 3 + 0.5 + 2)


@pytest.mark.parametrize("servers", [(), ("postgres", "redis")], ids=["embedded", "celery"])
@pytest.mark.long
def test_with_two_sweepers_and_two_workers_the_hours_come_by_themselves_and_once(tmp_path, request, servers):
    servers = {name: request.getfixturevalue(name) for name in servers}
    (folder := tmp_path / "prometheus").mkdir()
    with prometheus(folder) as server, Deployment(tmp_path, FAULTS_LEASE_S="2", **servers).running() as deployment:
        server.backfill(PODS, START_S, ALL_MINUTES)
        api = deployment.api
        api.create("pools/", POOL)
        with running(["ridgeline", "sweeper"], env=deployment.installation.env):
            assert api.send("PUT", "pools/atlas/prometheus/", settings_for(server)).ok
            wait_for(lambda: api.send("GET", "pools/atlas/prometheus/").json()["error"])
            server.start()
            deployment.sql("UPDATE capacity_prometheussource SET due_at = since")  # In place of a wait of five minutes.
            wait_for(lambda: not api.send("GET", "pools/atlas/prometheus/").json()["is_importing"])
        assert [row["used_gpu_hours"] for row in api.send("GET", HOURS).json()] == USED
        assert api.send("GET", "imports/").json()["count"] == 1
        deployment.stop_cleanly()
    assert deployment.sql("SELECT count(*) FROM jobs_job WHERE kind = 'prometheus'") == [(1,)]
    assert PASSWORD not in str(deployment.log())
