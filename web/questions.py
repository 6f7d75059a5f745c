"""Middleware that puts every request, the API's too, under the limit on slow work."""

import re
import socket
from functools import partial

from django.http import HttpRequest, HttpResponse

from planner.core.turns import Question, answering
from web.middleware import View

_LIVE_FORM = re.compile(r"(\S{1,100}) ([0-9]{1,9})")
"""`X-Live-Form`, as `busy.js` sends it: the form's id, and the question's serial number."""


def slow_work_in_turns(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        question = Question(asker=lambda: request.user.pk)
        if "HX-Request" in request.headers and not request.path.startswith("/api/"):
            # The browser hangs up on a question that is typed over. That tells this process, wherever the next one
            # goes. Some proxies hide it, and then the serial leaves each form at most one turn in a process.
            if link := request.META.get("gunicorn.socket"):
                question.is_abandoned = partial(_has_hung_up, link)
            if live := _LIVE_FORM.fullmatch(request.headers.get("X-Live-Form", "")):
                question.form, question.serial = (request.session.session_key, live[1]), int(live[2])
        with answering(question):
            return get_response(request)

    return middleware


def _has_hung_up(link: socket.socket) -> bool:
    try:
        return not link.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    except OSError:
        return True
