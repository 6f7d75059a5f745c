import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE

pytestmark = pytest.mark.long


def test_a_fine_tune_is_planned_on_a_pool_by_keyboard_and_its_name_follows_it(visit):
    pool = {"slug": "picked", "name": "Picked", "accelerator": "h200-sxm", "gpus": 64, "usd_per_gpu_hour": 1.75}
    visit.site.api.create("pools/", pool)
    page = visit("/scenarios/new/")
    page.get_by_role("link", name="Fine-tune").press("Enter")
    model, hardware = (page.get_by_role("combobox", name=name, exact=True) for name in ("Model", "Hardware"))
    for field, typed, picked in ((model, "1b llama", "Llama 3.2 1B"), (hardware, "pool pick", "Pool: Picked")):
        field.focus()
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
        expect(field).to_have_value(picked)
    expect(page.get_by_label("Live estimate")).to_contain_text("8 × NVIDIA H200")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Fine-tune Llama 3.2 1B on NVIDIA H200")
    expect(page.get_by_role("main")).to_contain_text("$1.75")

    page.get_by_role("link", name="Edit", exact=True).click()
    hardware.fill("a100")
    expect(page.get_by_role("option", selected=True, name="A100")).to_have_text("NVIDIA A100 SXM4 80GB")
    hardware.press("Enter")
    page.get_by_label("Price per GPU-hour").fill("$2.50")
    page.get_by_role("button", name="Save and plan").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("on NVIDIA A100")
    expect(page.get_by_role("main")).to_contain_text("$2.50")


def test_on_a_phone_the_answer_stays_in_view_and_tabs_keep_what_was_typed(visit):
    page = visit("/scenarios/new/training/?model=llama-3.2-1b", viewport=PHONE)
    page.get_by_label("Deadline in days").fill("")
    page.get_by_label("GPUs", exact=True).fill("24")
    expect(page.locator("#glance")).to_contain_text("Book 32 GPUs")  # A long run also holds a spare node of 8.
    expect(page.locator("#glance")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("GPUs", exact=True)).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Serve", exact=True).click()
    page.get_by_label("Per-token target").fill("40 ms")
    page.get_by_role("button", name="Pre-train").click()
    expect(page.get_by_label("GPUs", exact=True)).to_have_value("24")
    page.get_by_role("button", name="Serve", exact=True).click()
    expect(page.get_by_label("Per-token target")).to_have_value("40 ms")
