"""Forms whose answer shows a new secret. It is stored nowhere, so they cannot redirect, and a reload posts them again.

Django masks the CSRF token anew for each page that it renders, so the same token with the same values is a reload.
Signing in again changes the token, so the session remembers for as long as the form is accepted.
"""

import hashlib

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

SESSION_KEY = "forms_answered"
MOST_REMEMBERED = 100


def is_first_post(request: HttpRequest) -> bool:
    """Whether this form has not been answered before. It records that it now is, so call it just before the work."""
    if "csrfmiddlewaretoken" not in request.POST:  # A script's, with the token in a header.
        return True
    form = hashlib.sha256(f"{request.path}?{request.POST.urlencode()}".encode()).hexdigest()[:32]
    answered = request.session.get(SESSION_KEY, [])
    if form in answered:
        return False
    request.session[SESSION_KEY] = [*answered, form][-MOST_REMEMBERED:]
    return True


def already_made(request: HttpRequest, noun: str, page: str, *arguments: object) -> HttpResponse:
    messages.info(
        request, f"That {noun} was already made, so nothing has changed. If you did not copy it, make another."
    )
    return redirect(page, *arguments)
