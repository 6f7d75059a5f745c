import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone
from tests.support.projects import service

NAME, STAGE = '<img src=x onerror="alert(1)">', "<b>first</b>"


@pytest.mark.long
def test_a_project_is_placed_filed_flagged_and_approved_together(visit, site):
    page = visit(user="project-lead")
    site.api.create("teams/", {"slug": "staged", "name": "Staged", "members": ["project-lead"]})
    site.api.create("pools/", {"slug": "staged", "name": "Staged", "accelerator": "l40s", "gpus": 8})
    stages = [service(STAGE, 10, hardware="l40s"), service("second", 5, STAGE, hardware="l40s")]
    spec = {"kind": "project", "stages": stages}
    scenario = site.api.create("scenarios/", {"name": NAME, "spec": spec, "team": "staged"})
    page.goto(f"/scenarios/{scenario['id']}/")
    page.get_by_role("link", name="When can I have it?").click()
    page.get_by_label("Not before").fill("2040-03-01T00:00")
    page.get_by_role("button", name="Place again").click()
    expect(page.get_by_text("The project should run")).to_contain_text("from 2040-03-01 to 2040-03-16")
    assert fits_a_phone(page)
    page.get_by_role("button", name="Submit all for review").click()
    expect(page.get_by_text("In review", exact=True)).to_have_count(2)

    page = visit("/requests/queue/", user="project-reviewer", role="reviewer")
    page.get_by_role("link", name=STAGE, exact=True).click()
    page.get_by_text("Grant less, or later").click()
    page.get_by_label("Start").fill("2040-03-05T00:00")
    expect(page.get_by_label("The check")).to_contain_text("still be running at the start of 'second'")
    page.get_by_role("button", name="Approve", exact=True).click()
    page.get_by_role("link", name="See the project’s timeline").click()
    second = page.get_by_role("row").filter(has=page.get_by_role("link", name="second"))
    expect(second).to_contain_text("Out of order")
    assert fits_a_phone(page)
    page.get_by_role("button", name="Approve all at the earliest fit").click()
    expect(second).to_contain_text("2040-03-20")
    expect(page.get_by_text("Out of order")).to_have_count(0)
    expect(page.locator("main :is(b, img)")).to_have_count(0)
