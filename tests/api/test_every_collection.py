"""One set of tests, run over each collection that can be written."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.capacity import ASK, POOL
from tests.support.client import refusal
from tests.support.specs import CHAIN, TINY_CONFIG

BODIES = {
    "accelerators": lambda key: {"key": key, "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 900},
    "clusters": lambda key: {"key": key, "accelerator": "t4", "gpus_per_node": 4, "node_network_gbit_per_gpu": 25},
    "prices": lambda key: {"key": key, "accelerator": "t4", "usd_per_gpu_hour": 0.2},
    "models": lambda key: {"key": key, "hf_config": TINY_CONFIG},
    "teams": lambda key: {"slug": key, "name": key, "members": ["admin"]},
    "scenarios": lambda key: {"name": key, "spec": CHAIN, "team": "pretraining"},
    "pools": lambda key: POOL | {"slug": key, "size_changes": [{"gpus": 8, "start": "2030-01-01"}]},
    "requests": lambda key: ASK | {"purpose": key},
}


@pytest.fixture(params=BODIES)
def collection(request, team, pool):
    return request.param


@pytest.fixture
def route(admin, collection):
    response = admin.post(f"{collection}/", BODIES[collection]("ours-1.5"))
    assert response.status_code == 201, response.content
    return response["Location"].partition("/api/v1/")[2]


@pytest.fixture
def text_field(collection):
    return {"teams": "name", "scenarios": "name", "pools": "name", "requests": "purpose"}.get(collection, "notes")


def test_what_was_read_can_be_sent_back_with_a_change(admin, route, text_field):
    before = admin.read(route)
    assert admin.send("PUT", route, before | {text_field: "edited"}).status_code == 200
    after = admin.read(route)
    assert {name for name in before if before[name] != after[name]} - {"events"} == {text_field, "updated_at"}


def test_a_patch_leaves_the_other_fields_alone(admin, route, text_field):
    before = admin.read(route)
    after = admin.patch(route, {text_field: "edited"}).json()
    assert {name for name in before if before[name] != after[name]} - {"events"} == {text_field, "updated_at"}


def test_a_stale_etag_changes_nothing(admin, route, text_field):
    etag = {"If-Match": admin.get(route)["ETag"]}
    fresh = admin.patch(route, {text_field: "first"}, **etag)
    refusal(admin.patch(route, {text_field: "second"}, **etag), 412)
    refusal(admin.delete(route, **etag), 412)
    assert admin.read(route)[text_field] == "first"
    assert admin.delete(route, **{"If-Match": fresh["ETag"]}).status_code == 204
    refusal(admin.get(route), 404)


def test_a_viewer_reads_and_does_nothing_else(viewer, collection, route, text_field):
    assert viewer.read(route) in viewer.read(f"{collection}/?limit=1000")["results"]
    refusal(viewer.post(f"{collection}/", BODIES[collection]("theirs")), 403)
    refusal(viewer.post(f"{collection}/", {}), 403)
    refusal(viewer.patch(route, {text_field: "edited"}), 403)
    refusal(viewer.delete(route), 403)


def test_an_outsider_cannot_change_what_another_made(outsider, route, text_field):
    refusal(outsider.patch(route, {text_field: "edited"}), 403)
    refusal(outsider.delete(route), 403)


def test_nobody_gets_in_without_a_token(client, collection, route):
    refusal(client.get(f"/api/v1/{collection}/"), 401)
    refusal(client.delete(f"/api/v1/{route}"), 401)


def test_an_unknown_key_in_the_body_is_named(admin, collection):
    assert "colour" in refusal(admin.post(f"{collection}/", BODIES[collection]("x") | {"colour": "red"}))


def test_an_unknown_filter_is_refused_and_the_valid_ones_named(admin, collection):
    assert "limit" in refusal(admin.get(f"{collection}/?taem=x"))["taem"]


def test_a_page_past_the_end_is_empty(admin, collection, route):
    page = admin.read(f"{collection}/?offset=100000")
    assert page["count"] > 0
    assert (page["results"], page["next"]) == ([], None)


@pytest.mark.parametrize("listed", [*BODIES, "plans", "reports/plans"])
def test_a_list_makes_as_many_queries_for_many_rows_as_for_one(admin, team, pool, listed):
    collection = listed if listed in BODIES else "scenarios"

    def queries_after_adding(keys):
        for key in keys:
            admin.create(f"{collection}/", BODIES[collection](key))
        with CaptureQueriesContext(connection) as queries:
            admin.read(f"{listed}/")
        return len(queries)

    assert queries_after_adding("a") == queries_after_adding("bcdef")
