import json
from pathlib import Path

import pytest
from django.core.management import call_command
from django.test import Client
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from tests.support.client import run_jobs
from tests.support.specs import EVERY_KIND, TRAINING


@pytest.fixture(scope="module")
def document():
    return Client().get("/api/v1/schema/").json()


def faults(document, part, value):
    schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
    return [error.message for error in Draft202012Validator(schema).iter_errors(value)]


def test_the_document_is_valid_openapi_3_1_and_made_without_warnings(document, tmp_path):
    OpenAPIV31SpecValidator(document).validate()
    call_command("spectacular", "--fail-on-warn", "--file", tmp_path / "openapi.yaml")


def test_the_committed_document_is_the_one_served(document):
    committed = json.loads((Path(__file__).parents[2] / "docs" / "openapi.json").read_text(encoding="utf-8"))
    assert committed == document, "Run: make openapi"


def test_the_documented_body_takes_quantities_as_text_and_refuses_unknown_keys(document):
    body = document["paths"]["/api/v1/scenarios/"]["post"]["requestBody"]
    for spec in EVERY_KIND:
        assert not faults(document, body, {"name": "x", "spec": spec})
    assert faults(document, body, {"name": "x", "spec": TRAINING | {"colour": "red"}})


def test_real_responses_match_the_document(document, owner):
    scenarios = [owner.save(spec["kind"], spec) for spec in EVERY_KIND]
    run_jobs()
    scenarios.append(owner.save("Queued", TRAINING))
    for scenario in scenarios:
        described = document["paths"]["/api/v1/plans/{id}/"]["get"]["responses"]["200"]
        assert not faults(document, described, owner.plan_of(scenario))
    for route in ("accelerators", "clusters", "prices", "models", "teams", "scenarios", "plans", "reports/plans"):
        described = document["paths"][f"/api/v1/{route}/"]["get"]["responses"]["200"]
        assert not faults(document, described, owner.read(f"{route}/")), route
