"""What the catalogs hold: accelerators, cluster types, prices and model configs."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from costmodel.architecture.hf_config import model_from_config
from costmodel.documents import CaseFolded, Document, Key, Name, Text
from costmodel.errors import SpecError
from costmodel.quantities import Number, Whole

Family = Literal["volta", "ampere", "ada", "hopper", "blackwell", "cdna", "gaudi", "tpu", "other"]
Topology = Literal["switch", "mesh", "torus", "pcie"]
PriceBasis = Literal["on_demand", "spot", "reserved"]

Figure = Annotated[Number, Field(ge=0.01, le=1e7)]
Devices = Annotated[Whole, Field(ge=1, le=1_000_000)]
UsdPerHour = Annotated[Number, Field(ge=0, le=10_000)]


class Sourced(Document):
    """Where an entry's figures come from."""

    sources: Text = ""
    as_of: date | None = None
    """The date of the figures; for a built-in datasheet or model, the day they were compiled."""
    notes: Text = ""


class Datasheet(Sourced):
    """One device. Peaks are dense, links are per direction, and GB/s are decimal."""

    key: Key = "custom"
    name: Name = ""
    vendor: Name = ""
    year: Annotated[Whole, Field(ge=2000, le=2100)] | None = None
    family: Annotated[Family, CaseFolded] = "other"
    """The chip generation whose kernel efficiencies apply."""
    memory_gb: Figure
    """As marketed. Read as GiB where `memory_mib_reported` is absent."""
    memory_mib_reported: Annotated[Whole, Field(ge=1, le=10**10)] | None = None
    memory_bandwidth_gb_s: Figure
    fp32_tflops: Figure | None = None
    tf32_tflops: Figure | None = None
    fp16_tflops: Figure | None = None
    bf16_tflops: Figure | None = None
    fp8_tflops: Figure | None = None
    int8_tops: Figure | None = None
    fp4_tflops: Figure | None = None
    compute_units: Devices | None = None
    """Multiprocessors, each of which works on one matmul tile at a time."""
    l2_mb: Figure | None = None
    tdp_w: Figure | None = None
    scale_up_link: Name = ""
    scale_up_topology: Annotated[Topology, CaseFolded] = "switch"
    scale_up_gb_s_per_direction: Figure | None = None
    """Summed over all of one device's links."""
    scale_up_domain: Devices | None = None
    """How many devices the scale-up link joins."""
    usual_gpus_per_node: Devices | None = None
    usual_node_network_gbit_per_gpu: Figure | None = None
    measured_max_bf16_tflops: Figure | None = None

    @model_validator(mode="after")
    def _has_a_16_bit_peak(self) -> Self:
        if self.bf16_tflops is None and self.fp16_tflops is None:
            raise SpecError.at("bf16_tflops", "Give the dense peak as bf16_tflops or fp16_tflops.")
        return self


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
