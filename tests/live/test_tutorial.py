"""The tutorial, followed word for word in Chromium on a demo that nobody else has touched."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS
from tests.support.manual import DOCS, blocks
from tests.support.site import Installation

TUTORIAL = DOCS / "tutorial.md"
TEXT = " ".join(TUTORIAL.read_text(encoding="utf-8").split())
QUOTES = re.findall(r"^> (.*)", TUTORIAL.read_text(encoding="utf-8"), re.MULTILINE)


class Window:
    """A browser window, in which one can press and type only what the tutorial names."""

    def __init__(self, browser, link):
        self.page = browser.new_context().new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.goto(link)

    def press(self, *names):
        for name in names:
            assert f"**{name}**" in TEXT
            # A link may go on with a count or a description.
            begins = re.compile(rf"^{re.escape(name)}\b")
            self.page.get_by_role("link", name=begins).or_(self.page.get_by_role("button", name=begins)).first.click()

    def field(self, label):
        assert f"**{label}**" in TEXT
        return self.page.get_by_label(label, exact=True)

    def type(self, label, text):
        assert f"`{text}`" in TEXT
        self.field(label).fill(text)

    def pick(self, label, text):
        self.type(label, text)
        self.field(label).press("Enter")


@pytest.mark.long
def test_the_tutorial_goes_from_a_fresh_demo_to_a_chargeback(browser, tmp_path):
    installation, quotes = Installation(tmp_path), iter(QUOTES)

    def read(place, count=1):
        for _ in range(count):
            expect(place).to_contain_text(next(quotes))

    with installation.serving("--demo") as server:
        mine = Window(browser, server.link)
        mine.press("Account", "Teams", "Add a team")
        mine.type("Name", "My team")
        mine.type("Slug", "my-team")
        mine.field("admin").check()
        mine.press("Save")

        mine.press("Scenarios", "New scenario", "Pre-train")
        mine.pick("Model", "llama 3.1 8b")
        mine.type("Tokens", "500B")
        mine.pick("Hardware", "demo h100")
        mine.field("Deadline in days").clear()
        mine.type("GPUs", "64")
        read(mine.page.get_by_label("Live estimate"))
        mine.type("Name", "My first model")
        mine.field("Team").select_option(label="My team")
        mine.press("Save and plan")
        expect(mine.page.get_by_role("heading", level=1)).to_have_text("My first model")
        read(mine.field("What to book"), 3)

        mine.press("Request GPUs")
        mine.field("Start (UTC)").fill("2030-03-01T00:00")
        mine.press("Submit for review")
        read(mine.page.get_by_label("The check"), 2)

        _, *arguments = shlex.split(blocks(TUTORIAL, "sh")[1])
        link = installation.run(*arguments, check=True).stdout.strip()
        adas = Window(browser, link.replace("http://127.0.0.1:8000", server.url))
        adas.press("Capacity", "Review queue", "My first model", "Approve")
        expect(adas.page.get_by_role("status")).to_contain_text("is approved")
        read(adas.page.get_by_role("main"))

        mine.press("Capacity", "Chargeback")
        mine.field("First month").fill("2030-03")
        mine.field("Last month").fill("2030-03")
        mine.press("Show")
        row = mine.page.get_by_label("Charged, by team and month").get_by_role("row", name="My team")
        read(row)
        expect(row).to_contain_text(f"${72 * 265 * 2.20:,.2f}")
        assert list(quotes) == []
        assert installation.run("demo", "remove", check=True).stdout.count("Kept the pool") == 1
