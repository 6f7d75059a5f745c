"""A concurrency limit on the slow work of a web process, so that it never has every thread.

A request needs a slot from the moment that it starts something slow, and keeps it until it is answered. The cost
model's searches ask by themselves, at their checkpoints, and other slow work calls `acquire_slot`. Either may raise
`Busy`, so it must come before the request's first write, and outside any transaction. Workers and commands never wait.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from costmodel.core.checkpoints import at_checkpoints, checkpoint
from planner.core.errors import Busy, Dropped

SLOTS_PER_USER = 2
MAX_WAIT_S = 20.0
OVERFLOW_WAIT_S = 1.0
"""For a request past the end of a queue. It lets a burst of quick searches through."""
POLL_S = 0.02
SMALL_FILE_BYTES = 64 * 1024


@dataclass(eq=False)
class Ticket:
    """One HTTP request, as the limiters see it."""

    user: Callable[[], Hashable]
    """Called late, since an API request has no user until its view has started."""
    is_cancelled: Callable[[], bool] = lambda: False
    is_saving: bool = False
    has_slot: bool = False

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise Dropped("Nobody is waiting for this answer.")


class Limiter:
    """Some slots, and a queue for them that is fair between users."""

    def __init__(self, *, slots: int, queue_length: int) -> None:
        self.slots, self.queue_length = slots, queue_length
        self.running: dict[Ticket, Hashable] = {}
        self.waiting: dict[Ticket, Hashable] = {}
        self._lock = threading.Lock()
        self._moved_s = 0.0

    def acquire(self, ticket: Ticket) -> None:
        self.wait(ticket, lambda: self._try_acquire(ticket))

    def release(self, ticket: Ticket) -> None:
        with self._lock:
            self.running.pop(ticket, None)

    def wait(self, ticket: Ticket, is_ready: Callable[[], bool]) -> None:
        """Polls `is_ready` from a place in the queue. Raises `Busy` when that takes too long."""
        user, since_s = ticket.user(), time.monotonic()
        with self._lock:
            if not self.waiting:
                self._moved_s = since_s
            self.waiting[ticket] = user
        try:
            while not is_ready():
                if time.monotonic() >= self._deadline_s(ticket, since_s):
                    raise Busy("Ridgeline is busy with other slow work. Try again in a few seconds.")
                time.sleep(POLL_S)
                ticket.raise_if_cancelled()
            self._moved_s = time.monotonic()
        finally:
            with self._lock:
                self.waiting.pop(ticket, None)

    def _try_acquire(self, ticket: Ticket) -> bool:
        with self._lock:
            users = list(self.running.values())
            is_free = len(users) < self.slots and users.count(self.waiting[ticket]) < SLOTS_PER_USER
            if is_free and self._position(ticket) == 0:
                self.running[ticket], ticket.has_slot = self.waiting.pop(ticket), True
            return ticket.has_slot

    def _deadline_s(self, ticket: Ticket, since_s: float) -> float:
        """Past the end of a queue that stands still, a request is refused at once, so that retries hold no threads."""
        with self._lock:
            if self._position(ticket) < self.queue_length:
                return since_s + MAX_WAIT_S
            return min(since_s, self._moved_s) + OVERFLOW_WAIT_S

    def _position(self, ticket: Ticket) -> int:
        """Every user's first request, running or waiting, goes before anyone's second. Ties go by arrival."""
        counts, rounds = Counter(self.running.values()), {}
        for each, user in self.waiting.items():
            rounds[each] = counts[user]
            counts[user] += 1
        return sorted(rounds, key=rounds.__getitem__).index(ticket)


QUERIES = Limiter(slots=3, queue_length=5)
"""Estimates, workbooks and files. Threads share one interpreter, so more slots would finish nothing sooner."""
SAVES = Limiter(slots=1, queue_length=3)
"""The few saves that search, such as filing a request for a plan."""
RETRIES = Limiter(slots=0, queue_length=2)
"""Requests that wait for the answer to an earlier one with the same Idempotency-Key, or from the same form."""
MAX_SLOW_THREADS = sum(each.slots + each.queue_length for each in (QUERIES, SAVES, RETRIES))

_ticket: ContextVar[Ticket] = ContextVar("ticket")


@contextmanager
def limited(ticket: Ticket) -> Iterator[None]:
    """Puts all the slow work of the block under the limit."""

    def require_slot() -> None:
        ticket.raise_if_cancelled()
        if not ticket.has_slot:
            (SAVES if ticket.is_saving else QUERIES).acquire(ticket)

    token = _ticket.set(ticket)
    try:
        with at_checkpoints(require_slot):
            yield
    finally:
        _ticket.reset(token)
        QUERIES.release(ticket)
        SAVES.release(ticket)


def acquire_slot() -> None:
    """Call it before slow work that is not a search. It waits for a slot, or raises `Busy`."""
    checkpoint()


def acquire_slot_to_read(size_bytes: int) -> None:
    """A small file is as quick as any save, and needs no slot."""
    if size_bytes > SMALL_FILE_BYTES:
        acquire_slot()


def mark_as_save() -> None:
    """If this request searches from here on, it does not queue behind estimates."""
    if ticket := _ticket.get(None):
        ticket.is_saving = True


def wait_as_retry(is_ready: Callable[[], bool]) -> None:
    if not is_ready():
        RETRIES.wait(_ticket.get(), is_ready)
