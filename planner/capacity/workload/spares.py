"""How the GPUs booked for a run divide between those that compute and the spare nodes that stand by."""

from collections.abc import Callable
from dataclasses import dataclass

from costmodel.kinds.booking import whole_nodes


@dataclass(frozen=True)
class Spares:
    spare_gpus: Callable[[int], int]
    """Those that so many computing GPUs need."""
    gpus_per_node: int
    planned_gpus: int

    def booked_for(self, computing: int) -> int:
        return whole_nodes(computing + self.spare_gpus(computing), self.gpus_per_node)

    def booked_within(self, computing: int, most_gpus: int) -> int:
        """Spares that could never be had would only stop the run from being booked at all, so they are left out."""
        return max(computing, min(self.booked_for(computing), most_gpus - most_gpus % self.gpus_per_node))

    def as_planned(self, booked: int, runs: int) -> int | None:
        """The GPUs of the plan, or of several side by side, if the booking adds no more than their spares."""
        computing = min(runs, booked // self.planned_gpus) * self.planned_gpus
        return computing if computing and booked <= self.booked_for(computing) else None

    def computing_in(self, booked: int, runs: int) -> int:
        """The most GPUs that leave room for their own spares. If so few would need none, all compute."""
        if planned := self.as_planned(booked, runs):
            return planned
        most = next((gpus for gpus in range(booked, 0, -self.gpus_per_node) if self.booked_for(gpus) <= booked), booked)
        return most if self.spare_gpus(most) else booked
