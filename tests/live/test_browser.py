import pytest
from playwright.sync_api import expect

PASSWORD = "a long enough phrase"


@pytest.mark.long
def test_a_user_chooses_a_password_and_signs_in_with_it(visit):
    page = visit("/password/", user="forgetful")
    page.get_by_label("New password", exact=True).fill(PASSWORD)
    page.get_by_label("New password confirmation").fill(PASSWORD)
    page.get_by_role("button", name="Save password").click()
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Username").fill("Forgetful")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("navigation", name="Site")).to_be_visible()


@pytest.mark.long
def test_the_api_reference_opens_under_the_sites_policy(visit):
    page = visit()
    page.get_by_role("link", name="API", exact=True).click()
    page.locator("#operations-tag-estimates").click()
    page.locator("#operations-estimates-estimates_create").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
