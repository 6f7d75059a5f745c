"""80% ranges, from the errors on sources that were left out of the fit."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from costmodel.calibration.constants import DATA
from costmodel.results import Range

ERRORS_FILE = DATA / "errors.json"

# Beyond the measurements there are no errors to learn from, so these widths, in log units, are judgement.
UNMEASURED_HARDWARE = 0.35
UNMEASURED_FEATURE = 0.25
EACH_DOUBLING_OF_SCALE = 0.1


@dataclass(frozen=True)
class Spread:
    """Real runs lie between `low` and `high` times the prediction."""

    low: float
    high: float
    warnings: list[str]

    @property
    def inverse(self) -> "Spread":
        """For a time or a cost, where this is for a rate."""
        return Spread(1 / self.high, 1 / self.low, self.warnings)


@cache
def measured_errors() -> Mapping[str, Any]:
    errors: dict[str, Any] = json.loads(ERRORS_FILE.read_text(encoding="utf-8"))
    return errors


def spread(
    figure: str, *, family: str, gpus: int = 1, exposure: float = 1.0, unmeasured: tuple[str, ...] = ()
) -> Spread:
    """`exposure` scales the width for a prediction that leans on the model's less certain terms."""
    errors = measured_errors()[figure]
    widenings = dict.fromkeys(unmeasured, UNMEASURED_FEATURE)
    if family not in errors["families"]:
        widenings["this family of hardware"] = UNMEASURED_HARDWARE
    if gpus > errors["most_gpus"]:
        doublings = math.log2(gpus / errors["most_gpus"])
        widenings[f"more than {errors['most_gpus']:,} GPUs"] = EACH_DOUBLING_OF_SCALE * doublings
    below, above = (math.hypot(exposure * errors[side], *widenings.values()) for side in ("below", "above"))
    warnings = [f"No measurement behind the model covers {what}, so the ranges are wider." for what in widenings]
    return Spread(math.exp(-below), math.exp(above), warnings)


def ranges_around(by: Spread, **figures: float | None) -> dict[str, Range]:
    return {name: {"low": value * by.low, "high": value * by.high} for name, value in figures.items() if value}
