"""Walks every route that Django knows, as each role and as nobody, and compares who gets in with `rules`."""

import re
from http import HTTPStatus
from http.cookies import SimpleCookie
from itertools import product

import pytest
from django.db import connection
from django.test import Client
from django.urls import resolve

from planner.accounts.credentials import create_feed_secret, create_sign_in_secret
from planner.capacity.models import Request
from planner.capacity.projects.decisions import project_version
from planner.core.editing import version_of
from tests.access import rules
from tests.support.capacity import act, booked, submitted, upload
from tests.support.client import Api, run_jobs
from tests.support.forms import signed_in
from tests.support.locks import rolled_back
from tests.support.measured import CLUSTER, NCCL
from tests.support.routes import discover, methods_of, path_of
from tests.support.specs import SERVING, TINY_CONFIG

MATMUL = {"kind": "matmul", "hardware": "h100-sxm", "m": 64, "n": 64, "k": 64}
SHEET = "team,pool,gpus,start,end\npretraining,atlas,8,2031-01-01,2031-01-02\n"
TRACE = "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-03-01 10:00:00,1200,30\n2024-03-01 10:00:02,80,5\n"


def expand(route):
    choice = re.search(r"\{(.*?)\}", route)
    if choice is None:
        return [route]
    return [each for part in choice[1].split(",") for each in expand(route.replace(choice[0], part, 1))]


def by_route(table):
    return {route: rule for routes, rule in table.items() for route in expand(routes)}


OPEN, PERSONAL = by_route(rules.OPEN), by_route(rules.PERSONAL)
RULES = OPEN | PERSONAL | by_route(rules.API) | by_route(rules.PAGES)


@pytest.fixture
def parameters(owner, admin, team, pool):
    """What stands for `*`, by the part of the path before it."""
    owner.create("models/", {"key": "tiny", "hf_config": TINY_CONFIG})
    scenario = owner.save("Quick to plan", MATMUL, team=team.slug)
    sweep = owner.create("sweeps/", {"scenario": scenario["id"], "vary": {"m": [8, 16]}})
    run_jobs()
    served = owner.save("Served", SERVING | {"slo": {"ttft_ms": 500}}, team=team.slug)
    request = Request.objects.get(pk=submitted(owner)["id"])
    two_stages = [{"name": name, "spec": SERVING, "days": 1} for name in "ab"]
    project = owner.save("Staged", {"kind": "project", "stages": two_stages}, team=team.slug)
    withdrawn, _ = owner.create(f"plans/{project['plan']['id']}/requests/", {"submit": True})
    act(owner, withdrawn, "withdraw")
    reported = booked(admin, start="2040-01-01", end="2040-02-01")["id"]
    assert (
        owner.post(f"requests/{reported}/progress/", {"steps_done": 1, "steps": 9, "step_time_s": 1}).status_code == 200
    )
    assert admin.send("PUT", "pools/atlas/prometheus/", {"url": "http://127.0.0.1:9090"}).status_code == 200
    webhook = admin.create("webhooks/", {"url": "https://hooks.example.com/"})["id"]
    return {
        "reported": reported,
        "webhooks": webhook,
        "deliveries": admin.create(f"webhooks/{webhook}/test/", None)["id"],
        "projects": withdrawn["project"],
        "project_version": project_version(Request.objects.exclude(stage=None)),
        "stages": Request.objects.get(pk=withdrawn["id"]).stage_id,
        "accelerators": "h100-sxm",
        "hardware": "h100-sxm",
        "catalog": "accelerators",
        "prices": admin.read("prices/")["results"][0]["key"],
        "models": "tiny",
        "teams": team.slug,
        "pools": pool["slug"],
        "scenarios": scenario["id"],
        "plans": scenario["plan"]["id"],
        "sweeps": sweep["id"],
        "points": 1,
        "requests": request.pk,
        "request_version": version_of(request),
        "replays": owner.create(f"plans/{served['plan']['id']}/replays/", TRACE)["id"],
        "runs": owner.post(f"clusters/{CLUSTER}/runs/", NCCL).json()["runs"][0]["id"],
        "imports": upload(admin, SHEET, "bookings/import/")["id"],
        "users": owner.user.pk,
        "tokens": owner.user.tokens.get().pk,
        "calendar-feed": create_feed_secret(user=owner.user),
        **dict.fromkeys(("clusters", "calibration"), CLUSTER),
        **dict.fromkeys(("calibrations", "fits"), admin.create(f"clusters/{CLUSTER}/calibrations/", None)["id"]),
        **dict.fromkeys(("new", "edit", "estimate"), "yaml"),
        **dict.fromkeys(("sign-in", "welcome"), create_sign_in_secret(user=owner.user)),
    }


def attempt(client, method, address, body):
    """The answer, and the tables that it wrote to. The writes are then taken back."""
    written, cookies = set(), {name: cookie.value for name, cookie in client.cookies.items()}

    def note(execute, sql, *others):
        written.update(re.findall(r'^(?:INSERT.*? INTO|UPDATE|DELETE FROM) "(\w+)"', sql))
        return execute(sql, *others)

    with rolled_back(), connection.execute_wrapper(note):
        as_json = {"content_type": "application/json"} if address.startswith("/api/") else {}
        send = getattr(client, method.lower())
        answer = send(address) if method == "GET" else send(address, body, **as_json)
    client.cookies = SimpleCookie(cookies)
    return answer, written


def fault_in(route, method, who, answer, written):
    rule, status = RULES[route], answer.status_code
    allowed = rule.read if method == "GET" or rule.write is None else rule.write
    if status == HTTPStatus.METHOD_NOT_ALLOWED:
        return written and f"wrote to {written}"
    is_turned_away = status in (401, 403) or answer.get("Location", "").startswith("/sign-in/?next=")
    if who not in allowed and not (is_turned_away or status == rule.refusal):
        return f"should be refused, and got {status}"
    if who in allowed and (is_turned_away or status == HTTPStatus.NOT_FOUND or status >= 500):
        return f"should get in, and got {status}"
    is_reader = who in ("viewer", "read-only token") or method == "GET" or rule.write is None
    may_write = who in allowed and (route in OPEN or (route in PERSONAL and method != "GET") or not is_reader)
    return written and not may_write and f"wrote to {written}"


def test_every_route_has_a_rule_and_every_rule_a_route():
    routes = {route for route, _ in discover()}
    assert sorted(routes - {*RULES, *rules.ABSENT}) == [], "Say who may use these, in tests/access/rules.py."
    assert sorted({*RULES, *rules.ABSENT} - routes) == []
    assert [route for route, rule in RULES.items() if "nobody" in rule.read | (rule.write or set())] == list(OPEN)


def test_each_role_gets_in_exactly_where_the_rules_say(parameters, viewer, outsider, owner, reviewer, admin):
    people = {who.user.username: who for who in (viewer, outsider, owner, reviewer, admin)}
    nobody = {"nobody": Client()}
    browsers = nobody | {name: signed_in(who) for name, who in people.items()}
    scripts = nobody | {name: who.client for name, who in people.items()}
    scripts["read-only token"] = Api(admin.user, read_only=True).client

    faults = []
    for route, view in discover():
        if route in rules.ABSENT:
            assert {client.get(route).status_code for client in browsers.values()} <= {404, 405}
        if route not in RULES:
            continue
        rule = RULES[route]
        path = path_of(route, parameters | {name: parameters[other] for name, other in rule.parameters.items()})
        assert resolve(path).func is view, path
        address = f"{path}?{rule.query.format_map(parameters)}"
        body = {name: value.format_map(parameters) for name, value in rule.sent.items()}
        for method, (who, client) in product(methods_of(view), (scripts if hasattr(view, "cls") else browsers).items()):
            # Roles cannot differ on an open route, or in a POST to a page that only reads.
            if (route in OPEN or (method != "GET" and rule.write is None)) and who not in ("nobody", "viewer"):
                continue
            if fault := fault_in(route, method, who, *attempt(client, method, address, body)):
                faults.append(f"{method} {route} as {who}: {fault}")
    assert not faults, "\n".join(faults)
