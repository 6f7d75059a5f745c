import json

import pytest

from planner.model_configs.config_files import MAX_CONFIG_BYTES
from tests.support.client import Api, refusal
from tests.support.hub import MODELOPT_FILE, hub  # noqa: F401

# ruff: noqa: F811
TINY = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "intermediate_size": 128,
    "vocab_size": 1000,
}
BLOCK_PARAMS = 4 * 64 * 64 + 3 * 64 * 128 + 2 * 64
PARAMS = 2 * BLOCK_PARAMS + 2 * 1000 * 64 + 64
DEEPER = TINY | {"num_hidden_layers": 3}


def test_a_model_imported_by_id_can_be_planned_under_the_last_part_of_the_id(owner, hub):
    hub.configs["lab/Tiny-1.0"] = json.dumps(TINY).encode()
    report = owner.create("model-imports/", {"hf_id": "lab/Tiny-1.0"})
    assert (report["key"], report["action"], report["counts"]["params_total"]) == ("tiny-1.0", "added", PARAMS)
    entry = owner.read("models/tiny-1.0/")
    assert (entry["name"], entry["author"], entry["sources"]) == ("Tiny-1.0", "owner", "lab/Tiny-1.0 on Hugging Face")
    assert owner.post("estimates/", {"kind": "model", "model": "tiny-1.0"}).json()["params_total"] == PARAMS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_body_can_be_the_file_itself(owner, encoding):
    text = json.dumps(TINY | {"time_step_limit": [0, float("inf")]}, indent=2).replace("\n", "\r\n")
    assert owner.create("model-imports/?key=Ours", text.encode(encoding))["counts"]["params_total"] == PARAMS
    assert owner.read("models/ours/")["hf_config"]["time_step_limit"] == [0, "Infinity"]


def test_a_dry_run_reports_what_the_import_then_does_and_saves_nothing(owner):
    owner.create("model-imports/", {"hf_config": TINY, "key": "ours", "name": "Ours"})
    dry = owner.post("model-imports/?dry_run=true", {"hf_config": DEEPER, "key": "ours"}).json()
    changes = {change["field"]: (change["before"], change["after"]) for change in dry["changes"]}
    assert changes["hf_config.num_hidden_layers"] == (2, 3)
    assert changes["params_total"] == (PARAMS, PARAMS + BLOCK_PARAMS)
    assert owner.read("models/ours/")["hf_config"] == TINY
    assert owner.post("model-imports/", {"hf_config": DEEPER, "key": "ours"}).json() == dry | {"dry_run": False}
    assert [owner.read("models/ours/")[field] for field in ("hf_config", "name")] == [DEEPER, "Ours"]


def test_a_dry_run_adds_no_model(owner):
    response = owner.post("model-imports/?dry_run=1&key=ours", TINY)
    assert (response.status_code, response.json()["action"]) == (200, "added")
    refusal(owner.get("models/ours/"), 404)


def test_importing_a_model_that_is_already_there_changes_nothing(owner, hub):
    before = owner.read("models/gpt2/")
    hub.configs["lab/gpt2"] = json.dumps(before["hf_config"] | {"bos_token_id": 1}).encode()
    assert owner.post("model-imports/", {"hf_id": "lab/gpt2"}).json()["action"] == "unchanged"
    assert owner.read("models/gpt2/") == before


def test_a_namesake_replaces_a_model_only_when_its_key_is_given(admin, hub):
    hub.configs["lab/gpt2"] = json.dumps(TINY).encode()
    assert "Another model" in refusal(admin.post("model-imports/", {"hf_id": "lab/gpt2"}))["key"]
    assert admin.post("model-imports/", {"hf_id": "lab/gpt2", "key": "gpt2"}).json()["action"] == "changed"


def test_importing_the_same_id_again_follows_its_changes(owner, hub):
    for config in (TINY, DEEPER):
        hub.configs["lab/tiny"] = json.dumps(config).encode()
        owner.post("model-imports/", {"hf_id": "lab/tiny"})
        assert owner.read("models/tiny/")["hf_config"] == config


@pytest.mark.parametrize("query", ["", "&dry_run=true"])
def test_only_its_author_or_an_admin_replaces_a_model(owner, outsider, admin, query):
    owner.create("model-imports/?key=ours", TINY)
    refusal(outsider.post(f"model-imports/?key=ours{query}", DEEPER), 403)
    assert admin.post(f"model-imports/?key=ours{query}", DEEPER).json()["action"] == "changed"


def test_those_who_may_not_write_cause_no_fetch(viewer, owner, hub):
    for caller in (viewer, Api(owner.user, read_only=True)):
        refusal(caller.post("model-imports/", {"hf_id": "lab/tiny"}), 403)
    assert hub.paths == []


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        ({"hf_id": "lab/gated"}, "hf_id", "is gated"),
        ({"hf_id": "lab/encoder"}, "hf_id", "'bert'"),
        ({"hf_config": {"model_type": "vit"}, "key": "ours"}, "hf_config.model_type", "by hand"),
        (TINY, "key", "Give the key"),
        ({"key": "ours"}, "", "exactly one"),
        ({"hf_idd": "lab/tiny"}, "hf_idd", "Did you mean 'hf_id'"),
    ],
)
def test_a_refusal_names_its_field_and_cause(owner, hub, body, field, cause):
    hub.configs["lab/encoder"] = b'{"model_type": "bert"}'
    assert cause in refusal(owner.post("model-imports/", body))[field]


def test_a_body_beyond_the_limit_is_refused(owner):
    refusal(owner.post("model-imports/?key=ours", json.dumps(TINY) + " " * MAX_CONFIG_BYTES), 413)


def test_a_model_imported_with_its_hf_quant_config_is_served_in_those_formats(owner):
    owner.create("model-imports/", {"hf_config": TINY, "hf_quant_config": MODELOPT_FILE, "key": "ours"})
    spec = {"kind": "inference", "model": "ours", "hardware": "h100-sxm", "input_tokens": 100, "output_tokens": 10}
    assert set(owner.post("estimates/", spec).json()["precision"].values()) == {"fp8"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"hf_config": TINY, "hf_quant_config": {"bits": 4}}, "has no quant_algo"),
        ({"hf_id": "lab/tiny", "hf_quant_config": MODELOPT_FILE}, "only with hf_config"),
        (MODELOPT_FILE, "Give the config.json beside it"),
    ],
)
def test_an_hf_quant_config_that_cannot_be_used_is_refused(owner, hub, body, cause):
    response = owner.post("model-imports/?key=ours", body)
    assert (response.status_code, cause in response.text) == (400, True)
