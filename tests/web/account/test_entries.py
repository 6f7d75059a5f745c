import json

import pytest

from hardware_catalog.models import Accelerator, Cluster, Price
from planner.catalog.tables import TABLES
from planner.model_configs.models import ModelConfig
from tests.support.forms import errors, filled, send, signed_in

H100 = "/account/catalog/accelerators/h100-sxm/edit/"


@pytest.fixture
def site(admin):
    return signed_in(admin)


@pytest.mark.parametrize("table", TABLES)
def test_saving_an_untouched_form_changes_nothing(site, table):
    rows = TABLES[table].objects.all()
    assert rows[0].key in site.get(f"/account/catalog/{table}/").text
    for row in list(rows)[::8]:
        assert send(site, site.get(f"/account/catalog/{table}/{row.key}/edit/")).status_code == 302
    assert not rows.filter(is_builtin=False).exists()


@pytest.mark.parametrize("table", TABLES)
def test_a_form_shows_every_field_of_its_entry(site, table):
    page = site.get(f"/account/catalog/{table}/new/").text
    assert [name for name in TABLES[table].document.model_fields if f'name="{name}"' not in page] == []


def test_a_sparse_peak_is_saved_only_after_its_warning(site):
    doubted = send(site, site.get(H100), bf16_tflops="1,979")
    assert "sparse peak" in doubted.text
    doubted_again = send(site, doubted, scale_up_gb_s_per_direction="900")
    assert "both directions" in doubted_again.text
    assert Accelerator.objects.get(key="h100-sxm").is_builtin

    assert send(site, doubted_again).status_code == 302
    assert Accelerator.objects.get(key="h100-sxm").bf16_tflops == 1979


def test_an_owned_price_and_a_cluster_that_uses_it_are_added_and_deleted(site, admin):
    owned = {"purchase_usd_per_gpu": "35,040", "lifetime_years": "4", "power_w_per_gpu": "1000", "usd_per_kwh": "0.1"}
    send(site, site.get("/account/catalog/prices/new/"), key="Ours", accelerator="h100-sxm", basis="owned", **owned)
    assert admin.read("prices/ours/")["effective_usd_per_gpu_hour"] == pytest.approx(1 + 0.1)
    nodes = {"accelerator": "h100-sxm", "gpus_per_node": "8", "node_network_gbit_per_gpu": "400", "price": "ours"}
    send(site, site.get("/account/catalog/clusters/new/"), key="hall", name="<b>Hall</b>", **nodes)
    assert "&lt;b&gt;Hall" in site.get("/account/catalog/clusters/?q=HAL").text

    def delete(entry):
        return site.post(f"/account/catalog/{entry}/delete/", filled(site.get(f"/account/catalog/{entry}/edit/")))

    assert "used by cluster hall" in delete("prices/ours").text
    assert [delete(entry).status_code for entry in ("clusters/hall", "prices/ours")] == [302, 302]
    assert not Cluster.objects.filter(key="hall").exists()
    assert not Price.objects.filter(key="ours").exists()


def test_errors_stand_beside_their_fields(site):
    assert errors(send(site, site.get(H100), tdp_w="hot", as_of="soon")).keys() == {"tdp_w", "as_of"}


def test_a_stale_edit_or_deletion_is_refused(site, admin):
    price = Price.objects.filter(clusters=None).first()
    opened = site.get(f"/account/catalog/prices/{price}/edit/")
    admin.patch(f"prices/{price}/", {"notes": "Theirs"})
    assert send(site, opened, notes="Mine").status_code == 409
    assert site.post(f"/account/catalog/prices/{price}/delete/", filled(opened)).status_code == 409
    assert Price.objects.get(pk=price.pk).notes == "Theirs"


def test_members_edit_only_the_models_that_they_added(owner, teammate):
    site, config = signed_in(owner), ModelConfig.objects.get(key="llama-3.2-1b").hf_config
    blank = site.get("/account/catalog/models/new/")
    assert "Not valid JSON" in errors(send(site, blank, key="mine", hf_config="{"))["hf_config"]
    assert "hf_config" in errors(send(site, blank, key="mine", hf_config='{"model_type": "bert"}'))
    send(site, blank, key="mine", hf_config=json.dumps(config))

    opened = site.get("/account/catalog/models/mine/edit/")
    assert send(signed_in(teammate), opened, name="Taken").status_code == 403
    send(site, opened, name="Renamed")
    assert owner.read("models/mine/")["name"] == "Renamed"
    assert site.get("/account/catalog/models/llama-3.2-1b/edit/").status_code == 403
