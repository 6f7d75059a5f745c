"""The capacity pages in this process, used as a browser would use them."""

import html
import re

from django.test import Client

HTMX = {"HX-Request": "true"}


def signed_in(api):
    client = Client()
    client.force_login(api.user)
    return client


def text(response, status=200):
    assert response.status_code == status, response.content
    page = re.sub(
        r'<span class="term">(.*?)<button[^>]*>(.*?)</button>(.*?)</span>', r"\1\2\3", response.content.decode()
    )
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def as_shown(response):
    """What the page's form would send if nothing in it were touched."""
    return {field.name: field.field.widget.format_value(field.value()) or "" for field in response.context["form"]}


def buttons(response):
    return set(re.findall(r'name="action" value="(\w+)"', response.content.decode()))


def version(response):
    return re.search(r'name="version" value="(\d+)"', response.content.decode())[1]


def press(api, request, action, **fields):
    site, url = signed_in(api), f"/requests/{request['id']}/"
    return site.post(url, {"action": action, "version": version(site.get(url)), **fields})
