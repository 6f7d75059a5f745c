"""Which price a plan uses, and how the plan names it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain
from statistics import median

from costmodel.catalog import Catalog
from costmodel.catalog.entries import Price, PriceBasis
from costmodel.core.wording import exact


@dataclass(frozen=True)
class Rate:
    """What a GPU-hour costs: a figure from the spec, one price, the median of several, or nothing known."""

    prices: list[Price] = field(default_factory=list)
    given_usd: float | None = None

    @cached_property
    def usd_per_gpu_hour(self) -> float | None:
        return median(self._rates) if self.prices else self.given_usd

    @property
    def name(self) -> str | None:
        if not self.prices:
            return None if self.given_usd is None else "given in the spec"
        return self.prices[0].key if len(self.prices) == 1 else f"median of {self._count} on-demand prices"

    @property
    def as_of(self) -> str | None:
        return max(self._dates).isoformat() if self._dates else None

    @property
    def assumptions(self) -> list[str]:
        if self.given_usd is not None:
            return []
        if not self.prices:
            fix = "For costs, give hardware.usd_per_gpu_hour, or name a price in hardware.price."
            return [f"No on-demand price is listed for this hardware. {fix}"]
        source = _named(self.prices[0]) if len(self.prices) == 1 else self._median()
        return [f"A GPU-hour costs ${self.usd_per_gpu_hour:.2f}, {source}."]

    @cached_property
    def _rates(self) -> list[float]:
        """A rate for each provider, however many regions and instance types it lists: the median of those that differ.

        A price with no provider stands alone.
        """
        by_provider = defaultdict[object, set[float]](set)
        for price in self.prices:
            by_provider[price.provider.strip().casefold() or (price.key,)].add(price.effective_usd_per_gpu_hour)
        return [median(rates) for rates in by_provider.values()]

    @property
    def _count(self) -> int:
        """What the median is taken over: the providers, or a sole provider's prices."""
        return len(self._rates) if len(self._rates) > 1 else len(self.prices)

    @property
    def _dates(self) -> list[date]:
        return [price.as_of for price in self.prices if price.as_of]

    def _median(self) -> str:
        ends = sorted({min(self._dates), max(self._dates)}) if self._dates else []
        undated = len(self.prices) - len(self._dates)
        dates = "; ".join(filter(None, [" to ".join(map(str, ends)), f"{undated} undated" if undated else ""]))
        if len(self._rates) == 1:
            return f"the median of {self._count} on-demand list prices of {self.prices[0].provider} ({dates})"
        span = f"from ${min(self._rates):.2f} to ${max(self._rates):.2f}"
        span += ", one for each provider" if self._count < len(self.prices) else ""
        return f"the median of {self._count} on-demand list prices {span} ({dates})"


def list_rate(accelerator: str, catalog: Catalog, basis: PriceBasis = "on_demand") -> Rate:
    """On demand, it is what applies where neither the spec nor the cluster names a price."""
    own = [each for each in catalog.prices.values() if each.accelerator == accelerator]
    return Rate([each for each in with_bases(own) if each.basis == basis])


def with_bases(prices: Collection[Price], beside: Iterable[Price] = ()) -> list[Price]:
    """These prices, where one with no basis is on demand if its accelerator has no such price, so no default moves."""
    listed = {each.accelerator for each in chain(prices, beside) if each.basis == "on_demand"}
    return [
        each
        if "basis" in each.model_fields_set or each.accelerator in listed
        else each.model_copy(update={"basis": "on_demand"})
        for each in prices
    ]


def _named(price: Price) -> str:
    named = f"the {price.basis.replace('_', '-')} price {price.key} ({price.as_of or 'undated'})"
    if price.usd_per_gpu_hour is not None:
        return named
    upkeep = f" and ${price.upkeep_usd_per_gpu_year:,.0f} a year of upkeep" if price.upkeep_usd_per_gpu_year else ""
    return (
        f"{named}: ${price.purchase_usd_per_gpu:,.0f} over {price.lifetime_years:g} years{upkeep}, "
        f"in use {price.utilization or 1:.0%} of the time, and {exact(price.power_w_per_gpu or 0)} W at "
        f"${exact(price.usd_per_kwh or 0)} a kWh"
    )
