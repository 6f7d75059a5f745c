from playwright.sync_api import expect, sync_playwright

from tests.support.programs import find
from tests.support.site import Installation

NAME = "<b>Bold</b> & <script>alert(1)</script>"
PASSWORD = "a long enough phrase"


def test_a_new_user_signs_in_plans_a_run_and_reads_the_answer(tmp_path):
    chromium = find("chromium", "chromium-browser", "google-chrome")
    with Installation(tmp_path).serving("--examples") as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        faults, requested = [], []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: requested.append(request.url))
        expect.set_options(timeout=60_000)

        page.goto(server.link)
        page.get_by_role("link", name="on 1,024 H100s").click()
        expect(page.get_by_label("Answer")).to_contain_text("1,024")

        page.get_by_role("link", name="Scenarios").click()
        page.get_by_role("link", name="New scenario").click()
        page.get_by_label("Name").fill(NAME)
        page.get_by_label("Model").select_option("llama-3.2-1b")
        page.get_by_label("GPUs").fill("many")
        page.get_by_role("button", name="Save and plan").click()
        expect(page.get_by_label("GPUs")).to_have_attribute("aria-invalid", "true")
        assert "400" in faults.pop()
        page.get_by_label("GPUs").fill("64")
        page.get_by_role("button", name="Save and plan").click()
        expect(page.get_by_label("Answer")).to_contain_text("64")
        expect(page.get_by_role("heading", level=1)).to_have_text(NAME)

        page.set_viewport_size({"width": 360, "height": 740})
        for url in (page.url, server.url, f"{server.url}/scenarios/new/serving/"):
            page.goto(url)
            assert page.locator("html").evaluate("html => html.scrollWidth") <= 360, url
        page.get_by_label("Name").fill("Served")
        page.get_by_role("button", name="Save and plan").click()
        expect(page.get_by_label("Answer")).to_contain_text("token")

        page.get_by_role("link", name="admin").click()
        page.get_by_label("New password", exact=True).fill(PASSWORD)
        page.get_by_label("New password confirmation").fill(PASSWORD)
        page.get_by_role("button", name="Save password").click()
        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Username").fill("Admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("link", name=NAME)).to_be_visible()

        page.get_by_role("link", name="API").click()
        page.locator("#operations-estimates-estimates_create").click()
        expect(page.get_by_role("button", name="Try it out")).to_be_visible()

        assert faults == []
        assert [url for url in requested if not url.startswith((server.url, "data:"))] == []
