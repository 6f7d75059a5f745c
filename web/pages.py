"""What every page behind the sign-in shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse

from planner.errors import Refusal
from web.errors import error_page


def page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Requires a user and passes it after the request. The planner's refusals become error pages."""

    @wraps(view)
    def signed_in(request: HttpRequest, **arguments: Any) -> HttpResponse:
        try:
            return view(request, request.user, **arguments)
        except Refusal as refusal:
            return error_page(refusal.status, str(refusal))

    return login_required(signed_in)
