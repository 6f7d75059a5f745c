"""What the supervisor starts: a `ridgeline` command that ends when the supervisor does, even by `kill -9`."""

import os
import signal
import sys
import threading
import time

from planner.cli import app
from planner.ops.processes.stopping import STOP_S


def _end_with_parent(lifeline: int) -> None:
    """Only the supervisor holds the pipe's other end, and it never writes."""
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_S)
    os.killpg(os.getpid(), signal.SIGKILL)  # This process leads a group of its own.


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, args=[os.dup(sys.stdin.fileno())], daemon=True).start()
    app(prog_name="ridgeline")
