"""Middleware that puts every request, the API's too, under the limit on slow work."""

import re
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from django.http import HttpRequest, HttpResponse

from planner.core.slots import Ticket, limited
from web.middleware import View

_LIVE_FORM = re.compile(r"(\S{1,100}) ([0-9]{1,9})")
"""`X-Live-Form`, as `busy.js` sends it: the form's id, and the request's serial number."""


@dataclass
class _LiveForm:
    newest_serial: int = 0


_live_forms: WeakValueDictionary[tuple[str | None, str], _LiveForm] = WeakValueDictionary()
"""By session and id. A form is forgotten once none of its requests is under way."""
_live_forms_lock = threading.Lock()


def limit_slow_work(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        ticket = Ticket(user=lambda: request.user.pk)
        if "HX-Request" in request.headers and not request.path.startswith("/api/"):
            # The browser hangs up on a request that is typed over, which tells this process wherever the next one
            # goes. Some proxies hide that, and then only the serial number tells.
            is_superseded = _watch_live_form(request)
            ticket.is_cancelled = lambda: is_superseded() or _has_hung_up(request)
        with limited(ticket):
            return get_response(request)

    return middleware


def _watch_live_form(request: HttpRequest) -> Callable[[], bool]:
    """Gives a function that says whether this process has had a newer request from the same form."""
    if not (header := _LIVE_FORM.fullmatch(request.headers.get("X-Live-Form", ""))):
        return lambda: False
    serial = int(header[2])
    with _live_forms_lock:
        form = _live_forms.setdefault((request.session.session_key, header[1]), _LiveForm())
        form.newest_serial = max(form.newest_serial, serial)
    return lambda: form.newest_serial > serial


def _has_hung_up(request: HttpRequest) -> bool:
    client: socket.socket | None = request.META.get("gunicorn.socket")
    try:
        return client is not None and not client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    except OSError:
        return True
