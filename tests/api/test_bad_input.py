import io
import json

import pytest
from django.db import OperationalError

from planner.jobs.models import Job
from planner.scenarios.models import Scenario
from tests.support.client import refusal
from tests.support.specs import CHAIN, TRAINING


def with_tokens(text):
    return json.dumps({"name": "x", "spec": TRAINING}).replace('"1T"', text)


BAD_BODIES = {
    "nan": (with_tokens("NaN"), "spec.tokens"),
    "infinity": (with_tokens("-Infinity"), "spec.tokens"),
    "overflowing float": (with_tokens("1e999"), "spec.tokens"),
    "400 digits": (with_tokens("9" * 400), "spec.tokens"),
    "5000 digits": (with_tokens("9" * 5000), ""),
    "nul": (with_tokens('"\\u0000"'), "spec.tokens"),
    "lone surrogate": (with_tokens('"\\ud800"'), "spec.tokens"),
    "surrogate in a key": (with_tokens('{"\\ud800": 1}'), "spec.tokens"),
    "deep": (with_tokens("[" * 50 + "]" * 50), "spec"),
    "deeper than the stack": ("[" * 100_000, ""),
    "cut off": ('{"name": ', ""),
    "not an object": ("[1]", ""),
    "null": ("null", ""),
    "repeated key": ('{"name": "a", "name": "b"}', "name"),
    "empty": ("", "name"),
    "blank name": ({"name": " ", "spec": CHAIN}, "name"),
    "long name": ({"name": "x" * 201, "spec": CHAIN}, "name"),
    "no spec": ({"name": "x"}, "spec"),
    "spec as text": ({"name": "x", "spec": "kind: chain"}, "spec"),
    "unknown model": ({"name": "x", "spec": TRAINING | {"model": "lama"}}, "spec.model"),
    "unknown team": ({"name": "x", "spec": CHAIN, "team": "nobody"}, "team"),
}


@pytest.mark.parametrize(("body", "field"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_names_its_field_and_saves_nothing(owner, body, field):
    assert field in refusal(owner.post("scenarios/", body))
    assert not Scenario.objects.exists()
    assert not Job.objects.exists()


def test_an_oversize_body_is_a_413(owner):
    refusal(owner.post("scenarios/", {"name": "x" * 2**20}), 413)


def test_a_chunked_body_is_a_411_rather_than_an_empty_edit(owner, scenario):
    refusal(owner.patch(f"scenarios/{scenario['id']}/", None, **{"Transfer-Encoding": "chunked"}), 411)


def test_a_form_body_is_a_415_that_names_the_header(owner):
    assert "Content-Type" in refusal(owner.client.post("/api/v1/scenarios/", {"name": "x"}), 415)[""]


def test_a_plan_cannot_be_edited(owner, scenario):
    response = owner.patch(f"plans/{scenario['plan']['id']}/", {"result": {}})
    refusal(response, 405)
    assert "GET" in response["Allow"]


@pytest.mark.parametrize("route", ["nothing/", "scenarios/0/", "scenarios/x/", f"plans/{'9' * 30}/", "models/%00/"])
def test_what_is_not_there_is_a_404(owner, route):
    refusal(owner.get(route), 404)


def test_a_missing_slash_is_explained_rather_than_redirected(owner):
    assert "slash" in refusal(owner.post("scenarios", {}), 404)[""]


@pytest.mark.parametrize(
    "query",
    ["limit=0", "limit=x", "offset=-1", "status=finished", "scenario=x", f"scenario={2**63}", "team=%00", "to=x"],
)
def test_a_bad_query_value_is_named(owner, query):
    assert query.partition("=")[0] in refusal(owner.get(f"plans/?{query}"))


@pytest.mark.parametrize(("fault", "status"), [(ZeroDivisionError, 500), (OperationalError, 503)])
def test_our_own_failure_is_a_problem_document_without_the_details(owner, monkeypatch, fault, status):
    def broken():
        raise fault("internal detail")

    monkeypatch.setattr("planner.scenarios.plans.current_catalog", broken)
    owner.client.raise_request_exception = False
    assert "internal detail" not in refusal(owner.post("estimates/", CHAIN), status)[""]


@pytest.mark.parametrize(
    "route",
    ["catalog/import/", "model-imports/", "clusters/dgx-h100/runs/", "pools/atlas/usage/", "bookings/import/"],
)
def test_a_file_sent_as_a_form_is_told_how_to_come(admin, pool, route):
    response = admin.client.post(f"/api/v1/{route}", {"file": io.BytesIO(b"key\nx\n")})
    assert "--data-binary" in refusal(response)[""]
