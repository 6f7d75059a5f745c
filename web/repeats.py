"""A form that is sent twice does its work once.

Django masks the CSRF token anew for each page that it renders, so the same token with the same values is a repeat: a
double click, a reload, or a resend by the browser. A view that changes something answers with a redirect, which is
kept for the repeat to follow. Any other answer, such as a preview or a refusal, leaves the form free to be sent again.
"""

import hashlib
import json
from collections.abc import Callable
from http import HTTPStatus

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.crypto import salted_hmac

from planner.accounts.models import User
from planner.idempotency import Attempt, left_to_lapse
from web.held_forms import TOKEN_FIELD, sent_values

REPEATED = "That was sent twice, and done once. To do it again on purpose, load its page afresh."


def respond_once(request: HttpRequest, user: User, view: Callable[[], HttpResponse]) -> HttpResponse:
    """Calls the view, unless the request repeats a form that it has acted on. htmx posts only ask for previews."""
    if TOKEN_FIELD not in request.POST or "HX-Request" in request.headers:
        return view()
    attempt = Attempt(user, _key(request))
    if not attempt.is_owner:
        messages.info(request, bytes(attempt.record.body).decode())
        return HttpResponseRedirect(attempt.record.headers["Location"])
    with attempt.holding():
        response = view()
        if repeat := _for_a_repeat(request, response):
            address, message = repeat
            with left_to_lapse():
                attempt.keep(HTTPStatus.FOUND, {"Location": address}, message.encode())
    return response


def shown_once(response: HttpResponse, noun: str, address: str) -> HttpResponse:
    """Marks a page that shows a new secret, which is stored nowhere. A repeat of its form goes to `address`."""
    message = f"That {noun} was already made, so nothing has changed. If you did not copy it, make another."
    response.for_a_repeat = address, message  # type: ignore[attr-defined]
    return response


def repeatable(response: HttpResponseRedirect) -> HttpResponseRedirect:
    """Marks a redirect that changed nothing, and only carries what was typed to another page."""
    response.for_a_repeat = None  # type: ignore[attr-defined]
    return response


def _for_a_repeat(request: HttpRequest, response: HttpResponse) -> tuple[str, str] | None:
    """Where a repeat goes and what it is told, or None if it should be tried anew."""
    usual = None
    if isinstance(response, HttpResponseRedirect) and not _has_error_message(request):
        usual = response.url, REPEATED
    return getattr(response, "for_a_repeat", usual)


def _has_error_message(request: HttpRequest) -> bool:
    """Some views refuse by a redirect with a message."""
    waiting = messages.get_messages(request)
    has_error = any(message.level == messages.ERROR for message in waiting)
    waiting.used = False  # type: ignore[union-attr]
    return has_error


def _key(request: HttpRequest) -> str:
    """It is keyed by the site's secret, since the values may include a password."""
    files = [(name, file.name, _digest(file)) for name, chosen in request.FILES.lists() for file in chosen]
    sent = json.dumps([request.get_full_path(), sent_values(request), files])
    return f"form:{salted_hmac(__name__, sent, algorithm='sha256').hexdigest()}"


def _digest(file: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()
