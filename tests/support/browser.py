"""The site in real Chromium. The fixtures are in tests/live/conftest.py."""

import re
from functools import cached_property

import requests
from playwright.sync_api import expect

PATIENCE_MS = 60_000
PHONE = {"width": 360, "height": 740}


class Site:
    def __init__(self, installation, server):
        self.installation, self.url = installation, server.url
        self._cookies = {"admin": self._follow(server.link)}

    @cached_property
    def api(self):
        """The API, as an admin."""
        return self.installation.client(self.url)

    def cookies(self, username, role):
        """Signs the user in, creating them if need be."""
        if username not in self._cookies:
            printed = self.installation.run("user", "link", username, "--role", role, check=True).stdout
            self._cookies[username] = self._follow(self.url + re.search(r"/sign-in/\S+", printed)[0])
        return self._cookies[username]

    def _follow(self, link):
        cookies = requests.get(link, allow_redirects=False, timeout=60).cookies
        return [{"name": cookie.name, "value": cookie.value, "url": self.url} for cookie in cookies]


class Visit:
    def __init__(self, site, browser):
        self.site, self.browser = site, browser
        self.faults, self._contexts = [], []

    def __call__(self, path="/", *, user="admin", role="member", **options):
        """The options are those of a Playwright context, such as `viewport` and `color_scheme`."""
        context = self.browser.new_context(base_url=self.site.url, **options)
        context.set_default_timeout(PATIENCE_MS)
        context.add_cookies(self.site.cookies(user, role))
        self._contexts.append(context)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", self._check_host)
        page.goto(path)
        return page

    def expect_refusal(self, status):
        """Chromium logs a page that comes with an error status, as a refused form does."""
        assert f"status of {status}" in self.faults.pop()

    def close(self):
        for context in self._contexts:
            context.close()

    def _check_host(self, request):
        if not request.url.startswith((self.site.url, "data:")):
            self.faults.append(f"The page asked for {request.url}")


def wait_for_charts(page):
    """Gives the page's charts, once all are drawn."""
    expect(page.locator(".plot:visible:not([data-drawn])")).to_have_count(0)
    return page.locator(".plot > svg")


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    wait_for_charts(page)
    return page.locator("html").evaluate("html => html.scrollWidth") <= PHONE["width"]
