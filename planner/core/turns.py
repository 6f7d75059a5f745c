"""Slow work in a web process takes turns, so that it never has every thread.

A request needs a turn from the moment that it starts something slow, and keeps it until it is answered. The cost
model's searches ask by themselves, at their checkpoints, and other slow work calls `take_turn`. Either may raise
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

TURNS, TURNS_PER_USER = 3, 2
"""Threads share one interpreter, so more would finish nothing sooner. One user's script always leaves a turn free."""
WAITING_PLACES = 5
WAIT_S = 5.0
STALLED_S = 0.5
"""A request beyond the places has a thread that is meant for quick ones. It gives up if the line stands this long."""
POLL_S = 0.02
SMALL_FILE_BYTES = 64 * 1024


@dataclass(eq=False)
class Question:
    """A request, as the line sees it."""

    asker: Callable[[], Hashable]
    """Called late, since an API request has no user until its view has started."""
    is_abandoned: Callable[[], bool] = lambda: False
    form: Hashable | None = None
    serial: int = 0
    """Of the questions from one `form`, only the one with the highest serial is wanted."""
    is_typed_over: bool = False

    def require_wanted(self) -> None:
        if self.is_typed_over or self.is_abandoned():
            raise Dropped("Nobody is waiting for this answer.")


class Line:
    """One process's requests: those that have a turn, and those that wait."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._present: set[Question] = set()
        self._turns: dict[Question, Hashable] = {}
        self._wanting_turns: dict[Question, Hashable] = {}
        self._waiting: list[Question] = []
        self._moved_s = 0.0

    def arrive(self, question: Question) -> None:
        with self._lock:
            for other in self._present:
                if question.form is not None and other.form == question.form:
                    min(other, question, key=lambda each: each.serial).is_typed_over = True
            self._present.add(question)

    def leave(self, question: Question) -> None:
        with self._lock:
            self._present.remove(question)
            self._turns.pop(question, None)

    def take_turn(self, question: Question) -> None:
        question.require_wanted()
        if question in self._turns:
            return
        asker = question.asker()
        with self._lock:
            self._wanting_turns[question] = asker
        try:
            self.wait(question, lambda: self._gets_turn(question))
        finally:
            with self._lock:
                self._wanting_turns.pop(question, None)

    def _gets_turn(self, question: Question) -> bool:
        """A free turn goes to the user who has fewest, and then to the question that came first."""
        with self._lock:
            held, askers = Counter(self._turns.values()), self._wanting_turns
            first = min(askers, key=lambda each: held[askers[each]])
            if first is question and held.total() < TURNS and held[askers[first]] < TURNS_PER_USER:
                self._turns[question] = askers.pop(question)
            return question in self._turns

    def wait(self, question: Question, is_ready: Callable[[], bool]) -> None:
        if is_ready():
            return
        since_s = time.monotonic()
        with self._lock:
            if not self._waiting:
                self._moved_s = since_s
            self._waiting.append(question)
        try:
            while not is_ready():
                if self._is_hopeless(question, since_s):
                    raise Busy("Ridgeline is busy with other slow work. Try again in a few seconds.")
                time.sleep(POLL_S)
                question.require_wanted()
            self._moved_s = time.monotonic()
        finally:
            with self._lock:
                self._waiting.remove(question)

    def _is_hopeless(self, question: Question, since_s: float) -> bool:
        with self._lock:
            has_place, now_s = self._waiting.index(question) < WAITING_PLACES, time.monotonic()
        return now_s - since_s >= WAIT_S or (not has_place and now_s - self._moved_s >= STALLED_S)


_line = Line()
_question: ContextVar[Question] = ContextVar("question")


@contextmanager
def answering(question: Question) -> Iterator[None]:
    """Puts all the slow work of the block under the limit."""
    _line.arrive(question)
    token = _question.set(question)
    try:
        with at_checkpoints(lambda: _line.take_turn(question)):
            yield
    finally:
        _question.reset(token)
        _line.leave(question)


def take_turn() -> None:
    """Call it before slow work that is not a search. It waits a little for a turn, and then raises `Busy`."""
    checkpoint()


def take_turn_to_read(size_bytes: int) -> None:
    """A small file is as quick as any save, and needs no turn."""
    if size_bytes > SMALL_FILE_BYTES:
        take_turn()


def wait_until(is_ready: Callable[[], bool]) -> None:
    """Waits for something other than a turn, in the same line and no longer."""
    _line.wait(_question.get(), is_ready)
