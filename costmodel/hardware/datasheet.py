"""An accelerator as its maker describes it."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from costmodel.core.documents import CaseFolded, Document, Key, Name, Text
from costmodel.core.errors import SpecError
from costmodel.core.quantities import GigabitsPerS, Gigabytes, GigabytesPerS, Number, Teraflops, Watts, Whole

Family = Literal["volta", "ampere", "ada", "hopper", "blackwell", "cdna", "gaudi", "tpu", "other"]
Topology = Literal["switch", "mesh", "torus", "pcie"]

MAX_GPUS = 2**20

PLAUSIBLE = Field(ge=0.01, le=1e7)
Figure = Annotated[Number, PLAUSIBLE]
Peak = Annotated[Teraflops, PLAUSIBLE]
Bandwidth = Annotated[GigabytesPerS, PLAUSIBLE]
NetworkSpeed = Annotated[GigabitsPerS, PLAUSIBLE]
Devices = Annotated[Whole, Field(ge=1, le=MAX_GPUS)]

_UNPRINTABLE = re.compile("[\x01-\x08\x0b-\x1f\ufeff\ufffe\uffff]")


class Sourced(Document):
    """Where an entry's figures come from."""

    sources: Text = ""
    as_of: date | None = None
    """The date of the figures; for a built-in datasheet or model, the day they were compiled."""
    notes: Text = ""

    @field_validator("*")
    @classmethod
    def _as_any_file_holds_it(cls, value: object) -> object:
        """A spreadsheet would not give back spaces at the ends, carriage returns or control characters."""
        return _UNPRINTABLE.sub(" ", re.sub("\r\n?", "\n", value)).strip() if isinstance(value, str) else value


class Datasheet(Sourced):
    """One device. Peaks are dense, links are per direction, and GB/s are decimal."""

    key: Key = "custom"
    name: Name = ""
    vendor: Name = ""
    year: Annotated[Whole, Field(ge=2000, le=2100)] | None = None
    family: Annotated[Family, CaseFolded] = "other"
    """The chip generation whose kernel efficiencies apply."""
    memory_gb: Annotated[Gigabytes, PLAUSIBLE]
    """As marketed. Read as GiB where `memory_mib_reported` is absent."""
    memory_mib_reported: Annotated[Whole, Field(ge=1, le=10**10)] | None = None
    memory_bandwidth_gb_s: Bandwidth
    fp32_tflops: Peak | None = None
    tf32_tflops: Peak | None = None
    fp16_tflops: Peak | None = None
    bf16_tflops: Peak | None = None
    fp8_tflops: Peak | None = None
    int8_tops: Peak | None = None
    fp4_tflops: Peak | None = None
    structured_sparsity: StrictBool = False
    """Whether 2:4 sparse weights double the tensor peaks."""
    compute_units: Devices | None = None
    """Multiprocessors, each of which works on one matmul tile at a time."""
    l2_mb: Figure | None = None
    tdp_w: Annotated[Watts, PLAUSIBLE] | None = None
    scale_up_link: Name = ""
    scale_up_topology: Annotated[Topology, CaseFolded] = "switch"
    scale_up_gb_s_per_direction: Bandwidth | None = None
    """Summed over all of one device's links."""
    scale_up_domain: Devices | None = None
    """How many devices the scale-up link joins."""
    usual_gpus_per_node: Devices | None = None
    usual_node_network_gbit_per_gpu: NetworkSpeed | None = None
    measured_max_bf16_tflops: Peak | None = None

    @model_validator(mode="after")
    def _has_a_16_bit_peak(self) -> Self:
        if self.bf16_tflops is None and self.fp16_tflops is None:
            raise SpecError.at("bf16_tflops", "Give the dense peak as bf16_tflops or fp16_tflops.")
        return self
