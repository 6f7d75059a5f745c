"""A plan's first screen and first printed page, its terms and its commands, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, fits_a_phone, wait_for_charts
from tests.support.specs import FINE_TUNE, OFFLINE, POOLS, PROJECT, RL, SIZED, TRAINING

pytestmark = pytest.mark.long
LAPTOP = {"width": 1280, "height": 800}
PRINTED = {"width": 687, "height": 950}
"""Within the margins, A4 is this narrow and Letter this short."""


def plan_path(site, name, spec):
    scenario = site.api.create("scenarios/", {"name": name, "spec": spec})
    return f"/plans/{site.api.finished_plan(scenario)['id']}/"


def test_what_to_book_and_the_caveat_need_no_scrolling_on_a_laptop_a_phone_or_paper(site, visit):
    page = visit()
    for number, spec in enumerate((TRAINING, FINE_TUNE, RL, SIZED, OFFLINE, PROJECT)):
        page.goto(plan_path(site, f"A name that takes two lines on a phone, {number}", spec))
        booking = page.get_by_role("region", name="What to book")
        for media, size in (("screen", LAPTOP), ("screen", PHONE), ("print", PRINTED)):
            page.emulate_media(media=media)
            page.set_viewport_size(size)
            expect(booking.locator(".tiles")).to_be_in_viewport(ratio=0.99)
            expect(booking.locator(".notice", has_text="Main caveat")).to_be_in_viewport(ratio=0.99)


def test_a_term_opens_by_keyboard_and_by_touch_without_scripts_and_is_printed(site, visit):
    page = visit(plan_path(site, "Terms", TRAINING), java_script_enabled=False, has_touch=True)
    term, meaning = page.get_by_role("button", name="MFU", exact=True), page.get_by_text("Model FLOPs utilization")
    expect(meaning).to_be_hidden()
    term.press("Enter")
    expect(meaning).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(meaning).to_be_hidden()
    page.set_viewport_size(PHONE)
    term.tap()
    expect(meaning).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("Escape")
    page.emulate_media(media="print")
    expect(meaning).to_be_visible()


def test_each_pools_command_is_copied_alone(site, visit):
    page = visit(plan_path(site, "Two pools", POOLS), permissions=["clipboard-read", "clipboard-write"])
    decode = page.locator(".command", has_text="3 times: once for each decode server")
    decode.get_by_role("button", name="Copy").click()
    expect(decode.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == decode.locator("pre").text_content()
    assert fits_a_phone(page)


def test_a_short_fine_tune_is_charted_in_minutes(site, visit):
    page = visit(plan_path(site, "Short", FINE_TUNE))
    expect(page.get_by_role("heading", name="Minutes against GPUs")).to_be_visible()
    drawn = " ".join(wait_for_charts(page).all_text_contents())
    assert (drawn.count("Minutes"), re.findall(r"Days|\de[-−+]\d", drawn)) == (2, [])


def test_a_matmul_past_a_wave_names_it_and_draws_the_columns_first(visit):
    page = visit("/explore/?hardware=a100-sxm-80gb&m=2304&k=4096&n=1544")
    expect(page.get_by_label("Answer")).to_contain_text("An extra wave makes a step in the time. At n = 1,536")
    expect(wait_for_charts(page).first).to_contain_text("Columns, n")
    expect(page.get_by_role("group", name="Nearest better shapes, with tiles of 64×64")).to_contain_text("n 1,536")
