"""The small questions: one model, one matmul, a chain of them, one collective, one number format."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from costmodel.catalog.spec import HardwareChoice, ModelChoice, Positive, Precision, Tokens
from costmodel.core.documents import CaseFolded, Document
from costmodel.core.quantities import ByteCount, Length, Number
from costmodel.hardware.datasheet import Devices
from costmodel.hardware.network import Collective

FloatFormat = Literal["fp32", "tf32", "bf16", "fp16", "fp8", "fp8_e5m2", "fp4"]
Edge = Annotated[Length, Field(ge=1, le=10**12)]
TileEdge = Annotated[Length, Field(ge=1, le=4096)]


class ModelSpec(Document):
    kind: Literal["model"]
    model: ModelChoice
    seq_len: Tokens | None = None


class MatmulSpec(Document):
    """[m,k] × [k,n]."""

    kind: Literal["matmul"]
    hardware: HardwareChoice
    m: Edge
    n: Edge
    k: Edge
    precision: Precision = "bf16"
    output_precision: Precision | None = None
    sparse: StrictBool = False
    """Use the peak for 2:4 sparse weights."""
    tile: Annotated[list[TileEdge], Field(min_length=2, max_length=2)] | None = None
    """Rows and columns of the output that one multiprocessor computes at a time."""
    gpus: Devices = 1
    """k is split across them, and their outputs are summed."""
    measured_us: Positive | None = None


class ChainSpec(Document):
    kind: Literal["chain"]
    dims: Annotated[list[Edge], Field(min_length=3, max_length=101)]
    """The edges of the matrices: [10, 100, 5] is 10×100 times 100×5."""


class CollectiveSpec(Document):
    kind: Literal["collective"]
    hardware: HardwareChoice
    collective: Annotated[Collective, CaseFolded]
    gpus: Devices
    message_bytes: Annotated[ByteCount, Field(ge=0, le=10**15)]
    """The larger of one rank's input and output."""


class PrecisionSpec(Document):
    kind: Literal["precision"]
    values: Annotated[list[Number], Field(min_length=1, max_length=10_000)]
    precision: Annotated[FloatFormat, CaseFolded] = "bf16"
