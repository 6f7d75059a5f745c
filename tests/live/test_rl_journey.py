import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, wait_for_charts


@pytest.mark.long
def test_a_researcher_plans_rl_and_takes_its_advice(visit):
    page = visit(user="researcher")
    page.get_by_role("link", name="New scenario").click()
    page.get_by_role("link", name=re.compile(r"^RL\b")).click()
    estimate, pool = page.get_by_label("Live estimate"), page.get_by_label("Rollout GPUs")
    expect(estimate).to_contain_text("steps of GRPO")
    page.get_by_label("Length cap").fill("100")
    expect(page.get_by_label("Length cap")).to_have_accessible_description(re.compile("at least 4,500"))
    page.get_by_label("Length cap").fill("16k")
    page.locator("summary", has_text="The rollout engine").click()
    pool.fill("auto")
    expect(pool).to_have_attribute("aria-invalid", "false")
    page.get_by_role("button", name="Save and plan").click()
    expect(page.get_by_role("region", name="Answer")).to_contain_text("This is the better placement")
    expect(wait_for_charts(page)).to_have_count(2)
    assert fits_a_phone(page)
