"""What a form sent, for a page that holds it until it can be sent on."""

import re
from dataclasses import dataclass

from django.http import HttpRequest
from django.middleware.csrf import get_token

TOKEN_FIELD = "csrfmiddlewaretoken"
_SECRET_FIELD = re.compile("password|^token$")


@dataclass(frozen=True)
class HeldForm:
    values: list[tuple[str, str]]
    files: list[tuple[str, bool]]
    """The fields whose files must be chosen again, each with whether it had several."""
    lacks_secrets: bool

    @property
    def is_whole(self) -> bool:
        return not (self.files or self.lacks_secrets)


def sent_values(request: HttpRequest) -> list[tuple[str, str]]:
    """The form's names and values, with the CSRF token that it was rendered with. `sending.js` adds a second."""
    return [
        (name, value)
        for name, values in request.POST.lists()
        for value in (values[:1] if name == TOKEN_FIELD else values)
    ]


def held_form(request: HttpRequest, *, with_new_token: bool = False) -> HeldForm | None:
    """All that was posted but passwords and files. None for a GET, and for htmx, whose page still has the form."""
    if request.method != "POST" or "HX-Request" in request.headers:
        return None
    sent = sent_values(request)
    if with_new_token:
        sent = [(TOKEN_FIELD, get_token(request)), *(pair for pair in sent if pair[0] != TOKEN_FIELD)]
    kept = [(name, value) for name, value in sent if not (value and _SECRET_FIELD.search(name))]
    files = [(name, len(chosen) > 1) for name, chosen in request.FILES.lists()]
    return HeldForm(kept, files, lacks_secrets=len(kept) < len(sent))
