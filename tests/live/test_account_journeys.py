import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, wait_for_charts
from tests.support.measured import SETTINGS, steps_csv
from tests.support.provider import running_provider
from tests.support.site import Installation


@pytest.mark.long
def test_measured_runs_become_a_calibration_with_the_file_chosen_once(visit, site):
    nodes = {"accelerator": "h100-sxm", "gpus_per_node": 8, "node_network_gbit_per_gpu": 400}
    site.api.create("clusters/", {"key": "measured-hall", "name": "<b>Hall</b>", **nodes})
    page = visit("/calibration/")
    page.get_by_role("link", name="<b>Hall</b>").click()
    page.get_by_role("link", name="Record runs").click()
    page.get_by_label("Files").set_input_files(
        {"name": "steps.csv", "mimeType": "text/csv", "buffer": steps_csv(1.3).encode()}
    )
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_label("Use steps.csv")).to_be_checked()
    visit.expect_refusal(400)

    page.get_by_label("Model").select_option(SETTINGS["model"])
    for name in ("precision", "seq_len", "tp", "pp"):
        page.locator(f"[name={name}]").fill(str(SETTINGS[name]))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Record", exact=True).click()
    page.get_by_role("button", name="Fit and switch on").click()
    expect(page.get_by_text("New plans on measured-hall use version 1.")).to_be_visible()
    expect(wait_for_charts(page)).to_have_count(1)
    assert fits_a_phone(page)


@pytest.mark.long
def test_single_sign_on_leaves_the_site_and_comes_back_under_its_policy(browser, tmp_path):
    with running_provider() as provider:
        provider.claims = {"sub": "7001", "email": "rita@example.com", "email_verified": True}
        installation = Installation(tmp_path, **provider.environment, RIDGELINE_OIDC_SIGN_UP_DOMAINS="example.com")
        with installation.serving("--workers", "1") as server, browser.new_page() as page:
            page.goto(f"{server.url}/account/", timeout=60_000)
            page.get_by_role("button", name="Continue with Company ID").click()
            expect(page.get_by_role("heading", name="rita@example.com")).to_be_visible()
