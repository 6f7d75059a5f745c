"""A pool as a form's hardware. The saved spec holds the pool's nodes and price, so it runs anywhere, with no pool."""

from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.core.errors import SpecError
from planner.capacity.access import readable_pools
from planner.capacity.hardware import pool_hardware
from planner.capacity.models import Pool
from planner.capacity.rates import rate_at
from planner.core.moments import now
from web.spec_forms.drafts import Draft, value_at

_PREFIX = "pool:"
_PRICES = ("price", "usd_per_gpu_hour")


@dataclass(frozen=True)
class PoolChoice:
    pool: Pool

    @property
    def key(self) -> str:
        return _PREFIX + self.pool.slug

    @property
    def usd_per_gpu_hour(self) -> float | None:
        """Today's rate. The pool's own field may already hold one that is announced for later."""
        return rate_at(self.pool, now())

    @property
    def hardware(self) -> Draft:
        hardware = pool_hardware(self.pool)
        return hardware | {"usd_per_gpu_hour": self.usd_per_gpu_hour} if "usd_per_gpu_hour" in hardware else hardware


def pool_choices() -> list[PoolChoice]:
    return [PoolChoice(pool) for pool in readable_pools()]


def with_pool_named(draft: Draft, pools: Sequence[PoolChoice]) -> Draft:
    """Puts a pool's key in place of hardware that is exactly that pool's, so that its price leaves with it."""
    if isinstance(hardware := draft.get("hardware"), dict):
        hosts = {name: value for name, value in hardware.items() if name.startswith("host_")}
        for choice in pools:
            if choice.hardware | hosts == hardware:
                return draft | {"hardware": {"accelerator": choice.key} | hosts}
    return draft


def with_pool_written_out(draft: Draft, pools: Sequence[PoolChoice]) -> Draft:
    """The reverse. A price or a node's figure that was typed beside the pool replaces the pool's."""
    key = value_at(draft, "hardware.accelerator")
    if not (isinstance(key, str) and key.startswith(_PREFIX)):
        return draft
    hardware = next((choice.hardware for choice in pools if choice.key == key), None)
    if hardware is None:
        raise SpecError.at("hardware", "That pool is gone. Choose other hardware.")
    typed = {name: value for name, value in draft["hardware"].items() if name != "accelerator"}
    if any(name in typed for name in _PRICES):
        hardware = {name: value for name, value in hardware.items() if name not in _PRICES}
    return draft | {"hardware": hardware | typed}
