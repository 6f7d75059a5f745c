"""What a filed project comes to: the hours that its stages hold, and those that they still ask for."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from planner.accounts.models import Team
from planner.capacity.access import named_pools
from planner.capacity.budgets import Priced, budget_periods, over_budget
from planner.capacity.levels import Level
from planner.capacity.rates import cost_usd, rate_to_grant
from planner.capacity.stage_order import FiledStage
from planner.capacity.terms import Terms


@dataclass(frozen=True)
class FiledTotals:
    """A figure is None if a stage has no end or, for a cost, no price."""

    start: datetime | None
    end: datetime | None
    gpu_hours: float | None
    peak_gpus: int
    cost_usd: float | None
    by_stage_usd: dict[FiledStage, float | None]
    over_budget: list[str]
    """The budgets that the stages without a booking would overdraw together, as sentences."""


def filed_totals(stages: Collection[FiledStage]) -> FiledTotals:
    """A booking costs the rate at which it was granted, and a request the rate at which it would be."""
    pools = {pool.pk: pool for pool in named_pools([])}
    priced: dict[FiledStage, list[Priced]] = {}
    wanted: dict[Team, list[Priced]] = defaultdict(list)
    for stage in stages:
        if stage.bookings:
            priced[stage] = [(Terms.of(booking), booking.usd_per_gpu_hour) for booking in stage.bookings]
        elif stage.request and stage.terms:
            priced[stage] = [(stage.terms, rate_to_grant(pools[stage.request.pool_id], stage.terms.start))]
            wanted[stage.request.team] += priced[stage]
    parts = [terms for each in priced.values() for terms, _ in each]
    costs = {stage: total(cost_usd(terms.gpu_hours, rate) for terms, rate in each) for stage, each in priced.items()}
    ends = [terms.end for terms in parts if terms.end]
    return FiledTotals(
        start=min((terms.start for terms in parts), default=None),
        end=max(ends) if parts and len(ends) == len(parts) else None,
        gpu_hours=total(terms.gpu_hours for terms in parts),
        peak_gpus=int(Level.of(terms.interval for terms in parts).gpus.max()),
        cost_usd=total(costs.values()),
        by_stage_usd=costs,
        over_budget=[
            sentence
            for team, each in wanted.items()
            for sentence in over_budget(team, budget_periods(team, each, ends={}))
        ],
    )


def total(figures: Iterable[float | None]) -> float | None:
    """None if any of them is."""
    parts = list(figures)
    return None if None in parts else sum(filter(None, parts))
