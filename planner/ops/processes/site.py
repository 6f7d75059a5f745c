"""Runs the web server, which is gunicorn."""

from typing import Any

from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from planner.core.slots import MAX_SLOW_THREADS
from planner.wsgi import application

THREADS = MAX_SLOW_THREADS + 2
"""Some are left for probes and dashboards even when every queue is full."""
GRACE_S = 5


class _JsonLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's own log lines through the root logger, and so out as JSON."""

    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return application


def run_site(*, bind: str, processes: int) -> None:
    get_resolver().check()  # Imports every view before the fork, so that no first request pays for it.
    options = {
        "bind": bind,
        "workers": processes,
        "threads": THREADS,
        "graceful_timeout": GRACE_S,
        "limit_request_line": 8190,
        "control_socket_disable": True,
        "loglevel": "warning",
        "logger_class": _JsonLogger,
    }
    _Server(options).run()
