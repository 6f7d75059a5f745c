"""What to buy for the demand that a pool cannot meet: GPUs reserved for the whole window, and hours on demand."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from costmodel.core.units import HOUR_S
from planner.capacity.levels import Floats, Level


@dataclass(frozen=True)
class Shortage:
    """Each number of GPUs that is lacking in a window, ascending, and the hours for which it is."""

    gpus: Floats
    hours: Floats

    @classmethod
    def of(cls, unmet: Level, start: datetime, end: datetime) -> "Shortage":
        start_s, end_s = start.timestamp(), end.timestamp()
        bounds_s = np.unique(np.append(unmet.edges_s, end_s).clip(start_s, end_s))
        gpus, step = np.unique(unmet.at(bounds_s[:-1]), return_inverse=True)
        return cls(gpus, np.bincount(step, np.diff(bounds_s)) / HOUR_S)

    @property
    def window_hours(self) -> float:
        return float(self.hours.sum())

    @property
    def peak_gpus(self) -> int:
        return int(self.gpus[-1])

    def on_demand_gpu_hours(self, reserve_gpus: float) -> float:
        return float(np.maximum(self.gpus - reserve_gpus, 0) @ self.hours)

    def cost_usd(self, reserve_gpus: float, reserved_usd: float, on_demand_usd: float) -> float:
        reserved = reserve_gpus * self.window_hours * reserved_usd
        return reserved + self.on_demand_gpu_hours(reserve_gpus) * on_demand_usd

    def gpus_to_reserve(self, reserved_usd: float, on_demand_usd: float) -> int:
        """The newsvendor's quantile: a GPU pays if it is busy for more than reserved ÷ on-demand of the hours."""
        busy_hours = self.hours[::-1].cumsum()[::-1]
        saving_usd = (busy_hours * on_demand_usd - self.window_hours * reserved_usd).round(6)
        return int(self.gpus[saving_usd > 0].max(initial=0))
