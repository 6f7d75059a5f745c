"""A cluster's calibration as plain data. Plans store it, so a field or a factor's name here keeps its meaning."""

import math
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict

MeasuredKind = Literal["collective", "training", "inference"]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class JobFeatures(Stored):
    """What two jobs are compared by, to judge how much a measured run says about a plan."""

    traits: dict[str, str]
    sizes: dict[str, float]


class Evidence(JobFeatures):
    """A measured run."""

    misses: dict[str, float]
    """By result field, log(measured / predicted) under the corrections that were fitted without this run."""


class Corrections(Stored):
    """The fit to a cluster's measured runs of one kind."""

    factors: dict[str, float]
    """Multipliers on time, so above 1 is slower: for `constants.PARTS`, for `OVERALL`, and for traits."""
    evidence: list[Evidence]


class Calibration(Stored):
    schema_version: int = 1
    cluster: str
    version: int
    hardware: dict[str, str | float | None]
    """The catalog's figures that the corrections are relative to."""
    corrections: dict[MeasuredKind, Corrections]
    cost_model_version: str = "0.1.0"
    """Whose built-in constants the corrections are relative to. The first release did not store it."""


class CalibrationFacts(TypedDict):
    """The calibration that a result used."""

    cluster: str
    version: int
    runs: int
    """The distinct measured runs behind the corrections that applied."""
    evidence_share: float
    """How far the ranges rest on those runs rather than on published ones, from 0 to 1."""


OVERALL = "overall"


def trait_factor_name(trait: str, value: str) -> str:
    """The name of the factor on the whole time of jobs that share a trait, as in `stack megatron`."""
    return f"{trait} {value}"


def overall_factor(factors: Mapping[str, float], traits: Mapping[str, str]) -> float:
    names = [OVERALL, *(trait_factor_name(*trait) for trait in traits.items())]
    return math.prod(factors.get(name, 1.0) for name in names)
