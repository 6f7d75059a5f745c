"""Helpers for the views that require a signed-in user."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, QueryDict
from django_htmx.http import HttpResponseClientRefresh

from planner.core.errors import Busy, Dropped, Refusal
from planner.core.slots import acquire_slot_to_read
from web.errors import busy_page, error_page


def page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A view decorator that requires a signed-in user, and passes it after the request.

    The planner's refusals become error pages. A large upload first waits for a slot for slow work.
    """

    @wraps(view)
    def signed_in(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            # htmx would put the sign-in page inside the page that asked.
            is_htmx = "HX-Request" in request.headers
            return HttpResponseClientRefresh() if is_htmx else redirect_to_login(request.get_full_path())
        try:
            acquire_slot_to_read(sum(file.size or 0 for _, files in request.FILES.lists() for file in files))
            return view(request, request.user, **arguments)
        except Busy as busy:
            return busy_page(request, busy)
        except Dropped as dropped:
            return HttpResponse(status=dropped.status)
        except Refusal as refusal:
            return error_page(refusal.status, str(refusal), request)

    return signed_in


def posted(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to: the POST data, or None for any other method."""
    return request.POST if request.method == "POST" else None
