"""One running site for all the browser tests. They share its data, so each names its own things."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import PATIENCE_MS, Site, Visit
from tests.support.programs import find
from tests.support.site import Installation


@pytest.fixture(scope="session")
def chromium():
    return find("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def site(chromium, tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("site"))
    with installation.serving("--demo") as server:
        yield Site(installation, server)


@pytest.fixture(scope="module")
def browser(chromium):
    """Not for the whole session: Django refuses to use the database while Playwright's event loop runs."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(site, browser):
    """Opens a page as a signed-in user. The test fails if any page logs an error or asks another host for anything."""
    visit = Visit(site, browser)
    yield visit
    visit.close()
    assert visit.faults == []
