"""A serving job."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from costmodel.datasheet import Devices
from costmodel.documents import CaseFolded, Document, shorthand
from costmodel.errors import SpecError
from costmodel.spec.common import HardwareChoice, ModelChoice, OneOf, Precision, Tokens, Year

EngineName = Literal["vllm", "sglang", "trtllm", "other"]


class ServingStack(Document):
    name: Annotated[EngineName, CaseFolded] = "other"
    year: Year | None = None
    """The software's vintage. By default, the newest that the calibration covers."""
    flash_attention: StrictBool = True


class ServingPrecision(Document):
    weights: Precision | None = None
    activations: Precision | None = None
    kv: Precision | None = None


def _one_precision(name: str) -> dict[str, Any]:
    """`int8` or `int4` alone means the weights only, and any other name the activations too."""
    try:
        weights = ServingPrecision.parse({"weights": name}).weights
    except SpecError as error:
        raise ValueError(error.errors[0]["message"]) from None
    return {"weights": weights, "activations": "bf16" if weights in ("int8", "int4") else weights}


class ServingLayout(Document):
    """Any field that is left out is searched. An `ep` above `tp` makes attention data-parallel."""

    tp: Devices | None = None
    pp: Devices | None = None
    ep: Devices | None = None


class Load(OneOf):
    """Over all the GPUs."""

    batch: Devices | None = None
    """Requests that start together and end together."""
    concurrency: Devices | None = None
    """Users who each send a request as soon as their last one ends."""
    saturated: Literal[True] | None = None
    """As many requests as the engine can hold."""


class InferenceSpec(Document):
    kind: Literal["inference"]
    model: ModelChoice
    hardware: HardwareChoice
    input_tokens: Tokens
    output_tokens: Tokens
    precision: Annotated[ServingPrecision, shorthand(_one_precision, ServingPrecision)] = Field(
        default_factory=ServingPrecision
    )
    gpus: Devices | None = None
    load: Load = Field(default_factory=lambda: Load(saturated=True))
    stack: Annotated[ServingStack, shorthand(lambda name: {"name": name}, ServingStack)] = Field(
        default_factory=ServingStack
    )
    layout: ServingLayout = Field(default_factory=ServingLayout)
