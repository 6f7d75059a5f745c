"""What the catalogs hold: accelerators, cluster types, prices and model configs."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from costmodel.core.documents import Key, Name
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Dollars, DollarsPerHour, Share, Watts, Years
from costmodel.hardware.datasheet import Datasheet, Devices, NetworkSpeed, Sourced
from costmodel.models.hf.config import model_from_config

PriceBasis = Literal["on_demand", "spot", "reserved", "owned"]
UsdPerHour = Annotated[DollarsPerHour, Field(ge=0, le=10_000)]
Usd = Annotated[Dollars, Field(ge=0, le=1e7)]

ALREADY_CHECKED = object()
"""A context for validation, in which configs are not built into models."""

YEAR_HOURS = 365 * 24
WATTS_PER_KW = 1000
_OWNED_NEEDS = ("purchase_usd_per_gpu", "lifetime_years", "power_w_per_gpu", "usd_per_kwh")
_OWNED_ONLY = (*_OWNED_NEEDS, "upkeep_usd_per_gpu_year", "utilization")


def _with_underscores(value: object) -> object:
    return re.sub("[- ]", "_", value.strip().lower()) if isinstance(value, str) else value


class Accelerator(Datasheet):
    """A datasheet in the catalog."""

    key: Key


class Cluster(Sourced):
    """A kind of node: its accelerator, its network and, if it has one, its own price."""

    key: Key
    name: Name = ""
    accelerator: Key
    gpus_per_node: Devices
    node_network_gbit_per_gpu: NetworkSpeed
    price: Key | None = None


class Price(Sourced):
    """What one accelerator costs for an hour: a rate, or what it costs to own."""

    key: Key
    accelerator: Key
    usd_per_gpu_hour: UsdPerHour | None = None
    """Left out where an owned price is worked out from its purchase."""
    basis: Annotated[PriceBasis, BeforeValidator(_with_underscores)] = "reserved"
    """Only on-demand prices count toward the default. Left out, it is `on_demand` if the accelerator has none yet."""
    provider: Name = ""
    instance_type: Name = ""
    region: Name = ""
    purchase_usd_per_gpu: Usd | None = None
    """With the GPU's share of its host, network and storage."""
    lifetime_years: Annotated[Years, Field(ge=0.1, le=30)] | None = None
    power_w_per_gpu: Annotated[Watts, Field(ge=0, le=100_000)] | None = None
    """At the meter while working, with the GPU's share of its host and cooling."""
    usd_per_kwh: Annotated[Dollars, Field(ge=0, le=5)] | None = None
    upkeep_usd_per_gpu_year: Usd | None = None
    """Space, support and staff."""
    utilization: Annotated[Share, Field(ge=0.01, le=1)] | None = None
    """The share of all hours that are used, and so bear the purchase and the upkeep. By default, all."""

    @property
    def effective_usd_per_gpu_hour(self) -> float:
        """The rate; or the purchase written off evenly and the upkeep, over the hours used, plus power."""
        if self.usd_per_gpu_hour is not None:
            return self.usd_per_gpu_hour
        purchase_usd, years, watts, usd_per_kwh = (float(getattr(self, name)) for name in _OWNED_NEEDS)
        usd_per_year = purchase_usd / years + (self.upkeep_usd_per_gpu_year or 0)
        return usd_per_year / (YEAR_HOURS * (self.utilization or 1)) + watts / WATTS_PER_KW * usd_per_kwh

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        given = [name for name in _OWNED_ONLY if getattr(self, name) is not None]
        if given and self.basis != "owned":
            raise SpecError.at(given[0], "This is for owned hardware. Give basis: owned, or leave it out.")
        if given and self.usd_per_gpu_hour is not None:
            raise SpecError.at("usd_per_gpu_hour", "Leave this out: it is worked out from the purchase.")
        if self.usd_per_gpu_hour is not None:
            return self
        if self.basis != "owned":
            raise SpecError.at("usd_per_gpu_hour", "This is required.")
        if missing := [name for name in _OWNED_NEEDS if name not in given]:
            raise SpecError.at(missing[0], f"An owned price needs {', '.join(_OWNED_NEEDS)}; or else usd_per_gpu_hour.")
        return self


class ModelConfig(Sourced):
    """A language model, as its Hugging Face `config.json`."""

    key: Key
    name: Name = ""
    hf_config: dict[str, Any]

    @field_validator("hf_config")
    @classmethod
    def _is_a_known_model(cls, config: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if info.context is not ALREADY_CHECKED:
            model_from_config(config)
        return config
