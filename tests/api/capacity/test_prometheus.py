"""Answers that a healthy Prometheus never gives, from a stand-in on loopback. The real one is in tests/live."""

import base64
import json

import pytest

from planner.capacity.models import Import, PrometheusSource
from tests.support.capacity import POOL, booked, upload
from tests.support.capacity_pages import signed_in
from tests.support.client import refusal
from tests.support.outbox import run_periodic
from tests.support.prometheus import matrix

ROUTE, TOKEN = "pools/atlas/prometheus/", "s3cret-t0ken"


@pytest.fixture
def source(admin, receiver, clock):
    """It is ten past midnight on 3 March, so 48 hours are due."""
    booked(admin)
    clock("2030-03-03T00:10:00")
    receiver.answer = matrix
    answer = admin.send("PUT", ROUTE, {"url": receiver.url, "token": TOKEN, "since": "2030-03-01"})
    assert answer.status_code == 200, answer.content
    return answer.json()


def ledger(api):
    """The booking's measured hours, and the GPU-hours used in them."""
    run_periodic("prometheus")
    [row] = api.read("reports/bookings/")
    return row["measured_gpu_hours"] / 32, row["used_gpu_hours"]


def test_each_hour_is_imported_once_soon_after_it_ends(admin, receiver, source, clock):
    assert ledger(admin) == (48, 48 * 8)
    assert {post.headers["Authorization"] for post in receiver.posts} == {f"Bearer {TOKEN}"}
    assert all(b"partial_response=false" in post.body for post in receiver.posts)
    receiver.posts.clear()
    clock("2030-03-03T01:04:00")
    assert (ledger(admin), receiver.posts) == ((48, 48 * 8), [])
    clock("2030-03-03T01:05:00")
    assert (ledger(admin), len(receiver.posts)) == ((49, 49 * 8), 2)
    [record] = admin.read("imports/")["results"]
    assert (record["end"], record["summary"]["gpu_hours_by_team"]) == ("2030-03-03T01:00:00Z", {"pretraining": 392})
    assert admin.read(ROUTE).items() >= {"error": None, "unmeasured_hours": 0, "is_importing": False}.items()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda post: matrix(post, warnings=["store eu-1 is unreachable"]), "partial answer. store eu-1"),
        (lambda post: matrix(post, isPartial=True), "partial answer"),
        (lambda post: matrix(post, lambda hour_s: "NaN"), "gave nan GPUs"),
        (lambda post: matrix(post, lambda hour_s: -1), "gave -1 GPUs"),
        (lambda post: matrix(post, labels=[{}]), "has the label namespace"),
        (lambda post: (200, {}, b"<html>Sign in</html>"), "not Prometheus's"),
        (lambda post: (200, {}, matrix(post)[2][:-9]), "not Prometheus's"),
        (lambda post: (503, {}, b"upstream"), "answered 503"),
        (lambda post: (302, {"Location": "/login"}, b""), "answered 302"),
        (lambda post: (401, {}, b""), "Check the credentials"),
        (lambda post: (400, {}, json.dumps({"error": f"no such key {TOKEN}"}).encode()), "no such key SECRET"),
    ],
)
def test_a_bad_answer_leaves_hours_unmeasured_and_they_are_caught_up(
    admin, receiver, source, clock, caplog, answer, cause
):
    receiver.answer = answer
    assert ledger(admin) == (0, 0)
    status = admin.read(ROUTE)
    assert (cause in status["error"], status["unmeasured_hours"]) == (True, 48), status
    site = signed_in(admin)
    shown = [
        caplog.text,
        json.dumps([status, admin.read("pools/")]),
        *(site.get(f"/{each}").text for each in (ROUTE, "pools/atlas/")),
    ]
    assert ("was not imported" in caplog.text, TOKEN in "".join(shown)) == (True, False)
    receiver.answer = matrix
    clock("2030-03-03T01:10:00")
    assert (ledger(admin), admin.read(ROUTE)["error"]) == ((49, 49 * 8), None)


def test_a_day_that_always_fails_holds_up_no_later_one(admin, receiver, source):
    first_day = f"start={1898553600 + 3600}".encode()
    receiver.answer = lambda post: (
        (422, {}, b'{"error": "too many samples"}') if first_day in post.body else matrix(post)
    )
    assert ledger(admin) == (24, 24 * 8)
    assert "too many samples" in admin.read(ROUTE)["error"]


def test_an_outage_longer_than_the_usual_retention_is_caught_up_whole(admin, receiver, source, clock):
    ledger(admin)
    clock("2030-03-25T00:10:00")
    ledger(admin)
    assert admin.read(ROUTE).items() >= {"unmeasured_hours": 0, "measured_until": "2030-03-25T00:00:00Z"}.items()


def test_an_hour_never_takes_usage_from_both_a_file_and_prometheus(admin, source):
    jobs = "team,start,end,gpus\npretraining,2030-03-01 02:00,2030-03-01 04:30,2\n"
    upload(admin, jobs)
    assert ledger(admin) == (47.5, 45 * 8 + 5)
    later = jobs.replace("03-01", "03-02")
    assert "count twice" in refusal(admin.post("pools/atlas/usage/", later))[""]
    admin.delete("pools/atlas/usage/?from=2030-03-02&to=2030-03-03")
    admin.send("PUT", ROUTE, source)
    assert ledger(admin) == (23.5, 21 * 8 + 5)
    upload(admin, later)
    assert ledger(admin) == (26, 21 * 8 + 10)


def test_undoing_an_import_has_its_hours_asked_for_again(admin, receiver, source):
    ledger(admin)
    assert admin.post(f"imports/{Import.objects.get().pk}/undo/").status_code == 200
    assert ledger(admin) == (0, 0)
    receiver.answer = lambda post: matrix(post, lambda hour_s: 50, [{"namespace": "pretraining"}, {"namespace": "x"}])
    admin.send("PUT", ROUTE, source)
    assert ledger(admin) == (48, 48 * 32)
    summary = admin.read("imports/")["results"][0]["summary"]
    assert summary["gpu_hours_by_team"] == {"pretraining": 2400, "(unassigned)": 2400}
    assert "100 against 64" in summary["warnings"][0]


def test_credentials_are_kept_for_their_own_host_alone(admin, receiver, source):
    def stored(**changes):
        answer = admin.send("PUT", ROUTE, source | changes)
        assert "hunter2" not in answer.text
        return PrometheusSource.objects.get().authorization

    assert stored(url=f"{receiver.url}/prometheus/") == f"Bearer {TOKEN}"
    assert stored(token="") == ""
    basic = f"Basic {base64.b64encode(b'me:hunter2@').decode()}"
    assert stored(url=receiver.url.replace("//", "//me:hunter2%40@")) == stored() == basic
    assert stored(url="http://127.0.0.2:1") == ""


def test_two_pools_cannot_count_the_same_gpus_and_deleting_it_keeps_the_usage(admin, source):
    admin.create("pools/", POOL | {"slug": "twin"})
    assert "atlas" in refusal(admin.send("PUT", "pools/twin/prometheus/", source))["query"]
    ledger(admin)
    assert admin.delete(ROUTE).status_code == 204
    refusal(admin.get(ROUTE), 404)
    assert ledger(admin) == (48, 48 * 8)


@pytest.mark.parametrize(
    ("field", "changes"),
    [
        ("url", {"url": "prometheus:9090"}),
        ("url", {"url": "http://127.0.0.1/graph?g0.expr=up"}),
        ("team_label", {"team_label": "team) or (1", "query": "x"}),
        ("team_label", {"team_label": "team"}),
        ("token", {"token": "hunter2\nHost: x"}),
        ("token", {"token": "hunter2", "username": "me", "password": "hunter2"}),
        ("username", {"password": "hunter2"}),
        ("since", {"since": "2031-01-01"}),
        ("since", {"since": "2020-01-01"}),
    ],
)
def test_bad_input_is_named_and_changes_nothing(admin, source, field, changes):
    answer = admin.send("PUT", ROUTE, source | changes)
    assert (field in refusal(answer), "hunter2" in answer.text) == (True, False)
    assert admin.read(ROUTE) == source
