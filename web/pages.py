"""Helpers for the views that require a signed-in user."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, QueryDict

from planner.core.errors import Busy, Dropped, Refusal
from planner.core.slots import acquire_slot_to_read
from web.errors import busy_page, error_page, expired_page
from web.repeats import respond_once


def page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A view decorator that requires a signed-in user, and passes it after the request.

    The planner's refusals become error pages. A large upload first waits for a slot for slow work. A form that is sent
    twice does its work once, and one that is sent after the session has ended is held until the user has signed in.
    """

    @wraps(view)
    def signed_in(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not (user := request.user).is_authenticated:
            if request.method == "POST" or "HX-Request" in request.headers:
                return expired_page(request, is_signed_out=True)
            return redirect_to_login(request.get_full_path())
        try:
            acquire_slot_to_read(sum(file.size or 0 for _, files in request.FILES.lists() for file in files))
            return respond_once(request, user, lambda: view(request, user, **arguments))
        except Busy as busy:
            return busy_page(request, busy)
        except Dropped as dropped:
            return HttpResponse(status=dropped.status)
        except Refusal as refusal:
            return error_page(refusal.status, str(refusal), request)

    signed_in.needs_user = True  # type: ignore[attr-defined]
    return signed_in


def posted(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to: the POST data, or None for any other method."""
    return request.POST if request.method == "POST" else None
