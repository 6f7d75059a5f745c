"""How many units of a layout a rate needs to meet its latency targets."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from costmodel.core.units import MILLI
from costmodel.inference.lane import Lane
from costmodel.inference.queueing import Latency, latency
from costmodel.inference.spec import Slo

MAX_UTILIZATION = 0.95
UTILIZATION_WITHOUT_SLO = 0.85
IDLE_SHARE = 1e-3  # of the most that an engine can serve


@dataclass(frozen=True)
class Target:
    ttft_s: float = math.inf
    tpot_s: float = math.inf
    quantile: float = 0.95
    utilization: float = UTILIZATION_WITHOUT_SLO

    @classmethod
    def of(cls, slo: Slo | None, output_tokens: int) -> "Target":
        if slo is None:
            return cls()
        tpot_ms = slo.tpot_ms if output_tokens > 1 else None
        return cls(
            (slo.ttft_ms or math.inf) * MILLI, (tpot_ms or math.inf) * MILLI, slo.percentile / 100, MAX_UTILIZATION
        )

    def strain(self, ttft_s: float, tpot_s: float) -> float:
        """At most 1 where both latencies are met."""
        return max(ttft_s / self.ttft_s, tpot_s / self.tpot_s)

    def met_by(self, found: Latency | None) -> bool:
        if found is None:
            return False
        return found.utilization <= self.utilization and self.strain(found.ttft_tail_s, found.tpot_tail_s) <= 1


class Capacity:
    """A unit is the fewest GPUs that can run alone. The rate that it can take is bracketed, and narrowed on demand."""

    def __init__(self, lane: Lane, lanes_per_unit: float, target: Target) -> None:
        self.lane, self.lanes_per_unit, self.target = lane, lanes_per_unit, target
        self.most_per_s = lanes_per_unit * lane.most_requests_per_s
        self._good_per_s, self._bad_per_s = IDLE_SHARE * self.most_per_s, self._bound_per_s()

    def latency(self, unit_requests_per_s: float) -> Latency | None:
        return latency(self.lane, unit_requests_per_s / self.lanes_per_unit, self.target.quantile)

    @cached_property
    def idle(self) -> Latency:
        found = self.latency(IDLE_SHARE * self.most_per_s)
        assert found is not None
        return found

    @property
    def hopeless(self) -> bool:
        """Even a request that has the engine to itself would miss. Cheap, and so asked first."""
        alone_s = float(self.lane.mixed_s(0, self.lane.prompt_tokens))
        return self.target.strain(alone_s, float(self.lane.decode_s(1))) > 1

    def _bound_per_s(self) -> float:
        """Past this even evenly spaced requests would miss: the batch would make the steps too long."""
        lane, most_per_s = self.lane, self.target.utilization * self.most_per_s * (1 + 1e-9)
        too_slow = np.flatnonzero(lane.decode_steps_s > self.target.tpot_s)
        if not len(too_slow):
            return most_per_s
        requests = lane.batches[too_slow[0]] + 1
        return min(most_per_s, self.lanes_per_unit * float(lane.completions_per_s(requests, 0)))

    def fewest_possible(self, requests_per_s: float) -> int:
        return math.floor(requests_per_s / self._bad_per_s) + 1

    def units_for(self, requests_per_s: float) -> int:
        """For a layout that meets the target when idle."""
        while (fewest := self.fewest_possible(requests_per_s)) < (
            enough := math.ceil(requests_per_s / self._good_per_s)
        ):
            trial = min(max(round(2 * requests_per_s / (self._good_per_s + self._bad_per_s)), fewest), enough - 1)
            if self.target.met_by(self.latency(requests_per_s / trial)):
                self._good_per_s = requests_per_s / trial * (1 + 1e-12)
            else:
                self._bad_per_s = requests_per_s / trial * (1 - 1e-12)
        return max(enough, 1)
