"""The fitted constants, and how a cluster's calibration corrects them.

Every fitted number lives in `data/constants.json`, with its meaning, its physical bounds, the sources that support it
and its `corrected_by`.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from costmodel.core.units import Array

DATA = Path(__file__).parent.parent / "data"
CONSTANTS_FILE = DATA / "constants.json"
UNSEEN_FILE = DATA / "constants_without_source.json"
"""For each table and source, the table's constants as fitted without that source. No prediction reads it."""

Constants: TypeAlias = Mapping[str, Array]
"""Values by name. A fit passes columns of values, and so prices many settings in one pass."""

PRIOR_WIDTH = 0.25 / np.sqrt(np.log(2))
"""As a share of a constant's span. A quarter of the span from the prior costs a fit as much as a usual residual."""

LEANING_SHARE = 0.05
"""A plan leans on a constant if its time or memory moves by this much within the constant's uncertainty."""

MATMUL_RATE = "matmul_rate"
"""The one constant that only a calibration sets: the cluster's matmul rate over the built-in one."""

PARTS = (
    *("maths", "attention", "memory", "kv_reads", "host", "first_token"),
    *("link", "link_latency", "network", "network_latency"),
)
"""The parts of the work for which a calibration holds a slowdown factor. Stored calibrations use these names."""
RELATIVE_PARTS = ("attention", "kv_reads", "first_token")
"""Their constants are ratios to other parts, so a slowdown of the whole job already reaches them."""

SLOWED: dict[str, Callable[[Array, Array], Array]] = {
    "time": lambda time, factor: time * factor,
    "rate": lambda rate, factor: rate / factor,
    "share_of_peak": lambda share, factor: np.minimum(share / factor, 1.0),
}
"""How a factor changes a constant. A constant's `corrected_by` names one of these for each part that it belongs to."""


def read_constants_file() -> dict[str, Any]:
    document: dict[str, Any] = json.loads(CONSTANTS_FILE.read_text(encoding="utf-8"))
    return document


@cache
def _entries() -> dict[str, Any]:
    return {name: entry for table in read_constants_file().values() for name, entry in table.items()}


@cache
def builtin_constants() -> Constants:
    return {name: entry["value"] for name, entry in _entries().items()}


class ThinConstant(NamedTuple):
    name: str
    meaning: str
    sources: list[str]
    uncertainty: float
    """One prior width, toward the further bound."""


@cache
def thinly_supported(table: str) -> list[ThinConstant]:
    """The table's constants that at most one source supports."""
    found = []
    for name, entry in read_constants_file()[table].items():
        low, high = entry["low"], entry["high"]
        if len(entry["sources"]) <= 1:
            uncertainty = np.copysign(PRIOR_WIDTH * (high - low), (low + high) / 2 - entry["value"])
            found.append(ThinConstant(name, entry["meaning"], entry["sources"], float(uncertainty)))
    return found


def leaning_warnings(table: str, constants: Constants, figures: Callable[[Constants], list[Array]]) -> list[str]:
    """Moves each constant that at most one source supports, all in one pass, and names those that move a figure."""
    thin = thinly_supported(table)
    nudges = np.eye(len(thin) + 1)[..., np.newaxis]  # the last trial moves nothing
    moved = {one.name: constants[one.name] + one.uncertainty * nudges[row] for row, one in enumerate(thin)}
    trials = np.hstack([np.broadcast_to(each, (len(thin) + 1, 1)) for each in figures({**constants, **moved})])
    return [
        f"The plan leans on a figure that {f'only one source ({one.sources[0]})' if one.sources else 'no source'} "
        f"pins down: {one.meaning[0].lower()}{one.meaning[1:]}"
        for one, shift in zip(thin, np.abs(trials[:-1] / trials[-1] - 1).max(axis=1), strict=True)
        if shift >= LEANING_SHARE
    ]


def by_vintage(constants: Constants, name: str, maturity: float) -> Array:
    """Interpolates between a constant's value for early software, at maturity 0, and for recent software, at 1."""
    early, recent = constants[f"{name}_early"], constants[f"{name}_recent"]
    return early + maturity * (recent - early)


def corrected(constants: Constants, factors: Mapping[str, Array], overall: Array = 1.0) -> Constants:
    """Slows each of `PARTS` by its own factor, and the whole job by `overall`."""
    slowdowns = {part: factors.get(part, 1.0) * (1.0 if part in RELATIVE_PARTS else overall) for part in PARTS}
    values = {**constants, MATMUL_RATE: constants.get(MATMUL_RATE, 1.0) / slowdowns["maths"]}
    for name, entry in _entries().items():
        for part, measure in entry["corrected_by"].items():
            values[name] = SLOWED[measure](values[name], slowdowns[part])
    return values
