"""Real transactions on real connections. The suite runs these on SQLite and again on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from planner.capacity import calendar
from tests.support.capacity import ASK, POOL, SACCT, act, booked, column, submitted
from tests.support.capacity_pages import signed_in
from tests.support.client import Api
from tests.support.projects import filed, planned, service


@pytest.fixture(autouse=True)
def _fleet(transactional_db, team, admin, monkeypatch):
    admin.create("pools/", POOL)
    free = calendar.free

    def slowly(*arguments, **options):
        """Without the lock, everyone would read the calendar before anyone wrote to it."""
        level = free(*arguments, **options)
        time.sleep(0.1)
        return level

    monkeypatch.setattr(calendar, "free", slowly)


def race(admin, calls, **headers):
    """Each call is a route and a body. Gives their statuses."""
    start, clients = Barrier(len(calls)), [Api(admin.user) for _ in calls]

    def post(client, call):
        start.wait()
        try:
            return client.post(*call, **headers).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(post, clients, calls))


def step(request, action):
    return f"requests/{request['id']}/{action}/", None


def peak_gpus(admin):
    return max(column(admin.read("reports/utilization/?from=2030-03-01&to=2030-03-11"), "peak_booked_gpus"))


def test_of_eight_approvals_only_those_that_fit_succeed(admin):
    statuses = race(admin, [step(submitted(admin, gpus=24), "approve") for _ in range(8)])
    assert sorted(statuses) == [200] * 2 + [409] * 6
    assert peak_gpus(admin) == 48


def test_one_request_is_decided_once(admin):
    made = submitted(admin)
    statuses = race(admin, [step(made, action) for action in ("approve", "approve", "reject", "withdraw")])
    assert sorted(statuses) == [200, 409, 409, 409]
    assert len(admin.read(f"requests/{made['id']}/")["events"]) == 3


def test_an_amendment_an_approval_and_an_import_cannot_share_the_last_gpus(admin):
    amendment = act(admin, booked(admin), "amend", {"gpus": 64, "submit": True})
    sheet = "team,pool,gpus,start,end\npretraining,atlas,32,2030-03-02,2030-03-03\n"
    statuses = race(admin, [step(amendment, "approve"), step(submitted(admin), "approve"), ("bookings/import/", sheet)])
    assert sorted(statuses) == [200, 409, 409]
    assert peak_gpus(admin) == 64


def test_cancelling_a_booking_while_its_amendment_is_approved_does_one_or_the_other(admin):
    made = booked(admin)
    amendment = act(admin, made, "amend", {"gpus": 64, "submit": True})
    statuses = race(admin, [step(amendment, "approve"), step(made, "cancel")])
    assert (statuses, peak_gpus(admin)) in (([200, 409], 64), ([409, 200], 0))


def test_one_export_sent_three_times_at_once_counts_once(admin):
    assert race(admin, [("pools/atlas/usage/", SACCT)] * 3) == [200] * 3
    assert sum(column(admin.read("reports/utilization/?from=2026-11-01&to=2026-11-11"), "used_gpu_hours")) == 4031


def test_twins_with_one_idempotency_key_file_one_request(admin):
    assert race(admin, [("requests/", ASK)] * 4, **{"Idempotency-Key": "twins"}) == [201] * 4
    assert admin.read("requests/")["count"] == 1


def test_two_projects_on_two_pools_are_approved_one_whole_and_one_not_at_all(admin):
    admin.create("pools/", POOL | {"slug": "hopper", "accelerator": "h200-sxm"})
    pages = []
    for hardware in (("h100-sxm", "h200-sxm"), ("h200-sxm", "h100-sxm")):
        first, _ = filed(
            admin, planned(admin, [service(each, 5, gpus=64, hardware=each) for each in hardware])
        ).values()
        site, url = signed_in(admin), f"/projects/{first['project']}/"
        pages.append((site, url, {"action": "approve", "version": site.get(url).context["version"]}))
    start = Barrier(len(pages))

    def approve(page):
        start.wait()
        try:
            return page[0].post(*page[1:]).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(pages)) as threads:
        assert sorted(threads.map(approve, pages)) == [302, 409]
    assert len(set(column(admin.read("requests/?status=approved")["results"], "project"))) == 1
    assert len(admin.read("reports/bookings/")) == 2


def test_a_proposal_is_approved_once_and_never_beside_a_grant_that_took_its_room(admin):
    first, second = submitted(admin, gpus=64), submitted(admin, gpus=64)
    route = "pools/atlas/allocation/"
    etag = admin.get(route)["ETag"]
    assert sorted(race(admin, [(route, None)] * 3, **{"If-Match": etag})) == [200, 412, 412]
    act(admin, first, "cancel"), act(admin, second, "cancel")
    submitted(admin, gpus=64)
    rival = submitted(admin, gpus=64)
    etags = ", ".join(admin.get(each)["ETag"] for each in (route, f"requests/{rival['id']}/"))
    assert sorted(race(admin, [(route, None), step(rival, "approve")], **{"If-Match": etags})) == [200, 412]
    assert peak_gpus(admin) == 64
