"""The site in this process, used as a browser uses it: a form is sent with the values that its page holds."""

import re
from html.parser import HTMLParser

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client


def signed_in(who):
    client = Client()
    client.force_login(who.user)
    return client


class _Controls(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.select, self.textarea = {}, None, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, kind = given.get("name"), given.get("type")
        if tag == "select":
            self.select = name
        elif tag == "textarea":
            self.textarea = name
        elif tag == "option" and (self.select not in self.values or "selected" in given):
            self.values[self.select] = [given["value"]]
        elif tag == "input" and name and kind != "file" and "disabled" not in given:
            is_choice = kind in ("checkbox", "radio")
            if not is_choice or "checked" in given:
                self.values.setdefault(name, []).append(given.get("value", "on" if is_choice else ""))

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea] = [data.removeprefix("\n").replace("\n", "\r\n")]
            self.textarea = None


def filled(page):
    """The values that the page's forms would send untouched."""
    controls = _Controls()
    controls.feed(page.text)
    return controls.values


def send(client, page, **changes):
    return client.post(page.request["PATH_INFO"], filled(page) | changes)


def errors(page, status=400):
    assert page.status_code == status
    return {name: " ".join(messages) for name, messages in page.context["form"].errors.items()}


def chosen(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def confirm(client, preview, **changes):
    """Presses the button under an import's preview. No file is sent again."""
    [seen] = re.findall(r'name="confirm" value="(\w+)"', preview.text)
    return send(client, preview, confirm=seen, **changes)
