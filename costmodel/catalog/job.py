"""A spec with its model, hardware and calibration looked up: what training and serving jobs share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any, Self

from typing_extensions import TypedDict

from costmodel.catalog import Catalog
from costmodel.catalog.corrections import AppliedCalibration
from costmodel.catalog.resolve import Hardware, HardwareFacts, NamedModel, resolve_hardware, resolve_model
from costmodel.core.constants import Constants, builtin_constants
from costmodel.core.units import GIGA
from costmodel.models.model import Model


class RankedHardware(TypedDict):
    """The same job on one kind of hardware. `cost_usd` is for the run, or for a million output tokens."""

    hardware: HardwareFacts
    gpus: int
    feasible: bool
    """Whether it fits and meets its target."""
    cost_usd: float | None
    days: float | None
    ttft_ms: float | None
    tpot_ms: float | None


@dataclass(frozen=True)
class Job:
    """Subclasses give `spec` its type, and build from it the workloads that are priced."""

    spec: Any
    named: NamedModel
    hardware: Hardware
    calibration: AppliedCalibration
    base_constants: Constants
    """Before the cluster's corrections."""

    @classmethod
    def of(cls, spec: Any, catalog: Catalog, constants: Constants | None = None) -> Self:
        hardware = resolve_hardware(spec.hardware, catalog)
        calibration = AppliedCalibration.of(spec.kind, hardware, catalog)
        return cls(spec, resolve_model(spec.model, catalog), hardware, calibration, constants or builtin_constants())

    def on(self, hardware: Hardware, catalog: Catalog) -> Self:
        """The same job on other hardware."""
        return replace(self, hardware=hardware, calibration=AppliedCalibration.of(self.spec.kind, hardware, catalog))

    @property
    def model(self) -> Model:
        return self.named.model

    @property
    def models(self) -> list[NamedModel]:
        """The spec's model, then any other that it names, such as a teacher."""
        return [self.named]

    @property
    def entries(self) -> Catalog:
        return reduce(or_, (named.entries for named in self.models)) | self.hardware.entries | self.calibration.entries

    @property
    def name_assumptions(self) -> list[str]:
        return [each for named in self.models for each in named.name_assumptions] + self.hardware.name_assumptions

    @cached_property
    def constants(self) -> Constants:
        """With the cluster's corrections, so that every search prices with them."""
        return self.calibration.constants(self.base_constants, self.traits)

    @property
    def traits(self) -> dict[str, str]:
        """What a measured run may share with this job, whatever its layout. A model is known by its size."""
        layers = ", ".join(["experts" if self.model.experts else "dense", *self.model.unmeasured])
        return {"model": f"{self.model.params_total / GIGA:.4g}B", "layers": layers}

    def assumptions(self, sentences: Iterable[tuple[object, str]]) -> list[str]:
        """Those about the model and the hardware, then each of `sentences` whose condition holds."""
        shared = [*self.model.assumptions, *self.hardware.node_assumptions, *self.hardware.price_assumptions]
        shared = list(dict.fromkeys(self.name_assumptions + shared))
        return shared + [sentence for applies, sentence in sentences if applies]
