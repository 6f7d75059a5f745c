import json

import pytest

from hardware_catalog.models import Price
from planner.accounts.users import ensure_user
from planner.model_configs.config_files import MAX_CONFIG_BYTES
from planner.model_configs.models import ModelConfig
from planner.uploads.models import Upload
from tests.support.client import Api
from tests.support.forms import chosen, confirm, errors, send, signed_in
from tests.support.hub import MODELOPT_FILE, MODELOPT_MERGED, hub  # noqa: F401
from tests.support.specs import CONFIG_70B, TINY_CONFIG

PRICES = "key,accelerator,basis,usd_per_gpu_hour,provider\nours,h100-sxm,reserved,1.5,<b>Hall</b>\n"


@pytest.fixture
def site(admin):
    return signed_in(admin)


@pytest.fixture
def preview(site):
    return send(site, site.get("/import/catalog/"), file=chosen("prices.csv", PRICES))


def ours():
    return Price.objects.filter(key="ours").values_list("usd_per_gpu_hour", flat=True).first()


def test_a_preview_saves_nothing_and_confirming_needs_no_second_upload(site, preview):
    assert "1 to add" in preview.text
    assert "&lt;b&gt;Hall" in preview.text
    assert ours() is None
    assert confirm(site, preview).url == "/account/catalog/prices/"
    assert ours() == 1.5
    assert not Upload.objects.exists()


def test_a_catalog_that_changed_since_the_preview_is_previewed_again(site, admin, preview):
    admin.create("prices/", {"key": "ours", "accelerator": "h100-sxm", "basis": "reserved", "usd_per_gpu_hour": 2})
    again = confirm(site, preview)
    assert "no longer what you previewed" in again.text
    assert ours() == 2
    confirm(site, again)
    assert ours() == 1.5


def test_a_file_chosen_after_the_preview_is_not_imported_unseen(site, preview):
    again = confirm(site, preview, file=chosen("prices.csv", PRICES.replace("1.5", "1.75")))
    assert ours() is None
    confirm(site, again)
    assert ours() == 1.75


def test_a_held_file_is_its_senders_alone_and_for_an_hour(site, preview, clock):
    other = signed_in(Api(ensure_user(username="second", role="admin")))
    assert "Choose it again" in errors(confirm(other, preview))["file"]
    clock("2100-01-01")
    assert "Choose it again" in errors(confirm(signed_in(Api(ensure_user(username="admin"))), preview))["file"]
    assert ours() is None


def test_one_bad_row_is_named_and_imports_none(site):
    refused = site.post("/import/catalog/", {"file": chosen("prices.csv", PRICES + "b,h100-sxm,reserved,dear,\n")})
    assert "usd_per_gpu_hour" in errors(refused)["file"]
    assert 'name="confirm"' not in refused.text
    assert "Choose one file" in errors(site.post("/import/catalog/"))["file"]


def test_a_preview_warns_of_a_sparse_peak(site):
    page = site.post("/import/catalog/", {"file": chosen("gpus.csv", "key,bf16_tflops\nh100-sxm,1979\n")})
    assert "sparse peak" in page.text


@pytest.mark.parametrize("query", ["format=yaml", "format=xlsx", "format=csv&table=prices"])
def test_a_viewers_export_imports_again_with_nothing_to_change(site, viewer, query):
    export = signed_in(viewer).get(f"/export/catalog/?{query}&builtin=on")
    assert export["Content-Disposition"].startswith("attachment")
    report = site.post("/import/catalog/", {"file": chosen("export", export.content)}).context["report"]
    assert report["changes"] == []
    assert report["unchanged"] >= Price.objects.count()


def test_a_csv_export_asks_which_table(site):
    assert "one table" in errors(site.get("/export/catalog/?format=csv"))["table"]


def test_a_member_imports_a_model_by_its_id(owner, hub):  # noqa: F811
    site, hub.configs["lab/Big-70B"] = signed_in(owner), json.dumps(CONFIG_70B).encode()
    assert "hf_id" in errors(site.post("/import/model/", {"hf_id": "lab/gated"}))
    preview = send(site, site.get("/import/model/"), hf_id="lab/Big-70B")
    assert "70,553,706,496" in preview.text
    assert not ModelConfig.objects.filter(key="big-70b").exists()
    confirm(site, preview)
    assert owner.read("models/big-70b/")["author"] == "owner"


def test_a_config_file_is_kept_while_its_missing_key_is_typed(owner):
    site = signed_in(owner)
    keyless = site.post("/import/model/", {"file": chosen("config.json", json.dumps(TINY_CONFIG).encode("utf-16"))})
    assert errors(keyless).keys() == {"key"}
    assert "not both" in errors(send(site, keyless, hf_id="lab/tiny"))["hf_id"]
    confirm(site, send(site, keyless, key="tiny"))
    assert ModelConfig.objects.get(key="tiny").hf_config == TINY_CONFIG


def test_a_config_and_its_quantization_are_told_apart_by_their_contents(site):
    def files(*documents):
        return [chosen(f"download ({index}).json", json.dumps(each)) for index, each in enumerate(documents)]

    twice = site.post("/import/model/", {"key": "tiny", "file": files(TINY_CONFIG, TINY_CONFIG)})
    assert "Choose one config.json" in errors(twice)["file"]
    confirm(site, site.post("/import/model/", {"key": "tiny", "file": files(MODELOPT_FILE, TINY_CONFIG)}))
    assert ModelConfig.objects.get(key="tiny").hf_config == TINY_CONFIG | MODELOPT_MERGED


def test_replacing_a_model_shows_what_differs_and_is_its_authors_right(owner, teammate):
    owner.create("models/", {"key": "tiny", "hf_config": TINY_CONFIG})
    deeper = json.dumps(TINY_CONFIG | {"num_hidden_layers": 77})
    mine, theirs = (
        signed_in(who).post("/import/model/", {"key": "tiny", "file": chosen("config.json", deeper)})
        for who in (owner, teammate)
    )
    assert "hf_config.num_hidden_layers" in mine.text
    assert theirs.status_code == 403


@pytest.mark.parametrize("content", ["", "[1]", '{"model_type": "bert"}', " " * (MAX_CONFIG_BYTES + 1)], ids=len)
def test_a_file_that_is_no_config_is_refused_beside_the_file(site, content):
    assert errors(site.post("/import/model/", {"key": "x", "file": chosen("config.json", content)})).keys() == {"file"}


def test_an_upload_is_refused_by_its_stated_size_before_it_is_read(site, viewer, client):
    def state(sender, size):
        return sender.post("/import/model/", {"file": chosen("a.json", "{}")}, CONTENT_LENGTH=str(size))

    assert state(site, 2 * 2**30).status_code == 413
    assert all("to send a file" in state(sender, 2 * 2**20).text for sender in (client, signed_in(viewer)))
