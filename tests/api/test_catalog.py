import json

import pytest

from tests.support.client import refusal
from tests.support.specs import TINY_CONFIG, TINY_PARAMS, TRAINING

PRICE = {"key": "ours", "accelerator": "h100-sxm", "usd_per_gpu_hour": 1.25}
CLUSTER = {"key": "hall-a", "accelerator": "h100-sxm", "gpus_per_node": 8, "node_network_gbit_per_gpu": 400}


def test_keys_hold_dots_and_match_in_any_case(viewer):
    entry = viewer.read("models/Llama-3.1-70B/")
    assert (entry["key"], entry["is_builtin"], entry["author"]) == ("llama-3.1-70b", True, None)
    assert entry["sources"]
    assert entry["as_of"]


def test_a_member_imports_a_model_sees_its_counts_and_edits_it(owner):
    entry = owner.create("models/", {"key": "Tiny", "hf_config": TINY_CONFIG})
    assert (entry["key"], entry["params_total"], entry["author"]) == ("tiny", TINY_PARAMS, "owner")
    assert owner.post("estimates/", {"kind": "model", "model": "tiny"}).json()["params_total"] == TINY_PARAMS
    deeper = owner.patch("models/tiny/", {"hf_config": TINY_CONFIG | {"num_hidden_layers": 4}}).json()
    assert deeper["params_total"] > TINY_PARAMS
    refusal(owner.patch("models/gpt2/", {"name": "Mine"}), 403)


def test_a_bare_infinity_imports_in_an_unused_key_but_not_in_a_used_one(owner):
    def post(key):
        return owner.post("models/", json.dumps({"key": key, "hf_config": TINY_CONFIG | {key: float("inf")}}))

    assert post("time_step_limit").json()["params_total"] == TINY_PARAMS
    assert "hf_config.num_key_value_heads" in refusal(post("num_key_value_heads"))


def test_a_config_that_cannot_be_counted_is_refused(owner):
    assert "hf_config.model_type" in refusal(owner.post("models/", {"key": "v", "hf_config": {"model_type": "vit"}}))


def test_only_an_admin_adds_a_price(reviewer, admin):
    refusal(reviewer.post("prices/", PRICE), 403)
    admin.create("prices/", PRICE)


def test_an_estimate_uses_an_admins_cluster_and_price(admin):
    admin.create("prices/", PRICE)
    admin.create("clusters/", CLUSTER | {"price": "ours"})
    result = admin.post("estimates/", TRAINING | {"hardware": "hall-a"}).json()
    assert result["cost_usd"] == pytest.approx(1.25 * result["gpu_hours"])


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("prices/", PRICE | {"accelerator": "h100"}, "accelerator"),
        ("prices/", PRICE | {"usd_per_gpu_hour": -1}, "usd_per_gpu_hour"),
        ("clusters/", CLUSTER | {"accelerator": "dgx-h100"}, "accelerator"),
        ("clusters/", CLUSTER | {"price": "absent"}, "price"),
        ("clusters/", CLUSTER | {"price": "aws-g4dn.xlarge-us-east-1"}, "price"),
        ("clusters/", CLUSTER | {"key": "H100-SXM"}, "key"),
        ("accelerators/", {"key": "dgx-h100", "memory_gb": 1, "memory_bandwidth_gb_s": 1, "bf16_tflops": 1}, "key"),
        ("models/", {"key": "GPT2", "hf_config": TINY_CONFIG}, "key"),
    ],
)
def test_an_entry_at_odds_with_the_catalog_is_refused(admin, route, body, field):
    assert list(refusal(admin.post(route, body))) == [field]


def test_what_a_cluster_uses_cannot_be_deleted_or_moved(admin):
    admin.create("prices/", PRICE)
    admin.create("clusters/", CLUSTER | {"price": "ours"})
    assert "hall-a" in refusal(admin.delete("prices/ours/"), 409)[""]
    assert "hall-a" in refusal(admin.patch("prices/ours/", {"accelerator": "t4"}))["accelerator"]
    refusal(admin.delete("accelerators/h100-sxm/"), 409)


def test_a_key_cannot_be_changed(admin):
    assert "key" in refusal(admin.patch("accelerators/t4/", {"key": "t5"}))


def test_prices_filter_by_several_accelerators(viewer):
    prices = viewer.read("prices/?accelerator=T4,l4&accelerator=h100-sxm")["results"]
    assert {price["accelerator"] for price in prices} == {"t4", "l4", "h100-sxm"}
