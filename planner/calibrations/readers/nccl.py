"""The output of nccl-tests. Each message size is one run, at its out-of-place time."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from costmodel.core.errors import SpecError, quoted
from costmodel.core.units import GIGA, MICRO
from costmodel.hardware.network import Collective, sent_bytes
from planner.calibrations.readers.drafts import FILE, MAX_FILE_RUNS, Draft, Reading, require

SETTINGS = ("collective", "gpus")
PROGRAMS: dict[str, Collective] = {
    "all_reduce": "all_reduce",
    "all_gather": "all_gather",
    "reduce_scatter": "reduce_scatter",
    "alltoall": "all_to_all",
    "sendrecv": "send_recv",
}
OTHER_PROGRAMS = ("broadcast", "reduce", "gather", "scatter", "hypercube", "alltoallv")
MAX_LINES = 500_000
LONGEST_LINE = 500
"""Lines are cut to this length, since the rest is padding or a log message."""

# Patterns are searched for anywhere in a line, so whatever mpirun, srun or a logger puts in front does no harm.
_TYPES = r"u?int(?:8|32|64)|half|float|double|bfloat16|f8e4m3|f8e5m2"
_ROW = re.compile(rf"(?<![\w.,])(?P<size>\d{{1,16}})\s+\d+\s+(?:{_TYPES})\b(?P<rest>.*)", re.IGNORECASE)
_ANY_ROW = re.compile(rf"\d[ \t]{{1,40}}(?:{_TYPES})[ \t]{{1,40}}(?:sum|none|prod|min|max|avg|-?\d)", re.IGNORECASE)
_FIGURES = re.compile(
    r"\s+(?:[a-z]+\s+)?(?:(?:-1|0)\s+)?(\d+\.?\d*(?:e\+\d\d)?)\s+(\d+\.\d+)\s+(\d+\.\d+)\s+(\S+)", re.I
)
_PROGRAM = re.compile(rf"\b({'|'.join([*PROGRAMS, *OTHER_PROGRAMS])})_perf\b", re.IGNORECASE)
_RANK = re.compile(r"#\s+Rank\s+(\d{1,7})\b.*?\bon\s+(\S+)\s+device", re.IGNORECASE)
_OPENING = re.compile(r"#\s*(?:nThread|size\s+count)", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class _Row:
    line: int
    size_bytes: int
    time_us: float
    bus_gb_s: float


@dataclass
class _Test:
    program: str | None = None
    hosts: dict[int, str] = field(default_factory=dict)
    """By rank."""
    rows: list[_Row] = field(default_factory=list)


def is_nccl_output(text: str) -> bool:
    return "busbw" in text.lower() or bool(_ANY_ROW.search(text))


def read_nccl(text: str, given: Mapping[str, Any], gpus_per_node: int) -> Reading:
    if text.count("\n") + text.count("\r") - text.count("\r\n") > MAX_LINES:
        raise SpecError.at(FILE, f"The log can be at most {MAX_LINES:,} lines. Send the part with the results.")
    reading = Reading()
    for test in _tests(text, reading):
        collective, gpus = _settings(test, given, gpus_per_node)
        for row in test.rows:
            spec = {"kind": "collective", "collective": collective, "gpus": gpus, "message_bytes": row.size_bytes}
            reading.add(Draft(f"Line {row.line:,}", spec, {"time_us": row.time_us}))
    return reading


def _tests(text: str, reading: Reading) -> Iterator[_Test]:
    """Splits a log into its tests, since one job may run several."""
    test = _Test()
    for number, whole_line in enumerate(io.StringIO(text, newline=None), start=1):
        line = _COLOUR.sub("", whole_line[:LONGEST_LINE])
        if found := _ROW.search(line):
            if row := _row(number, int(found["size"]), found["rest"], reading):
                test.rows.append(row)
            if len(test.rows) > MAX_FILE_RUNS:
                break
            continue
        if _ANY_ROW.search(line) and "NCCL " not in line:
            raise SpecError.at(
                FILE, f"Line {number:,} does not start with a size and a count as nccl-tests prints them."
            )
        program, rank = _PROGRAM.search(line), _RANK.search(line)
        if test.rows and (_OPENING.search(line) or rank or (program and "concluded" not in line)):
            yield test
            test = _Test()
        if program:
            test.program = program[1].lower()
        if rank:
            test.hosts[int(rank[1])] = rank[2]
    if test.rows:
        yield test


def _row(line: int, size_bytes: int, rest: str, reading: Reading) -> _Row | None:
    figures = _FIGURES.match(rest)
    if figures is None and "NCCL " in rest:
        reading.warn(f"Line {line:,} is broken by a log message, and is left out. Run without NCCL_DEBUG=INFO.")
        return None
    if figures is None:
        raise SpecError.at(FILE, f"Line {line:,} lacks its time, algbw and busbw: {quoted(rest.strip())}.")
    time_us, algorithm_gb_s, bus_gb_s = map(float, figures.groups()[:3])
    if figures[4].isdecimal() and figures[4].strip("0"):
        raise SpecError.at(FILE, f"Line {line:,} reports wrong values, so the test failed. Run it again.")
    if not size_bytes:
        return None
    if not 0 < time_us < 1e12 or not _agree(size_bytes / (time_us * MICRO) / GIGA, algorithm_gb_s):
        raise SpecError.at(FILE, f"Line {line:,}: its size, time and algbw do not agree, so its columns are unclear.")
    return _Row(line, size_bytes, time_us, bus_gb_s)


def _agree(derived_gb_s: float, printed_gb_s: float) -> bool:
    """Whether two bandwidths are equal within the rounding of the printed figures."""
    return math.isclose(derived_gb_s, printed_gb_s, rel_tol=0.005, abs_tol=0.02)


def _settings(test: _Test, given: Mapping[str, Any], gpus_per_node: int) -> tuple[Collective, int]:
    where = f"The test at line {test.rows[0].line:,}"
    if test.program and test.program not in PROGRAMS:
        raise SpecError.at(FILE, f"{where} is of {test.program}. Record only {', '.join(PROGRAMS)}.")
    own = {"collective": PROGRAMS.get(test.program or ""), "gpus": max(test.hosts, default=-1) + 1}
    values = {name: own[name] or given.get(name) for name in SETTINGS}
    require(values, where, {"collective": "which collective ran", "gpus": "how many GPUs took part"})
    collective: Any = values["collective"]
    gpus: Any = values["gpus"]
    if gpus < 2:
        raise SpecError.at("gpus", "A collective takes at least 2 GPUs.")

    nodes = len(set(test.hosts.values()))
    if len(test.hosts) == gpus and nodes != math.ceil(gpus / gpus_per_node):
        spread = f"spread {gpus:,} GPUs over {nodes:,} nodes, where this cluster's hold {gpus_per_node:,} each"
        raise SpecError.at(FILE, f"{where} {spread}. Plans fill each node, so measure it that way.")
    # The tool's bus bandwidth depends on the collective and the ranks, so it catches a mistake in either.
    # See doc/PERFORMANCE.md in NVIDIA/nccl-tests.
    largest = max(test.rows, key=lambda row: row.size_bytes)
    bus_gb_s = float(sent_bytes(collective, largest.size_bytes, gpus)) / (largest.time_us * MICRO) / GIGA
    if not _agree(bus_gb_s, largest.bus_gb_s):
        clash = f"{collective} on {gpus:,} GPUs would have a busbw of {bus_gb_s:.2f}, not {largest.bus_gb_s:.2f}"
        raise SpecError.at(FILE, f"Line {largest.line:,}: {clash}. Check the collective and gpus.")
    return collective, gpus
