"""What every result holds, and its 80% ranges, which come from the errors on sources left out of the fit.

Results are plain dicts, and `TypedDict`s are their schema.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from typing_extensions import TypedDict

from costmodel.core.constants import DATA


class Range(TypedDict):
    """The interval that holds 80% of real runs."""

    low: float
    high: float


class Result(TypedDict):
    kind: str
    ranges: dict[str, Range]
    assumptions: list[str]
    warnings: list[str]


ERRORS_FILE = DATA / "errors.json"

# Beyond the measurements there are no errors to learn from, so these widths, in log units, are judgement.
UNMEASURED_HARDWARE = 0.35
UNMEASURED_FEATURE = 0.25
EACH_DOUBLING_OF_SCALE = 0.1


@dataclass(frozen=True)
class RangeFactors:
    """Real runs lie between `low` and `high` times the prediction."""

    low: float
    high: float
    warnings: list[str]

    @property
    def inverse(self) -> "RangeFactors":
        """The factors for a time or a cost, given these for a rate."""
        return RangeFactors(1 / self.high, 1 / self.low, self.warnings)


@cache
def measured_errors() -> Mapping[str, Any]:
    errors: dict[str, Any] = json.loads(ERRORS_FILE.read_text(encoding="utf-8"))
    return errors


def range_factors(
    figure: str, *, family: str, gpus: int = 1, doubt: float = 0.0, unmeasured: tuple[str, ...] = ()
) -> RangeFactors:
    """The 80% range of one figure in `errors.json`, widened in quadrature for whatever no measurement covers.

    It grows with `doubt`, from 0 to 1: how much of the plan is of a sort that is predicted less well, such as traffic.
    """
    errors = measured_errors()[figure]
    width_scale = 1 + errors.get("doubt_weight", 0) * doubt
    widenings = dict.fromkeys(unmeasured, UNMEASURED_FEATURE)
    if family not in errors["families"]:
        widenings["this family of hardware"] = UNMEASURED_HARDWARE
    if gpus > errors["most_gpus"]:
        doublings = math.log2(gpus / errors["most_gpus"])
        widenings[f"more than {errors['most_gpus']:,} GPUs"] = EACH_DOUBLING_OF_SCALE * doublings
    below, above = (math.hypot(width_scale * errors[side], *widenings.values()) for side in ("below", "above"))
    warnings = [f"No measurement behind the model covers {what}, so the ranges are wider." for what in widenings]
    return RangeFactors(math.exp(-below), math.exp(above), warnings)


def ranges_around(by: RangeFactors, **figures: float | None) -> dict[str, Range]:
    return {name: {"low": value * by.low, "high": value * by.high} for name, value in figures.items() if value}
