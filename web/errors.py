"""Error pages."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme

from planner.core.errors import Busy
from web.held_forms import held_form

_TITLES = {
    HTTPStatus.FORBIDDEN: "Not allowed",
    HTTPStatus.NOT_FOUND: "Not found",
    HTTPStatus.CONFLICT: "That cannot be done",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "Too large",
}


def error_page(status: HTTPStatus, message: str, request: HttpRequest | None = None) -> HttpResponse:
    """Renders an error page, with the navigation if `request` is given.

    Leave it out where the database or the session may be what failed.
    """
    context = {"title": _TITLES.get(status, "That did not work"), "message": message}
    if request and url_has_allowed_host_and_scheme(came_from := request.headers.get("Referer"), request.get_host()):
        context["came_from"] = str(came_from)
    return HttpResponse(render_to_string("web/error.html", context, request), status=status)


def busy_page(request: HttpRequest, busy: Busy) -> HttpResponse:
    """A page that asks again by itself. It holds what was posted, so that nothing typed is lost."""
    context = {"held": held_form(request), "retry_after_s": busy.retry_after_s}
    response = render(request, "web/busy.html", context, status=busy.status)
    response["Retry-After"] = busy.retry_after_s
    if request.method == "GET":
        response["Refresh"] = busy.retry_after_s
    return response


def expired_page(request: HttpRequest, *, is_signed_out: bool) -> HttpResponse:
    """A page that holds what was posted, until the user sends it on. For htmx, `site.js` shows its message."""
    get_token(request)  # Sets the cookie, if that has gone too.
    context = {"held": held_form(request, with_new_token=True), "is_signed_out": is_signed_out}
    return render(request, "web/expired.html", context, status=HTTPStatus.FORBIDDEN)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django checks where a post came from before its token, and only the token's faults begin with "CSRF".

    A post from another site is never held, or one click would carry out what that site wrote.
    """
    if not reason.startswith("CSRF"):
        message = "This form did not come from Ridgeline's own address, so nothing was done."
        return error_page(HTTPStatus.FORBIDDEN, f"{message} If it did, an operator should check RIDGELINE_URL.")
    needs_user = request.resolver_match is not None and hasattr(request.resolver_match.func, "needs_user")
    return expired_page(request, is_signed_out=needs_user and not request.user.is_authenticated)
