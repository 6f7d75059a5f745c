"""What training and serving jobs share."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from typing_extensions import TypedDict

from costmodel.catalog.corrections import AppliedCalibration
from costmodel.catalog.resolve import Hardware, HardwareFacts, NamedModel
from costmodel.core.constants import Constants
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
    named: NamedModel
    hardware: Hardware
    constants: Constants
    calibration: AppliedCalibration = field(default_factory=AppliedCalibration, kw_only=True)

    def tuned(self, calibration: AppliedCalibration) -> Self:
        """With a cluster's corrections in its constants, so that every search and sizing prices with them."""
        return replace(self, constants=calibration.constants(self.constants, self.traits), calibration=calibration)

    @property
    def traits(self) -> dict[str, str]:
        """What a measured run may share with this job, whatever its layout. A model is known by its size."""
        layers = ", ".join(["experts" if self.model.experts else "dense", *self.model.unmeasured])
        return {"model": f"{self.model.params_total / GIGA:.4g}B", "layers": layers}

    @property
    def model(self) -> Model:
        return self.named.model

    def assumptions(self, sentences: Iterable[tuple[object, str]]) -> list[str]:
        """Those about the model and the hardware, then each of these sentences that applies."""
        shared = [*self.model.assumptions, *self.hardware.node_assumptions, *self.hardware.price_assumptions]
        return shared + [sentence for applies, sentence in sentences if applies]
