"""A rate limit on each user's requests, which stops a runaway script."""

import time

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

WINDOW_S = 60
_counts = LocMemCache("requests", {"TIMEOUT": 2 * WINDOW_S, "OPTIONS": {"MAX_ENTRIES": 100_000}})


class PerMinute(BaseThrottle):
    """A fixed-window throttle, counted in each web process. DRF's own copies a list of all requests at each one."""

    def allow_request(self, request: Request, view: object) -> bool:
        reads = request.method in SAFE_METHODS
        key = f"{request.user.pk}:{reads}:{time.time() // WINDOW_S}"
        _counts.add(key, 0)
        return _counts.incr(key) <= (settings.READS_PER_MINUTE if reads else settings.WRITES_PER_MINUTE)

    def wait(self) -> float:
        return WINDOW_S - time.time() % WINDOW_S
