"""What the catalogs hold: accelerators, cluster types, prices and model configs."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from costmodel.architecture.hf_config import model_from_config
from costmodel.datasheet import Datasheet, Devices, Figure, Sourced
from costmodel.documents import CaseFolded, Key, Name
from costmodel.quantities import Number

PriceBasis = Literal["on_demand", "spot", "reserved"]
UsdPerHour = Annotated[Number, Field(ge=0, le=10_000)]


class Accelerator(Datasheet):
    """A datasheet in the catalog."""

    key: Key


class Cluster(Sourced):
    """A kind of node: its accelerator, its network and, if it has one, its own price."""

    key: Key
    name: Name = ""
    accelerator: Key
    gpus_per_node: Devices
    node_network_gbit_per_gpu: Figure
    price: Key | None = None


class Price(Sourced):
    """What one accelerator costs for an hour."""

    key: Key
    accelerator: Key
    usd_per_gpu_hour: UsdPerHour
    basis: Annotated[PriceBasis, CaseFolded] = "on_demand"
    provider: Name = ""
    instance_type: Name = ""
    region: Name = ""


class ModelConfig(Sourced):
    """A language model, as its Hugging Face `config.json`."""

    key: Key
    name: Name = ""
    hf_config: dict[str, Any]

    @field_validator("hf_config")
    @classmethod
    def _is_a_known_model(cls, config: dict[str, Any]) -> dict[str, Any]:
        model_from_config(config)
        return config
