"""Middleware that serves the health checks first, and lets `/metrics` past the host check.

They come over plain HTTP to a container's own address, which the host check and the HTTPS redirect would refuse.
"""

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from api.middleware import View

PROBES = ("/healthz", "/readyz")


def health_check_middleware(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/metrics":
            # It still needs a token, and its answer holds no address that a false host could spoil.
            request.META["HTTP_HOST"] = "localhost"
        view: View = resolve(request.path).func if request.path in PROBES else get_response
        return view(request)

    return middleware
