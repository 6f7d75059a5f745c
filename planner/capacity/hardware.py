"""Converts a pool to the cost model's hardware."""

from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import Hardware, resolve_hardware
from costmodel.catalog.spec import InlineHardware
from costmodel.core.errors import SpecError
from planner.capacity.models import Pool


def pool_nodes(pool: Pool) -> dict[str, Any]:
    """The pool as a spec's `hardware`, without its price."""
    return {
        "accelerator": pool.cluster_id or pool.accelerator_id,
        "gpus_per_node": pool.gpus_per_node,
        "node_network_gbit_per_gpu": pool.node_network_gbit_per_gpu,
    }


def pool_hardware(pool: Pool) -> dict[str, Any]:
    """The pool as a spec's `hardware`, with its price if it has one."""
    price = {"price": pool.price_id, "usd_per_gpu_hour": pool.usd_per_gpu_hour}
    return pool_nodes(pool) | {name: value for name, value in price.items() if value is not None}


def resolved(hardware: dict[str, Any], catalog: Catalog) -> Hardware:
    try:
        return resolve_hardware(InlineHardware.parse(hardware), catalog, field="")
    except SpecError as error:
        raise error.under("") from None
