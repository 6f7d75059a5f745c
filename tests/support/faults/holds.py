"""Keeps a worker in the middle of a job, so that a fault is sure to land there. Both sides meet in one folder."""

import os
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Hold:
    """A job that is computed and not yet saved."""

    file: Path

    @property
    def job_id(self):
        return int(self.file.name.split("-")[1])

    @property
    def pid(self):
        return int(self.file.name.split("-")[2])

    def release(self):
        self.file.unlink()


def ask_for_hold(folder, kind):
    """What it returns gives the hold once a worker has taken it."""
    earlier = set(folder.glob("held-*"))
    (folder / f"hold-{kind}").touch()
    return lambda: next(map(Hold, set(folder.glob("held-*")) - earlier), None)


def wait_if_asked(folder, claim):
    """Only first attempts are held, so that the faults do not use up any one job's attempts."""
    if claim.attempt > 1:
        return
    try:
        held = (folder / f"hold-{claim.kind}").rename(folder / f"held-{claim.job_id}-{os.getpid()}")
    except FileNotFoundError:
        return
    while held.exists():
        time.sleep(0.05)
