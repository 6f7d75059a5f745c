"""Reading pages as a browser would, for tests that use Django's client."""

import json
import math
import re
from html import unescape
from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.select, self.textarea = {}, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "input" and (attrs.get("type") not in ("radio", "checkbox") or "checked" in attrs):
            self.values[attrs["name"]] = attrs.get("value") or ""
        elif tag == "select":
            self.select = attrs["name"]
        elif tag == "option" and ("selected" in attrs or self.select not in self.values):
            self.values[self.select] = attrs["value"] or ""
        elif tag == "textarea":
            self.textarea = attrs["name"]

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea] = data.removeprefix("\n").replace("\n", "\r\n")
            self.textarea = None


def submit(client, page, to=None, **typed):
    """Sends the editor as it stands on the page, with these fields changed."""
    fields = _Fields()
    fields.feed(page.text)
    return client.post(to or page.context["action"], fields.values | typed)


def charts_in(page):
    """Each chart's Vega-Lite spec, by its title."""
    pattern = r'<figcaption><h2>(.*?)</h2>.*?<script type="application/json">(.*?)</script>'
    return {title: json.loads(spec) for title, spec in re.findall(pattern, page.text, flags=re.DOTALL)}


def broken_links(client, page):
    """Those in the page's own content that do not open."""
    content = page.text[page.text.index("<main") : page.text.index("</main>")]
    links = {unescape(link) for link in re.findall(r'href="(/[^"]*)"', content)}
    return [link for link in links if client.get(link, follow=True).status_code != 200]


def rows_in(spec):
    return [row for rows in spec["datasets"].values() for row in rows]


def worked_out(written):
    """The value of arithmetic as a page writes it."""
    arithmetic = written.replace(", ", ";").replace(",", "").replace(";", ",")
    arithmetic = arithmetic.translate(str.maketrans({"×": "*", "÷": "/", "−": "-", "⌊": "floor(", "⌋": ")"}))
    return eval(arithmetic, {"floor": math.floor})
