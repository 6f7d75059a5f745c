import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone
from tests.support.specs import OFFLINE, SERVING, TRAINING

pytestmark = pytest.mark.long
NAME = "<b>Half</b> a year"


def printed_pages(page):
    return [len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) for paper in ("A4", "Letter")]


def test_a_lead_builds_a_project_from_saved_scenarios_prints_it_and_changes_it(site, visit):
    for name, spec in (("Tern run", TRAINING), ("Tern evaluation", OFFLINE), ("Tern service", SERVING)):
        site.api.create("scenarios/", {"name": name, "spec": spec})
    page = visit("/?search=tern", user="lead")
    for name in ("Tern run", "Tern evaluation"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Make a project").click()
    estimate = page.get_by_label("Live estimate")
    first, second, third = (page.get_by_role("group", name=f"Stage {place}", exact=True) for place in (1, 2, 3))
    first.get_by_label("Stage name").fill(NAME)
    expect(second.get_by_label(NAME)).to_be_checked()
    first.get_by_label("Runs").fill("3")
    expect(estimate).to_contain_text("on up to 24 GPUs")

    page.get_by_label("Add a saved scenario").select_option(label="Tern service")
    page.get_by_role("button", name="Add as a stage").press("Enter")
    expect(third.get_by_label("Stage name")).to_be_focused()
    expect(third.get_by_label("Runs")).to_be_hidden()
    expect(third.get_by_label("Days kept up")).to_have_value("30")
    first.get_by_label("Tern service").check()
    expect(estimate).to_contain_text("wait in a circle")
    first.get_by_label("Tern service").uncheck()
    page.get_by_label("GPU cap").fill("16")
    expect(estimate).to_contain_text("on up to 16 GPUs")
    sentence = estimate.locator(".sentence").inner_text()
    assert fits_a_phone(page)
    page.get_by_label("GPU cap").press("Enter")

    expect(page.get_by_label("Answer")).to_contain_text(sentence)
    assert fits_a_phone(page)
    assert printed_pages(page) == [1, 1]
    page.get_by_role("link", name=NAME, exact=True).click()
    expect(page.get_by_label("Answer")).to_contain_text("Training Llama 3.2 1B on 1T tokens")
    page.get_by_role("link", name="Back to the project").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_role("button", name="Remove stage 2").click()
    expect(second.get_by_label(NAME)).to_be_checked()
    page.get_by_role("button", name="Save and plan").click()
    expect(page.get_by_label("Answer")).to_contain_text("This project of 2 stages")
    page.get_by_role("link", name=re.compile("Compare with plan")).click()
    expect(page.get_by_role("group", name="Inputs that differ")).to_contain_text("Stage “Tern evaluation”")


def test_twenty_stages_print_on_one_page(site, visit):
    stages = [
        {"name": f"A stage with a long name, number {n} of twenty", "spec": TRAINING, "runs": 2, "contingency": 0.1}
        for n in range(19)
    ]
    spec = {"kind": "project", "max_gpus": 64, "stages": [*stages, {"name": "API", "spec": SERVING, "days": 400}]}
    scenario = site.api.create("scenarios/", {"name": "Twenty stages", "spec": spec})
    page = visit(f"/plans/{site.api.finished_plan(scenario)['id']}/")
    expect(page.locator(".timeline tbody tr")).to_have_count(21)
    assert printed_pages(page) == [1, 1]
