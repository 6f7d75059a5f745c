"""`kind: chain`: the cheapest order in which to multiply a chain of matrices."""

from collections.abc import Callable
from functools import cache, partial
from string import ascii_uppercase
from typing import Annotated, Literal

from pydantic import Field

from costmodel.catalog.spec import MatrixEdge
from costmodel.core.documents import Document
from costmodel.core.results import Result
from costmodel.kinds.base import Kind, Prepared


class ChainSpec(Document):
    kind: Literal["chain"]
    dims: Annotated[list[MatrixEdge], Field(min_length=3, max_length=101)]
    """The edges of the matrices: [10, 100, 5] is 10×100 times 100×5."""


class ChainResult(Result):
    best_order: str
    best_multiplications: int
    worst_order: str
    worst_multiplications: int


def estimate_chain(spec: ChainSpec) -> ChainResult:
    (best, best_order), (worst, worst_order) = _extreme_order(spec.dims, min), _extreme_order(spec.dims, max)
    return {
        "kind": spec.kind,
        "best_order": best_order,
        "best_multiplications": best,
        "worst_order": worst_order,
        "worst_multiplications": worst,
        "ranges": {},
        "assumptions": [],
        "warnings": [],
    }


def _extreme_order(dims: list[int], pick: Callable[..., tuple[int, str]]) -> tuple[int, str]:
    """The textbook dynamic program: a product's cost is that of its two halves plus that of joining them."""
    count = len(dims) - 1
    names = ascii_uppercase if count <= len(ascii_uppercase) else [f"M{index + 1}" for index in range(count)]

    @cache
    def product(start: int, end: int) -> tuple[int, str]:
        if end - start == 1:
            return 0, names[start]
        halves = ((product(start, cut), product(cut, end), dims[cut]) for cut in range(start + 1, end))
        return pick(
            (left[0] + right[0] + dims[start] * inner * dims[end], f"({left[1]}{right[1]})")
            for left, right, inner in halves
        )

    multiplications, order = product(0, count)
    return multiplications, order[1:-1]


KIND = Kind(ChainSpec, ChainResult, prepare=lambda spec, *_: Prepared(partial(estimate_chain, spec)))
