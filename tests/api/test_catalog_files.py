import io
import json
from pathlib import Path

import pytest
import yaml
from openpyxl import load_workbook

from hardware_catalog.models import Accelerator, Cluster, Price
from planner.catalog.files import contents
from tests.support.client import refusal, run_jobs
from tests.support.specs import TRAINING

EXAMPLE = (Path(__file__).parents[2] / "examples/catalog/ours.yaml").read_text()
TABLES = ("accelerators", "prices", "clusters")
PRICES = (
    "key,accelerator,usd_per_gpu_hour,basis,as_of\na,gaudi2,1.5,reserved,2026-03-25\nb,gaudi2,2.125,spot,2026-03-04\n"
)
ENTRIES = [
    {"key": "a", "accelerator": "gaudi2", "usd_per_gpu_hour": 1.5, "basis": "reserved", "as_of": "2026-03-25"},
    {"key": "b", "accelerator": "gaudi2", "usd_per_gpu_hour": 2.125, "basis": "spot", "as_of": "2026-03-04"},
]
AWKWARD = ["=1+1", "'=1+1", "-5", "#N/A", "nULL", "007", "1,5", 'a "b",\r\nc; d', "é\u00a0日\t本", " x\x01y ", "key"]


def imported(api, file, query=""):
    response = api.post(f"catalog/import/?{query}", file)
    assert response.status_code == 200, response.content
    return response.json()


def exported(api, query):
    response = api.get(f"catalog/export/?{query}")
    assert response.status_code == 200, response.content
    return response.content


def refused(api, file, query=""):
    response = api.post(f"catalog/import/?{query}", file)
    refusal(response)
    return response.json()["detail"]


def stored():
    return [row.as_document().model_dump() for table in (Accelerator, Price, Cluster) for row in table.objects.all()]


@pytest.mark.parametrize("format", ["yaml", "json", "csv", "xlsx"])
def test_an_export_fills_an_empty_catalog_exactly(admin, format):
    imported(admin, EXAMPLE)
    for number, text in enumerate(AWKWARD):
        price = {"key": f"00{number}", "accelerator": "t4", "usd_per_gpu_hour": 0.1 + 0.2, "notes": text}
        admin.create("prices/", price)
    admin.create("prices/", {"key": "key", "accelerator": "t4", "usd_per_gpu_hour": 1.234, "provider": "1,5"})
    before = stored()
    queries = [f"format=csv&table={table}" for table in TABLES] if format == "csv" else [f"format={format}"]
    files = [exported(admin, query) for query in queries]
    for table in (Cluster, Price, Accelerator):
        table.objects.all().delete()
    assert sum(imported(admin, file)["added"] for file in files) == len(before)
    assert stored() == before
    assert sum(imported(admin, file)["unchanged"] for file in files) == len(before)


def test_text_that_looks_like_a_formula_stays_text(admin):
    admin.create("prices/", ENTRIES[0] | {"notes": "=1+1"})
    assert exported(admin, "format=csv&table=prices&builtin=false").endswith(b",'=1+1\r\n")
    cell = load_workbook(io.BytesIO(exported(admin, "format=xlsx&builtin=false")))["prices"][2][-1]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_one_change_is_one_line_of_an_export(admin, viewer):
    before = exported(viewer, "").splitlines()
    imported(admin, "key,tdp_w\nt4,75")
    after = exported(viewer, "").splitlines()
    assert [pair for pair in zip(before, after, strict=True) if len(set(pair)) > 1] == [
        (b"  tdp_w: 70", b"  tdp_w: 75")
    ]


WITH_COMMAS = yaml.dump(ENTRIES).replace("1.5", "1,5").replace("2.125", "2,1250")
FORMS = {
    "csv": PRICES,
    "bom and crlf": PRICES.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 and tabs": PRICES.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": PRICES.replace(",", ";").replace(".", ","),
    "letter case": PRICES.upper().replace("_", " "),
    "title and blank rows": "Prices: March\n\n" + PRICES.replace("\n", "\n,,,,\n"),
    "day first": PRICES.replace("2026-03-25", "25/03/2026").replace("2026-03-04", "04/03/2026"),
    "dollar signs": PRICES.replace("1.5", "$1.50"),
    "yaml with decimal commas, in a fence": f"```yaml\n{WITH_COMMAS}```",
    "json": json.dumps({"prices": ENTRIES}),
    "json list in utf-16": json.dumps(ENTRIES, indent="\t").encode("utf-16"),
    "yaml": "# Ours\n---\n" + yaml.dump({"Prices": ENTRIES}).replace("\n", "\r\n"),
    "yaml list with other dates": yaml.dump(ENTRIES)
    .replace("2026-03-25", "Mar 25, 2026")
    .replace("2026-03-04", "4.3.2026"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_catalog_reads_the_same_in_any_form(admin, form):
    imported(admin, FORMS[form])
    assert json.loads(exported(admin, "format=json&builtin=false"))["prices"] == ENTRIES


def test_a_dry_run_shows_each_field_that_would_change_and_saves_nothing(admin):
    file, before = "key,bf16_tflops,l2_mb,tdp_w\nH100-SXM,1979,,700\nt4,,4,70", stored()
    report = imported(admin, file, "dry_run=true")
    assert stored() == before
    assert (report["added"], report["changed"], report["unchanged"]) == (0, 1, 1)
    fields = [{"field": "bf16_tflops", "before": 989, "after": 1979}, {"field": "l2_mb", "before": 50, "after": None}]
    assert report["changes"] == [{"table": "accelerators", "key": "h100-sxm", "action": "change", "fields": fields}]
    assert ["sparse" in warning for warning in report["warnings"]] == [True]
    assert imported(admin, file) == report | {"dry_run": False}
    assert [admin.read(f"accelerators/{key}/")["is_builtin"] for key in ("h100-sxm", "t4")] == [False, True]


def test_an_entry_in_yaml_is_whole_so_a_line_taken_out_is_cleared(admin):
    imported(admin, EXAMPLE)
    [change] = imported(admin, EXAMPLE.replace("  price: hall-a-owned\n", ""))["changes"]
    assert change["fields"] == [{"field": "price", "before": "hall-a-owned", "after": None}]


def test_a_plan_names_the_imported_price_that_it_used(admin):
    imported(admin, EXAMPLE)
    scenario = admin.save("Ours", TRAINING | {"hardware": "hall-a"})
    run_jobs()
    result = admin.plan_of(scenario)["result"]
    usd = (1 + 0.2) / 0.8 + 0.10
    assert (result["hardware"]["price"], result["hardware"]["price_as_of"]) == ("hall-a-owned", "2026-03-25")
    assert result["cost_usd"] == pytest.approx(usd * result["gpu_hours"])
    longer = admin.patch("prices/hall-a-owned/", {"lifetime_years": 8}).json()
    assert longer["effective_usd_per_gpu_hour"] == pytest.approx((0.5 + 0.2) / 0.8 + 0.10)


def test_a_cluster_and_its_price_move_to_another_accelerator_together(admin):
    imported(admin, EXAMPLE)
    assert "hall-a uses this price" in refused(admin, "key,accelerator\nhall-a-owned,h200-sxm", "table=prices")
    assert imported(admin, EXAMPLE.replace("h100-sxm", "h200-sxm"))["changed"] == 3


REFUSED = {
    "Row 3, column usd_per_gpu_hour ('-2'): Give at least 0": PRICES.replace("2.125", "-2"),
    "Row 3, column accelerator ('gaudi9'): Unknown accelerator": PRICES.replace("b,gaudi2", "b,gaudi9"),
    "Row 3, column key ('A'): This key is given twice": PRICES.replace("\nb,", "\nA,"),
    "Row 3, column key (blank): This is required": PRICES.replace("\nb,", "\n,"),
    "Row 2, column accelerator (not in the file): This is required": "key,usd_per_gpu_hour\nnew,1",
    "Row 3, column as_of ('03/04/2026'): Either the day": PRICES.replace("2026-03-04", "03/04/2026"),
    "Row 3, column usd_per_gpu_hour ('2,125'): The mark": PRICES.replace("1.5", "1")
    .replace(",", ";")
    .replace(".", ","),
    "Row 2, column usd_per_gpu_hour ('€1.5'): This is not a number": PRICES.replace("1.5", "€1.5"),
    "Row 2, column structured_sparsity ('2:4'): Give true or false": "key,structured_sparsity\nt4,2:4",
    "Unknown column 'memory_bandwidth_gbit_s'": "key,tdp_w,memory_bandwidth_gbit_s\nt4,70,2560",
    "Row 3, column key ('Total'): This looks like a row of totals": "key,tdp_w\nt4,70\nTotal,70",
    "table: The file's fields do not tell": "key,notes\nt4,Slow",
    "Entry 1 of clusters, price: Unknown price": EXAMPLE.replace("price: hall-a-owned", "price: hall-b"),
    "Entry 1 of clusters, key: The accelerator t4 has this key": EXAMPLE.replace("key: hall-a\n", "key: t4\n"),
    "Entry 1 of prices, lifetime: Unknown key": EXAMPLE.replace("lifetime_years", "lifetime"),
    "Entry 1 of prices, as_of ('03/04/2026'): Either the day": EXAMPLE.replace("2026-03-25", "03/04/2026"),
    "cluster: Unknown key. Did you mean 'clusters'": EXAMPLE.replace("clusters:", "cluster:"),
    "prices: Give a list of entries": '{"prices": {"a": 1}}',
    "schema_version: This release reads version 1": EXAMPLE.replace("version: 1", "version: 2"),
    "aliases and tags are not read": EXAMPLE.replace("Hall A", "!!python/name:len"),
    "No catalog was found": "name,price\na,1",
    "The file is empty": "",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_one_fault_refuses_the_whole_file_and_names_its_place(admin, cause):
    before = stored()
    assert cause in refused(admin, REFUSED[cause])
    assert stored() == before


def test_every_bad_row_is_listed_with_its_sheet(admin):
    imported(admin, PRICES)
    book, file = load_workbook(io.BytesIO(exported(admin, "format=xlsx&builtin=false"))), io.BytesIO()
    book["prices"]["C2"], book["prices"]["D3"] = -1, "leased"
    book.save(file)
    detail = refused(admin, file.getvalue())
    assert "Sheet 'prices': Row 2, column usd_per_gpu_hour" in detail
    assert "Sheet 'prices': Row 3, column basis" in detail


def test_warnings_tell_of_unread_columns_stale_dates_and_moved_list_prices(admin):
    # This is the only on-demand price of a T4, so it is the median.
    warnings = imported(admin, "key,usd_per_gpu_hour,Buyer\naws-g4dn.xlarge-us-east-1,0.6,Finance")["warnings"]
    assert len(warnings) == 3
    assert "plans will still say 2026-01-21" in warnings[0]
    assert "'Buyer' was not read" in warnings[1]
    assert "on t4 that name no price will pay $0.60 a GPU-hour, where they paid $0.53" in warnings[2]


def test_a_single_edit_is_warned_of_a_slip_too(admin):
    assert admin.read("accelerators/h100-sxm/")["warnings"] == []
    [warning] = admin.patch("accelerators/h100-sxm/", {"scale_up_gb_s_per_direction": 900}).json()["warnings"]
    assert "both directions" in warning


def test_only_an_admin_imports(admin, reviewer):
    for query in ("", "dry_run=true"):
        refusal(reviewer.post(f"catalog/import/?{query}", PRICES), 403)
    assert imported(admin, PRICES)["added"] == 2


def test_a_file_that_is_too_large_is_refused(admin, monkeypatch):
    refusal(admin.post("catalog/import/", b" " * (contents.MAX_CATALOG_BYTES + 1)), 413)
    assert "at most 5,000,000 bytes" in refused(admin, EXAMPLE + "#" * 5_000_000)
    monkeypatch.setattr(contents, "MAX_ENTRIES", 2)
    assert "at most 2 entries" in refused(admin, EXAMPLE)


def test_options_that_do_not_apply_are_refused(admin):
    assert "dryrun: Unknown parameter" in refused(admin, PRICES, "dryrun=true")
    assert "as_of: This is only for SkyPilot" in refused(admin, PRICES, "as_of=2026-01-01")
    assert "also holds clusters" in refused(admin, EXAMPLE, "table=prices")
    assert list(refusal(admin.get("catalog/export/?format=csv"))) == ["table"]
    assert list(refusal(admin.get("catalog/export/?format=pdf"))) == ["format"]


SKYPILOT = """\
InstanceType,AcceleratorName,AcceleratorCount,GpuInfo,Price,SpotPrice,Region,AvailabilityZone
small,,,,0.1,0.05,north,a
big,A100,8.0,"{'Gpus': [{'Name': 'A100', 'Count': 8}]}",24,8,north,a
big,A100,8.0,,24,,north,b
big,A100,8.0,,24,16,north,c
big,A100,8.0,,32,0,south,a
gpu_1x_h100_pcie,H100,1,,2.5,,north,a
Standard_NC24ads_A100_v4,A100-80GB,1,,3.673,,north,a
,L4,2,,1.2,,north,a
old,K80,1,,0.9,,north,a
slice,L4,0.125,,0.2,,north,a
sold-out,H200,8,,,,north,a
"""


def test_skypilots_prices_are_by_instance_and_zone_and_become_prices_of_a_gpu(admin):
    report = imported(admin, SKYPILOT, "provider=acme&as_of=2026-03-25")
    prices = Price.objects.filter(provider="acme", as_of="2026-03-25")
    assert set(prices.values_list("key", "accelerator", "basis", "usd_per_gpu_hour")) == {
        ("acme-big-north", "a100-sxm-40gb", "on_demand", 3),
        ("acme-big-north-spot", "a100-sxm-40gb", "spot", 1.5),
        ("acme-big-south", "a100-sxm-40gb", "on_demand", 4),
        ("acme-gpu_1x_h100_pcie-north", "h100-pcie", "on_demand", 2.5),
        ("acme-standard_nc24ads_a100_v4-north", "a100-pcie-80gb", "on_demand", 3.673),
        ("acme-l4-north", "l4", "on_demand", 0.6),
    }
    assert prices.get(key="acme-l4-north").notes == "The host is billed apart."
    assert [warning.split(": ")[1] for warning in report["warnings"][:3]] == ["k80.", "slice.", "sold-out."]


def test_a_skypilot_file_needs_its_cloud_and_can_be_cut_to_a_region(admin):
    assert refused(admin, SKYPILOT).startswith("provider:")
    assert "Did you mean 'south'" in refused(admin, SKYPILOT, "provider=acme&region=suoth")
    report = imported(admin, SKYPILOT, "provider=acme&region=South")
    assert [change["key"] for change in report["changes"]] == ["acme-big-south"]
    assert any("undated" in warning for warning in report["warnings"])


def default_usd(api, hardware):
    return api.post("estimates/", TRAINING | {"hardware": hardware}).json()["hardware"]["usd_per_gpu_hour"]


def test_one_rate_of_a_known_provider_in_many_regions_moves_no_default(admin):
    rows = "".join(f"big,H200,8,,28,,region-{number},a\n" for number in range(6))
    report = imported(admin, f"{SKYPILOT.splitlines()[0]}\n{rows}", "provider=nebius")
    assert report["added"] == 6
    assert default_usd(admin, "h200-sxm") == 6.305  # CoreWeave's, the third of five providers.


def test_a_price_with_no_basis_moves_no_default_and_the_import_says_so(admin):
    admin.create("prices/", {"key": "posted", "accelerator": "h200-sxm", "usd_per_gpu_hour": 1})
    [warning] = imported(admin, "key,accelerator,usd_per_gpu_hour\nours,h200-sxm,2")["warnings"]
    assert "no basis" in warning
    assert "ours" in warning
    assert default_usd(admin, "h200-sxm") == 6.305


def test_an_accelerators_first_price_needs_no_basis_to_be_its_default(admin):
    first = {"key": "first", "accelerator": "gaudi2", "usd_per_gpu_hour": 3}
    assert admin.create("prices/", first)["basis"] == "on_demand"
    assert admin.create("prices/", first | {"key": "second", "usd_per_gpu_hour": 1})["basis"] == "reserved"
    assert (admin.send("PUT", "prices/first/", first).json()["basis"], default_usd(admin, "gaudi2")) == ("on_demand", 3)
    admin.delete("prices/first/")
    sheet = "key,accelerator,usd_per_gpu_hour\na,gaudi2,2\nb,gaudi2,6"
    assert (imported(admin, sheet)["warnings"], imported(admin, sheet)["changed"]) == ([], 0)
    assert default_usd(admin, "gaudi2") == 4


def test_a_cluster_with_its_price_in_one_row_becomes_two_entries_and_can_be_repriced(admin):
    sheet = "key,accelerator,gpus_per_node,node_network_gbit_per_gpu,price\nhall,h100-sxm,8,400,2.10"
    assert (imported(admin, sheet)["added"], imported(admin, sheet)["unchanged"]) == (2, 2)
    assert admin.read("clusters/hall/")["price"] == "hall-price"
    assert imported(admin, "key,price\nhall,1.90")["changed"] == 1
    price = admin.read("prices/hall-price/")
    assert (price["usd_per_gpu_hour"], price["accelerator"], price["basis"]) == (1.9, "h100-sxm", "reserved")
