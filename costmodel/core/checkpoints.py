"""Points in a search at which its caller may hold it back, or stop it by raising. They change no result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[], None]] = ContextVar("checkpoint_listener", default=lambda: None)


def checkpoint() -> None:
    """A search calls this as it starts, and then between its rounds."""
    _listener.get()()


@contextmanager
def at_checkpoints(listener: Callable[[], None]) -> Iterator[None]:
    """Calls `listener` at each checkpoint that this thread passes."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
