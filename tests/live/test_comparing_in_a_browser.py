"""Comparing and sweeping in real Chromium."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, wait_for_charts
from tests.support.specs import TRAINING

HTML = "<img src=x onerror=alert(1)></script>"


def downloaded_rows(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    return list(csv.DictReader(download.value.path().read_text().splitlines()))


def test_find_tick_compare_and_download(visit, site):
    for name, gpus in ((f"Duel {HTML}", 8), ("Duel, doubled", 16)):
        site.api.finished_plan(site.api.create("scenarios/", {"name": name, "spec": TRAINING | {"gpus": gpus}}))
    page = visit("/")
    page.get_by_role("searchbox").fill("duel")
    ticks = page.get_by_role("checkbox", name="Compare")
    expect(ticks).to_have_count(2)
    for tick in ticks.all():
        tick.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".answer")).to_contain_text("A is the fastest")
    page.get_by_role("link", name="Make B the baseline").click()
    expect(page.locator(".compared tbody tr").first).to_contain_text("faster than B")

    wait_for_charts(page).locator(".mark-symbol.role-mark path").last.hover(force=True)
    expect(page.locator("#vg-tooltip-element")).to_contain_text(HTML)
    assert page.locator("img[src=x]").count() == 0
    doubled, single = downloaded_rows(page)
    assert (doubled["changed_inputs"], single["scenario"], single["days_ratio"]) == ("gpus 16", f"Duel {HTML}", "1.0")
    assert fits_a_phone(page)


def test_sweep_watch_and_save_a_point(visit, site):
    scenario = site.api.create("scenarios/", {"name": "To be swept", "spec": TRAINING})
    sheet = {"key": "swept-chip", "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 100}
    site.api.create("accelerators/", sheet)
    site.api.finished_plan(scenario)
    page = visit(f"/scenarios/{scenario['id']}/")
    page.get_by_role("main").get_by_role("link", name="Sweep", exact=True).click()
    page.locator("[name=values_0]").fill("8 to 32 x2")
    page.locator("[name=field_1]").select_option("hardware")
    page.locator("[name=values_1]").fill(f'[h100-sxm, swept-chip, "{HTML}"]')
    expect(page.locator("#preview")).to_contain_text("9 points")
    page.get_by_role("button", name="Start the sweep").click()

    expect(page.locator("#progress .badge")).to_have_text("Done")
    expect(page.locator("#progress")).to_contain_text("9 points, 3 with an error")
    expect(wait_for_charts(page)).to_contain_text("h100-sxm")
    assert page.locator("img[src=x]").count() == 0
    assert [row["spec.gpus"] for row in downloaded_rows(page)] == ["8"] * 3 + ["16"] * 3 + ["32"] * 3
    assert fits_a_phone(page)
    page.get_by_role("button", name="Save point 7 as a scenario").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("To be swept (gpus 32, hardware h100-sxm)")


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
