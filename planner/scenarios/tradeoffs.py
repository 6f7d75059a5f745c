"""What it means for one option to be faster or cheaper than another, in comparisons and sweeps alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

PRECISION = 12
"""Significant digits. Figures that differ beyond these differ only by rounding."""


@dataclass(frozen=True)
class Tradeoff:
    """The names of the result's figures that are weighed, and of the spec's fields that say what work is done."""

    time: str
    cost: str
    work: tuple[str, ...]

    def position(self, result: Mapping[str, Any]) -> tuple[float, float] | None:
        """Its time and cost. None for what is no option: it does not fit, misses its target, or has no price."""
        time, cost = result.get(self.time), result.get(self.cost)
        if time is None or cost is None or not is_workable(result):
            return None
        return settled(time), settled(cost)

    def is_work(self, path: str) -> bool:
        """A smaller model or fewer tokens is quicker and cheaper without being a better way to do the same job."""
        return path.partition(".")[0] in self.work


TRADEOFFS = {
    "training": Tradeoff("days", "cost_usd", ("model", "tokens", "seq_len", "method")),
    "inference": Tradeoff("tpot_ms", "usd_per_million_output_tokens", ("model", "input_tokens", "output_tokens")),
}


def is_workable(result: Mapping[str, Any]) -> bool:
    return result.get("fits") is not False and result.get("meets_target") is not False


def settled(figure: float) -> float:
    return float(f"{figure:.{PRECISION}g}")
