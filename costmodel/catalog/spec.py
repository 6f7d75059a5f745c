"""The parts that several kinds of spec share."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from costmodel.catalog.entries import UsdPerHour
from costmodel.core.documents import CaseFolded, Document, Reference, key_or
from costmodel.core.errors import SpecError
from costmodel.core.formats import Format
from costmodel.core.quantities import Length, Number, Whole
from costmodel.hardware.datasheet import Datasheet, Devices, Figure
from costmodel.models.shape import Shape

MAX_TOKENS = 2**24

Precision = Annotated[Format, CaseFolded]
Tokens = Annotated[Length, Field(ge=1, le=MAX_TOKENS)]
MatrixEdge = Annotated[Length, Field(ge=1, le=10**12)]
Positive = Annotated[Number, Field(ge=1e-6, le=1e15)]
Year = Annotated[Whole, Field(ge=2017, le=2100)]


class OneOf(Document):
    """A document whose keys are alternatives."""

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError(f"Give exactly one of {', '.join(type(self).model_fields)}.")
        return self


class InlineModel(OneOf):
    hf_config: dict[str, Any] | None = None
    """The contents of a Hugging Face `config.json`."""
    shape: Shape | None = None
    params: Annotated[Whole, Field(ge=10**6, le=2 * 10**13)] | None = None
    """A parameter count, for which a typical dense shape is assumed."""


class InlineHardware(Document):
    accelerator: Annotated[str | Datasheet, key_or(Datasheet)]
    """An accelerator's or a cluster's key, or a datasheet."""
    gpus_per_node: Devices | None = None
    node_network_gbit_per_gpu: Figure | None = None
    host_memory_gib: Figure | None = None
    """A node's own memory, which limits what training can offload."""
    host_link_gb_s: Figure | None = None
    """Between one GPU and its host, one way. By default, the accelerator's PCIe or NVLink-C2C."""
    price: Reference | None = None
    """A price's key."""
    usd_per_gpu_hour: UsdPerHour | None = None

    @model_validator(mode="after")
    def _has_one_price(self) -> Self:
        if self.price is not None and self.usd_per_gpu_hour is not None:
            raise SpecError.at("price", "Give either price or usd_per_gpu_hour, not both.")
        return self


ModelChoice = Annotated[str | InlineModel, key_or(InlineModel)]
HardwareChoice = Annotated[str | InlineHardware, key_or(InlineHardware)]
OtherHardware = Annotated[
    list[HardwareChoice], Field(min_length=1, max_length=12, description="More hardware to rank by cost for this job.")
]
