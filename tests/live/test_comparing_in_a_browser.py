"""Comparing and sweeping in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, wait_for_charts
from tests.support.downloads import rows_of
from tests.support.specs import FINE_TUNE, TRAINING

HTML = "<img src=x onerror=alert(1)></script>"


def downloaded_rows(page, file="CSV"):
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download {file}").click()
    return rows_of(download.value.path().read_bytes())


def planned(site, name, spec):
    scenario = site.api.create("scenarios/", {"name": name, "spec": spec})
    site.api.finished_plan(scenario)
    return scenario


def priced_chip(site, key, usd):
    """An accelerator that no other test uses, so that its price can be changed."""
    site.api.create("accelerators/", {"key": key, "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 900})
    site.api.create("prices/", {"key": key, "accelerator": key, "usd_per_gpu_hour": usd})
    return key


def test_find_tick_compare_and_download(visit, site):
    for name, gpus in ((f"Duel {HTML}", 8), ("Duel, doubled", 16)):
        planned(site, name, TRAINING | {"gpus": gpus})
    page = visit("/")
    page.get_by_role("searchbox").fill("duel")
    ticks = page.get_by_role("checkbox", name="Compare")
    expect(ticks).to_have_count(2)
    for tick in ticks.all():
        tick.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".answer")).to_contain_text("“Duel, doubled” is the fastest")
    page.get_by_role("link", name="Make baseline").click()
    expect(page.locator(".compared tbody tr").first).to_contain_text(f"faster than “Duel {HTML}”")

    wait_for_charts(page).locator(".mark-symbol.role-mark path").last.hover(force=True)
    expect(page.locator("#vg-tooltip-element")).to_contain_text(HTML)
    assert page.locator("img[src=x]").count() == 0
    doubled, single = downloaded_rows(page)
    assert (doubled["Input: GPUs"], single["Scenario"], single["Marks"]) == ("16", f"Duel {HTML}", "Cheapest; Baseline")
    assert fits_a_phone(page)


def test_sweep_watch_and_save_a_point(visit, site):
    scenario = site.api.create("scenarios/", {"name": "To be swept", "spec": TRAINING})
    sheet = {"key": "swept-chip", "name": HTML, "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 100}
    site.api.create("accelerators/", sheet)
    site.api.finished_plan(scenario)
    page = visit(f"/scenarios/{scenario['id']}/")
    page.get_by_role("main").get_by_role("link", name="Sweep", exact=True).click()
    page.locator("[name=values_0]").fill("8-32")
    page.locator("[name=field_1]").select_option(label="Hardware")
    page.locator("[name=values_1]").fill("H100, H200, swept-chop")
    expect(page.locator("#id_values_1_errors")).to_contain_text("Unknown hardware")
    page.get_by_role("link", name="(swept-chip)").click()
    expect(page.locator("#preview")).to_contain_text("9 points")
    page.get_by_role("button", name="Start the sweep").click()

    expect(page.locator("#progress .badge")).to_have_text("Done")
    expect(page.locator("#progress")).to_have_text(re.compile(r"9 points\s*$"))
    expect(wait_for_charts(page)).to_contain_text("NVIDIA H100")
    assert page.locator("img[src=x]").count() == 0
    assert [row["Input: GPUs"] for row in downloaded_rows(page)] == ["8"] * 3 + ["16"] * 3 + ["32"] * 3
    assert fits_a_phone(page)
    assert page.get_by_role("group", name="Points").evaluate("table => table.scrollWidth <= table.clientWidth")
    expect(page.locator(".points td[data-label=Cost]").first).to_be_visible()
    page.get_by_role("button", name="Save point 7 as a scenario").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("To be swept (GPUs: 32; hardware: NVIDIA H100")


@pytest.mark.long
def test_a_large_sweep_shows_partial_results_and_is_cancelled(visit, site):
    scenario = site.api.create("scenarios/", {"name": "Swept at length", "spec": TRAINING})
    vary = {"tokens": {"first": "1B", "last": "10T", "step": "1B"}}
    page = visit(f"/sweeps/{site.api.create('sweeps/', {'scenario': scenario['id'], 'vary': vary})['id']}/")
    expect(page.locator("table.points")).to_be_visible()
    meanwhile = site.api.create("scenarios/", {"name": "Planned meanwhile", "spec": TRAINING})
    assert site.api.finished_plan(meanwhile)["status"] == "done"
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#progress")).to_contain_text(re.compile(r"Cancelled\s+[\d,]+ of 10,000 points"))
    expect(page.locator("table.points")).to_be_visible()


@pytest.mark.long
def test_a_new_price_is_marked_everywhere_and_one_click_mends_each_page(visit, site):
    chips = [priced_chip(site, "lark-chip", 1), priced_chip(site, "wren-chip", 2)]
    lark, wren = (planned(site, f"Repriced {chip}", TRAINING | {"hardware": chip}) for chip in chips)
    sweep = site.api.create("sweeps/", {"scenario": lark["id"], "vary": {"hardware": chips}})
    site.api.send("PATCH", "prices/lark-chip/", {"usd_per_gpu_hour": 9})

    page = visit(f"/compare/?scenarios={lark['id']},{wren['id']}")
    expect(page.locator(".answer")).to_contain_text(re.compile("lark-chip” is both .* Out of date"))
    expect(wait_for_charts(page)).to_contain_text("Out of date")
    page.get_by_role("button", name="Run it again").click()
    expect(page.locator(".why h2")).to_have_text("Why “Repriced wren-chip” is the cheapest")

    page.goto(f"/sweeps/{sweep['id']}/")
    expect(page.get_by_label("Out of date")).to_contain_text("from $1.00 to $9.00")
    page.get_by_role("button", name="Run it again").click()
    expect(page.locator(".answer")).to_contain_text("the cheapest is point 2")

    for chip in chips:
        site.api.send("PATCH", f"prices/{chip}/", {"usd_per_gpu_hour": 5})
    page.goto("/?search=repriced")
    expect(page.locator("tbody").get_by_text("Out of date")).to_have_count(2)
    page.get_by_role("button", name="Run them all again").click()
    expect(page.get_by_role("status")).to_contain_text("2 plans are being run again")
    expect(page.get_by_role("searchbox")).to_have_value("repriced")
    expect(page.get_by_text("Out of date")).to_have_count(0)


@pytest.mark.long
def test_ticks_outlast_searches_and_three_gpus_are_explained_by_name(visit, site):
    for name, hardware in (("Ibis", "aws-p5"), ("Jay", "a100"), ("Kite", "mi300x")):
        planned(site, f"Ticked {name}", FINE_TUNE | {"hardware": hardware})
    big = planned(site, "Ticked Moa", TRAINING | {"model": "llama-3.1-405b", "hardware": "l4"})
    page = visit("/")
    for words, name in (("h100", "Ibis"), ("NVIDIA A100", "Jay"), ("amd training", "Kite"), ("does not fit", "Moa")):
        page.get_by_role("searchbox").fill(f"ticked {words}")
        expect(page.locator("tbody th a")).to_have_text([f"Ticked {name}"])
        page.get_by_label(f"Compare Ticked {name}").press("Space")
    assert [row["Scenario"] for row in downloaded_rows(page, "XLSX")] == ["Ticked Moa"]
    page.get_by_role("searchbox").fill("ticked")
    with page.expect_navigation(url=re.compile("search=ticked&")):
        page.get_by_role("searchbox").press("Enter")
    expect(page.locator("tbody input:checked")).to_have_count(4)
    page.get_by_role("button", name="Compare").press("Enter")

    expect(page.locator(".why li")).to_have_text([re.compile("It costs .* less than “Ticked .*GPU-hour")] * 2)
    expect(wait_for_charts(page)).to_contain_text("Minutes")
    (too_big,) = (row for row in downloaded_rows(page, "XLSX") if row["Scenario"] == "Ticked Moa")
    assert (too_big["Marks"], too_big["Time (minutes)"], too_big["Cost (USD)"]) == ("Does not fit", None, None)
    site.api.send("DELETE", f"scenarios/{big['id']}/")
    page.reload()
    expect(page.get_by_role("main")).to_contain_text("has been deleted. The rest are shown.")
    expect(page.locator(".compared tbody tr")).to_have_count(3)


@pytest.mark.long
def test_an_earlier_plan_is_cloned_compared_and_swept_with_its_own_price(visit, site):
    scenario = planned(site, "Rook", TRAINING | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 1}})
    site.api.send("PATCH", f"scenarios/{scenario['id']}/", {"spec": TRAINING | {"hardware": "l40s"}})
    earlier = f"/plans/{scenario['plan']['id']}/"
    page = visit(earlier)
    page.get_by_role("link", name="Compare", exact=True).click()
    expect(page.get_by_role("link", name="“Rook”")).to_have_attribute("href", earlier)
    page.goto(earlier)
    page.get_by_role("button", name="Clone").click()
    expect(page.locator("pre.spec")).to_contain_text("usd_per_gpu_hour: 1")

    page.goto(earlier)
    page.get_by_role("main").get_by_role("link", name="Sweep", exact=True).click()
    keep = page.get_by_label("Keep it for NVIDIA H100")
    expect(keep).to_be_hidden()
    page.locator("[name=field_0]").select_option(label="Hardware")
    page.locator("[name=values_0]").fill("H100, B200")
    expect(keep).to_be_checked()
    expect(page.locator("#preview")).to_contain_text("$1.00 a GPU-hour, your own price")
    page.get_by_role("button", name="Start the sweep").click()
    expect(page.locator(".answer").last).to_contain_text("The cheapest is point 1")
    expect(page.locator(".points td[data-label='A GPU-hour']").first).to_have_text("$1.00")
