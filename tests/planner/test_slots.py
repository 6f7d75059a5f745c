"""The limit on slow work in a web process. `benchmarks/busy_site.py` times it on a real server."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.test import Client

from costmodel.training import search
from planner.core import slots
from planner.core.errors import Busy
from planner.core.slots import Limiter, Ticket
from planner.ops.processes.site import THREADS
from tests.support.capacity import ASK
from tests.support.client import refusal, run_jobs
from tests.support.pages import submit
from tests.support.programs import wait_for
from tests.support.specs import CHAIN, SERVING, TRAINING

LIVE = "/scenarios/estimate/training/"


def ticket(user):
    return Ticket(user=lambda: user)


@pytest.fixture
def all_taken(monkeypatch):
    """Every slot for questions is in use, and so is every place in their queue."""
    monkeypatch.setattr(slots, "QUERIES", Limiter(slots=0, queue_length=0))
    monkeypatch.setattr(slots, "OVERFLOW_WAIT_S", 0)


@pytest.fixture
def site(owner):
    client = Client()
    client.force_login(owner.user)
    return client


def test_a_freed_slot_goes_to_the_user_who_has_none_before_one_who_asked_earlier():
    limiter = Limiter(slots=2, queue_length=2)
    first, second, third, other = map(ticket, "aaab")
    limiter.acquire(first)
    limiter.acquire(second)
    with ThreadPoolExecutor() as threads:
        for each in (third, other):
            threads.submit(limiter.acquire, each)
            wait_for(lambda each=each: each in limiter.waiting)
        limiter.release(first)
        wait_for(lambda: other.has_slot)
        assert not third.has_slot
        limiter.release(second)
    assert set(limiter.running) == {third, other}


def test_one_user_never_has_every_slot_and_the_queues_never_have_every_thread(monkeypatch):
    monkeypatch.setattr(slots, "MAX_WAIT_S", 0)
    limiter = Limiter(slots=slots.QUERIES.slots, queue_length=1)
    limiter.acquire(ticket("a"))
    limiter.acquire(ticket("a"))
    with pytest.raises(Busy):
        limiter.acquire(ticket("a"))
    limiter.acquire(ticket("b"))
    assert (list(limiter.running.values()), limiter.waiting) == (["a", "a", "b"], {})
    assert sum(each.slots + each.queue_length for each in (slots.QUERIES, slots.SAVES, slots.RETRIES)) < THREADS


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("POST", "estimates/", TRAINING),
        ("POST", "estimates/", SERVING),
        ("POST", "pools/atlas/usage/?dry_run=true", "team,start,end,gpus\n" + "a,2030-01-01,2030-01-02,1\n" * 3000),
        ("GET", "reports/plans/?format=xlsx", None),
    ],
    ids=["training", "serving", "a large file", "a workbook"],
)
def test_slow_work_that_finds_no_room_is_told_when_to_come_back(admin, pool, all_taken, method, route, body):
    refused = admin.send(method, route, body)
    assert "busy" in refusal(refused, 429)[""]
    assert refused["Retry-After"] == "2"


def test_probes_dashboards_saves_and_quick_questions_need_no_room(admin, owner, pool, scenario, all_taken):
    run_jobs()
    answers = [
        admin.client.get("/healthz"),
        admin.get("reports/utilization/"),
        admin.post("estimates/", CHAIN),
        owner.post("scenarios/", {"name": "Saved", "spec": TRAINING}),
        owner.post("requests/", ASK | {"plan": scenario["plan"]["id"], "submit": True}),
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 201, 201]


def test_a_slot_is_given_back_however_its_request_ends(owner, monkeypatch):
    monkeypatch.setattr(slots, "QUERIES", Limiter(slots=1, queue_length=0))
    assert owner.post("estimates/", TRAINING).status_code == 200
    monkeypatch.setattr(search, "training_step", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        owner.post("estimates/", TRAINING)
    assert slots.QUERIES.running == {}


def test_the_busy_page_keeps_what_was_typed(site, all_taken):
    busy = submit(site, site.get("/scenarios/new/training/"), LIVE, name='Mine "><b>')
    assert (busy.status_code, busy["Retry-After"]) == (429, "2")
    assert 'name="name" value="Mine &quot;&gt;&lt;b&gt;"' in busy.text


def test_a_live_estimate_that_is_typed_over_is_dropped_in_the_middle_of_its_search(site, monkeypatch):
    page, step, newer = site.get("/scenarios/new/training/"), search.training_step, []

    def ask(serial, **typed):
        site.defaults |= {"HTTP_HX_REQUEST": "true", "HTTP_X_LIVE_FORM": f"form {serial}"}
        return submit(site, page, LIVE, **typed)

    def step_and_type_on(*arguments):
        monkeypatch.setattr(search, "training_step", step)
        newer.append(ask(2, model_catalog="llama-3.2-1b"))
        return step(*arguments)

    monkeypatch.setattr(search, "training_step", step_and_type_on)
    assert (ask(1).status_code, newer[0].status_code) == (204, 200)


def test_a_live_estimate_whose_browser_has_hung_up_is_dropped(site):
    page = site.get("/scenarios/new/training/")
    server_end, browser_end = socket.socketpair()
    with server_end:
        site.defaults |= {"HTTP_HX_REQUEST": "true", "gunicorn.socket": server_end}
        assert submit(site, page, LIVE, model_catalog="llama-3.2-1b").status_code == 200
        browser_end.close()
        assert submit(site, page, LIVE, model_catalog="llama-3.2-1b").status_code == 204
