"""`kind: precision`: what a narrower number format does to given values."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from costmodel.core.documents import CaseFolded, Document
from costmodel.core.quantities import Number
from costmodel.core.results import Result
from costmodel.kinds.base import Kind, Prepared

FloatFormat = Literal["fp32", "tf32", "bf16", "fp16", "fp8", "fp8_e5m2", "fp4"]

# The type that gives each format its exponent range, and the format's mantissa bits.
FORMATS: dict[FloatFormat, tuple[str, int]] = {
    "fp32": ("float32", 23),
    "tf32": ("float32", 10),
    "bf16": ("bfloat16", 7),
    "fp16": ("float16", 10),
    "fp8": ("float8_e4m3fn", 3),
    "fp8_e5m2": ("float8_e5m2", 2),
    "fp4": ("float4_e2m1fn", 1),
}


class PrecisionSpec(Document):
    kind: Literal["precision"]
    values: Annotated[list[Number], Field(min_length=1, max_length=10_000)]
    precision: Annotated[FloatFormat, CaseFolded] = "bf16"


class PrecisionResult(Result):
    precision: str
    values: list[float]
    converted: list[float | None]
    running_sum: list[float | None]
    sum: float | None
    reference_sum: float | None
    overflows: int
    underflows: int
    largest: float
    smallest_normal: float
    smallest_subnormal: float
    epsilon: float


def estimate_precision(spec: PrecisionSpec) -> PrecisionResult:
    import ml_dtypes  # It takes longer to import than all the rest of the cost model.

    dtype, mantissa_bits = FORMATS[spec.precision]
    limits, epsilon = ml_dtypes.finfo(dtype), 2.0**-mantissa_bits  # type: ignore[no-untyped-call]
    top_spacing = float(_spacing(float(limits.max), limits, epsilon))
    largest = float(limits.max) // top_spacing * top_spacing
    values = np.array(spec.values)
    # Rounding once from double precision, since a cast by way of fp32 would round twice, and tf32 has no type at all.
    spacing = _spacing(values, limits, epsilon)
    rounded = np.rint(values / spacing) * spacing
    overflowed = np.abs(rounded) > largest
    with np.errstate(over="ignore", invalid="ignore"):
        converted = np.where(overflowed, np.nan, rounded).astype(np.float32)
        running_sum = _finite(np.cumsum(converted, dtype=np.float32))
        reference_sum = _finite(np.cumsum(values.astype(np.float32), dtype=np.float32))[-1]
    return {
        "kind": spec.kind,
        "precision": spec.precision,
        "values": spec.values,
        "converted": _finite(converted),
        "running_sum": running_sum,
        "sum": running_sum[-1],
        "reference_sum": reference_sum,
        "overflows": int(overflowed.sum()),
        "underflows": int(((rounded == 0) & (values != 0)).sum()),
        "largest": largest,
        "smallest_normal": float(limits.smallest_normal),
        "smallest_subnormal": float(limits.smallest_normal) * epsilon,
        "epsilon": epsilon,
        "ranges": {},
        "assumptions": [
            f"Values round unscaled to the nearest {spec.precision} number, ties to even, and add in order in fp32."
        ],
        "warnings": ["A value that overflows has no number, nor has any sum after it."] if overflowed.any() else [],
    }


def _spacing(values: Any, limits: Any, epsilon: float) -> Any:
    """The gap between neighbouring numbers of the format around each value. Subnormals are evenly spaced."""
    _, exponent = np.frexp(np.maximum(np.abs(values), float(limits.smallest_normal)))
    return np.ldexp(epsilon, exponent - 1)


def _finite(values: NDArray[np.float32]) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in values]


KIND = Kind(PrecisionSpec, PrecisionResult, prepare=lambda spec, *_: Prepared(partial(estimate_precision, spec)))
