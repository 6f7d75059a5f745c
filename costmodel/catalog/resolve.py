"""Turns a spec's `model` and `hardware` into figures, noting the defaults taken and the catalog entries used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from costmodel.catalog import Catalog, look_up
from costmodel.catalog.entries import Accelerator, Cluster
from costmodel.catalog.names import find
from costmodel.catalog.prices import Rate, list_rate
from costmodel.catalog.spec import InlineHardware, InlineModel
from costmodel.core.errors import SpecError
from costmodel.core.units import GIB
from costmodel.core.wording import exact
from costmodel.hardware.datasheet import Datasheet
from costmodel.hardware.device import memory_bytes
from costmodel.hardware.network import DEFAULT_LINK_GB_S, Nodes
from costmodel.models.hf.config import model_from_config
from costmodel.models.model import Model
from costmodel.models.shape import model_from_shape, typical_mixture, typical_model


class ModelFacts(TypedDict):
    name: str
    params_total: int
    params_active: int


class HardwareFacts(TypedDict):
    name: str
    accelerator: str
    memory_gib: float
    gpus_per_node: int
    node_network_gbit_per_gpu: float
    usd_per_gpu_hour: float | None
    price: str | None
    """The price's key, "given in the spec", or "median of N on-demand prices"."""
    price_as_of: str | None
    """The price's date, or the newest of those in the median. Null if undated."""


DEFAULT_SEQ_LEN = 4096
DEFAULT_GPUS_PER_NODE = 8
DEFAULT_NETWORK_GBIT_PER_GPU = 100.0


@dataclass(frozen=True)
class NamedModel:
    """A spec's model, and the catalog entry that it came from, if any."""

    name: str
    model: Model
    entries: Catalog
    hf_config: dict[str, Any] | None = None
    name_assumptions: Sequence[str] = ()
    """Says which entry was taken, where the spec gave another name for it."""

    @property
    def facts(self) -> ModelFacts:
        return {"name": self.name, "params_total": self.model.params_total, "params_active": self.model.params_active}

    @property
    def default_seq_len(self) -> int:
        return min(DEFAULT_SEQ_LEN, self.model.max_positions or DEFAULT_SEQ_LEN)


@dataclass(frozen=True)
class Hardware(Nodes):
    """A spec's nodes with their price, and the catalog entries that they came from."""

    rate: Rate
    name_assumptions: list[str]
    node_assumptions: list[str]
    """Those about the name come first in these too."""
    entries: Catalog

    @property
    def usd_per_gpu_hour(self) -> float | None:
        return self.rate.usd_per_gpu_hour

    @property
    def price_assumptions(self) -> list[str]:
        return self.rate.assumptions

    def cost_usd(self, gpu_hours: float) -> float | None:
        return None if self.usd_per_gpu_hour is None else gpu_hours * self.usd_per_gpu_hour

    @property
    def facts(self) -> HardwareFacts:
        return {
            "name": self.sheet.name or self.sheet.key,
            "accelerator": self.sheet.key,
            "memory_gib": memory_bytes(self.sheet) / GIB,
            "gpus_per_node": self.gpus_per_node,
            "node_network_gbit_per_gpu": self.network_gbit_per_gpu,
            "usd_per_gpu_hour": self.usd_per_gpu_hour,
            "price": self.rate.name,
            "price_as_of": self.rate.as_of,
        }


def resolve_model(choice: str | InlineModel, catalog: Catalog, field: str = "model") -> NamedModel:
    if isinstance(choice, str):
        entry, assumed = find(catalog.models, choice, field=field, noun="model")
        model = model_from_config(entry.hf_config)
        return NamedModel(entry.name or entry.key, model, Catalog(models={entry.key: entry}), entry.hf_config, assumed)
    if choice.params and choice.active and choice.active < choice.params:
        return NamedModel("a typical mixture of experts", typical_mixture(choice.params, choice.active), Catalog())
    if choice.params is not None:
        return NamedModel("a typical model", typical_model(choice.params), Catalog())
    if choice.shape is not None:
        return NamedModel("a custom model", model_from_shape(choice.shape), Catalog())
    config = choice.hf_config or {}
    try:
        model = model_from_config(config)
    except SpecError as error:
        raise error.under(f"{field}.hf_config") from None
    return NamedModel(f"a {config['model_type']} model", model, Catalog(), config)


def resolve_hardware(choice: str | InlineHardware, catalog: Catalog, field: str = "hardware") -> Hardware:
    given = InlineHardware(accelerator=choice) if isinstance(choice, str) else choice
    cluster, accelerators, name_assumptions = None, {}, list[str]()
    if isinstance(given.accelerator, str):
        key_field = field if isinstance(choice, str) else f"{field}.accelerator"
        known: dict[str, Accelerator | Cluster] = {**catalog.accelerators, **catalog.clusters}
        entry, name_assumptions = find(known, given.accelerator, field=key_field, noun="hardware")
        cluster = catalog.clusters.get(entry.key)
        key = cluster.accelerator if cluster else entry.key
        accelerators = {key: catalog.accelerators[key]}
    sheet = next(iter(accelerators.values())) if isinstance(given.accelerator, str) else given.accelerator

    usual_gpus = cluster.gpus_per_node if cluster else sheet.usual_gpus_per_node
    usual_gbit = cluster.node_network_gbit_per_gpu if cluster else sheet.usual_node_network_gbit_per_gpu
    gpus_per_node = given.gpus_per_node or usual_gpus or DEFAULT_GPUS_PER_NODE
    network_gbit = given.node_network_gbit_per_gpu or usual_gbit or DEFAULT_NETWORK_GBIT_PER_GPU
    node_assumptions = [*name_assumptions]
    if not (given.gpus_per_node and given.node_network_gbit_per_gpu):
        node_assumptions.append(f"Nodes hold {gpus_per_node} GPUs, each with {exact(network_gbit)} Gbit/s of network.")
    if not sheet.scale_up_gb_s_per_direction:
        node_assumptions.append(
            f"The datasheet names no link, so a node's GPUs share PCIe at {DEFAULT_LINK_GB_S:g} GB/s."
        )

    rate = _rate(given, cluster, sheet, catalog, field)
    return Hardware(
        sheet=sheet,
        gpus_per_node=gpus_per_node,
        network_gbit_per_gpu=network_gbit,
        host_memory_gib=given.host_memory_gib,
        host_link_gb_s=given.host_link_gb_s,
        rate=rate,
        name_assumptions=name_assumptions,
        node_assumptions=node_assumptions,
        entries=Catalog(
            accelerators=accelerators,
            clusters={cluster.key: cluster} if cluster else {},
            prices={price.key: price for price in rate.prices},
        ),
    )


def _rate(given: InlineHardware, cluster: Cluster | None, sheet: Datasheet, catalog: Catalog, field: str) -> Rate:
    """The price that was named, else the cluster's own, else every on-demand list price."""
    if given.usd_per_gpu_hour is not None:
        return Rate(given_usd=given.usd_per_gpu_hour)
    in_catalog = isinstance(given.accelerator, str)
    key = given.price or (cluster.price if cluster else None)
    if key is None:
        return list_rate(sheet.key, catalog) if in_catalog else Rate()
    price = look_up(catalog.prices, key, field=f"{field}.price", noun="price")
    if in_catalog and price.accelerator != sheet.key:
        raise SpecError.at(f"{field}.price", f"{key} is a price for {price.accelerator}. Name one for {sheet.key}.")
    return Rate([price])
