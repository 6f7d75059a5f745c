"""Reading pages as a browser would, for tests that use Django's client."""

import json
import math
import re
from html import unescape

from tests.support.forms import filled


def submit(client, page, to=None, **typed):
    """Sends the editor as it stands on the page, with these fields changed."""
    return client.post(to or page.context["action"], filled(page) | typed)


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
