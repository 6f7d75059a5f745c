import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, wait_for_charts

NAME = '<b>Bold</b> & "<script>alert(1)</script>'


def test_a_researcher_plans_a_run_reads_it_and_changes_it(visit):
    page = visit(user="researcher")
    page.get_by_role("link", name="New scenario").click()
    page.get_by_role("link", name="Pre-train").first.click()
    estimate, gpus = page.get_by_label("Live estimate"), page.get_by_label("GPUs", exact=True)
    page.get_by_role("combobox", name="Model", exact=True).fill("llama-3.2-1b")
    page.get_by_label("Deadline in days").fill("")
    gpus.fill("many")
    expect(gpus).to_have_accessible_description(re.compile("Cannot read 'many'"))
    expect(gpus).to_have_attribute("aria-invalid", "true")
    gpus.fill("8")
    page.get_by_label("Tokens", exact=True).fill("1.5T")
    expect(estimate).to_contain_text("Llama 3.2 1B on 1.5T tokens")
    expect(gpus).to_have_attribute("aria-invalid", "false")
    sentence = estimate.locator(".sentence").inner_text()

    page.get_by_label("Name").fill(NAME)
    page.get_by_label("Name").press("Enter")
    expect(page.get_by_role("region", name="Answer")).to_contain_text(sentence)
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
    expect(page.locator(".plot > svg")).to_have_count(6)
    page.get_by_text("FLOPs by 6ND").press("Enter")
    expect(page.get_by_text("= 6 × 1.24e9 × 1.5e12")).to_be_visible()
    assert fits_a_phone(page)

    page.get_by_role("link", name="Edit", exact=True).click()
    assert fits_a_phone(page)
    gpus.fill("16")
    page.get_by_role("button", name="YAML").click()
    expect(page.get_by_label("YAML or JSON")).to_have_value(re.compile("gpus: 16"))
    page.get_by_role("button", name="Save and plan").click()
    expect(page.get_by_role("region", name="Answer")).to_contain_text("16 × NVIDIA")
    page.get_by_role("group", name="This scenario's plans").get_by_role("link", name=re.compile("^Plan")).click()
    expect(page.get_by_role("region", name="Answer")).to_contain_text(sentence)


@pytest.mark.long
def test_a_refused_fetch_says_why_until_the_next_change(visit):
    page = visit("/scenarios/new/training/?model=llama-3.2-1b")
    page.get_by_label("Hugging Face", exact=True).check()
    model = page.get_by_label("Hugging Face model")
    model.fill("not an id")
    model.press("Enter")
    expect(page.get_by_label("Live estimate")).to_contain_text("It will follow your next change")
    expect(model).to_have_accessible_description(re.compile("not a Hugging Face id"))
    visit.expect_refusal(400)
    model.fill("lab/tiny")
    expect(page.get_by_label("Live estimate")).to_contain_text("Fetch the config of lab/tiny")


def test_a_service_is_sized_and_its_charts_follow_the_colour_scheme(visit):
    page = visit("/scenarios/new/serving/?model=llama-3.2-1b")
    page.get_by_role("button", name="Save and plan").click()
    expect(page.get_by_role("region", name="Answer")).to_contain_text("20 requests a second")
    expect(page.locator(".plot > svg")).to_have_count(7)
    label = page.locator(".plot text", has_text="KV limit").last
    light = label.evaluate("text => getComputedStyle(text).fill")
    page.emulate_media(color_scheme="dark")
    expect(label).not_to_have_css("fill", light)
    page.emulate_media(media="print")
    expect(label).to_have_css("fill", light)


@pytest.mark.long
def test_a_matmuls_answer_follows_the_typing_into_its_address(visit):
    page = visit("/explore/")
    rows = page.get_by_label("Rows, m")
    rows.fill("tall")
    expect(rows).to_have_accessible_description(re.compile("Cannot read"))
    rows.fill("8")
    expect(page.get_by_role("region", name="Answer")).to_contain_text("memory-bound")
    expect(rows).to_be_focused()
    expect(wait_for_charts(page)).to_have_count(3)
    assert "m=8&" in page.url


def test_a_name_that_holds_html_stays_text_in_a_chart(visit, site):
    sheet = {"key": "markup", "name": '<b>"x\\</b>', "memory_gb": 1, "memory_bandwidth_gb_s": 900, "bf16_tflops": 900}
    site.api.create("accelerators/", sheet)
    site.api.create("prices/", {"key": "markup-price", "accelerator": "markup", "usd_per_gpu_hour": 0.01})
    page = visit("/explore/hardware/")
    expect(wait_for_charts(page).first).to_contain_text(sheet["name"])
    expect(page.locator("main b")).to_have_count(0)


@pytest.mark.long
def test_the_explore_pages_fit_a_phone(visit):
    page = visit()
    for path in ("", "chain/", "precision/", "hardware/", "hardware/h100-sxm/", "models/", "models/deepseek-v3/"):
        page.goto(f"/explore/{path}")
        assert fits_a_phone(page), path
