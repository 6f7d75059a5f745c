"""The entry point of the supervisor's children: a `ridgeline` command that ends when it does, even by `kill -9`."""

import os
import signal
import sys
import threading
import time

from planner.cli import app
from planner.ops.processes.stopping import STOP_S


def _end_with_parent(parent_pipe: int) -> None:
    """Stops this process once the pipe closes. Only the supervisor holds the other end, and it never writes."""
    os.read(parent_pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_S)
    os.killpg(os.getpid(), signal.SIGKILL)  # This process leads a group of its own.


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, args=[os.dup(sys.stdin.fileno())], daemon=True).start()
    app(prog_name="ridgeline")
