"""What training and serving jobs share."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from costmodel.architecture.model import Model
from costmodel.calibration.constants import Constants
from costmodel.calibration.tuning import Tuning
from costmodel.resolve import Hardware, NamedModel
from costmodel.units import GIGA


@dataclass(frozen=True)
class Job:
    named: NamedModel
    hardware: Hardware
    constants: Constants
    tuning: Tuning = field(default_factory=Tuning, kw_only=True)

    def tuned(self, tuning: Tuning) -> Self:
        """With a cluster's corrections in its constants, so that every search and sizing prices with them."""
        return replace(self, constants=tuning.constants(self.constants, self.traits), tuning=tuning)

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
