"""The parts that several kinds of spec share."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from costmodel.catalog.entries import UsdPerHour
from costmodel.core.documents import CaseFolded, Document, Reference, key_or
from costmodel.core.errors import SpecError
from costmodel.core.formats import Format
from costmodel.core.quantities import Days, Gibibytes, Length, Share, Whole
from costmodel.hardware.datasheet import PLAUSIBLE, Bandwidth, Datasheet, Devices, NetworkSpeed
from costmodel.models.shape import ACTIVE_FRACTIONS, Shape

MAX_TOKENS = 2**24

Precision = Annotated[Format, CaseFolded]
Tokens = Annotated[Length, Field(ge=1, le=MAX_TOKENS)]
MatrixEdge = Annotated[Length, Field(ge=1, le=10**12)]
POSITIVE = Field(ge=1e-6, le=1e15)
Deadline = Annotated[Days, POSITIVE]
Year = Annotated[Whole, Field(ge=2017, le=2100)]
RunCount = Annotated[Whole, Field(ge=1, le=10_000)]
Contingency = Annotated[Share, Field(ge=0, le=5)]


class OneOf(Document):
    """A document whose keys are alternatives."""

    goes_with: ClassVar[dict[str, str]] = {}
    """Keys that are no alternative themselves, each with the one that it adds to."""

    @classmethod
    def alternative(cls, key: str) -> str:
        return cls.goes_with.get(key, key)

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        given = self.model_fields_set
        for key, main in self.goes_with.items():
            if key in given and main not in given:
                raise SpecError.at(key, f"This applies only beside {main}. Give {main}, or remove it.")
        if len({self.alternative(key) for key in given}) != 1:
            alternatives = (key for key in type(self).model_fields if key not in self.goes_with)
            raise ValueError(f"Give exactly one of {', '.join(alternatives)}.")
        return self


class InlineModel(OneOf):
    hf_config: dict[str, Any] | None = None
    """The contents of a Hugging Face `config.json`."""
    shape: Shape | None = None
    params: Annotated[Whole, Field(ge=10**6, le=2 * 10**13)] | None = None
    """A parameter count, for which a typical shape is assumed. It is dense unless `active` is given."""
    active: Annotated[Whole, Field(ge=10**7)] | None = None
    """Beside `params`, the parameters that one token passes through in a mixture of experts."""

    goes_with: ClassVar[dict[str, str]] = {"active": "params"}

    @model_validator(mode="after")
    def _is_a_believable_mixture(self) -> Self:
        if self.params is None or self.active is None or self.active == self.params:
            return self
        least, most = ACTIVE_FRACTIONS
        if (fraction := self.active / self.params) > 1:
            raise SpecError.at("active", f"Give at most params, {self.params:,}, which counts every expert.")
        if fraction > most:
            raise SpecError.at("active", f"Above {most:.0%} of params a model is as good as dense. Leave active out.")
        if fraction < least:
            advice = f"Give at least {least:.1%} of params, or give a shape with its experts."
            raise SpecError.at("active", f"No typical mixture is this sparse. {advice}")
        return self


class InlineHardware(Document):
    accelerator: Annotated[str | Datasheet, key_or(Datasheet)]
    """An accelerator's or a cluster's key, or a datasheet."""
    gpus_per_node: Devices | None = None
    node_network_gbit_per_gpu: NetworkSpeed | None = None
    host_memory_gib: Annotated[Gibibytes, PLAUSIBLE] | None = None
    """A node's own memory, which limits what training can offload."""
    host_link_gb_s: Bandwidth | None = None
    """Between one GPU and its host, one way. By default, the accelerator's PCIe or NVLink-C2C."""
    price: Reference | None = None
    """A price's key."""
    usd_per_gpu_hour: UsdPerHour | None = None

    @model_validator(mode="after")
    def _has_one_price(self) -> Self:
        if self.price is not None and self.usd_per_gpu_hour is not None:
            raise SpecError.at("price", "Give either price or usd_per_gpu_hour, not both.")
        return self


ModelChoice = Annotated[
    str | InlineModel, key_or(InlineModel), Field(description="A name in the catalog, or a size, shape or config.")
]
HardwareChoice = Annotated[
    str | InlineHardware,
    key_or(InlineHardware),
    Field(description="The name of an accelerator or a cluster, or an accelerator with its nodes and price."),
]
OtherHardware = Annotated[
    list[HardwareChoice], Field(min_length=1, max_length=12, description="More hardware to rank by cost for this job.")
]
