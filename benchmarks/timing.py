"""CPU time and peak memory, which other work on the machine disturbs less than it does the clock."""

import os
import resource
import statistics
import sys
import time
from collections.abc import Callable

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin, and that counts as CPU time


def _cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cpu_s(work: Callable[[], object], repeats: int = 5) -> float:
    """The median over the repeats."""
    times_s = []
    for _ in range(repeats):
        start_s = _cpu_s()
        work()
        times_s.append(_cpu_s() - start_s)
    return statistics.median(times_s)


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
