"""What training and serving jobs share."""

from collections.abc import Iterable
from dataclasses import dataclass

from costmodel.architecture.model import Model
from costmodel.calibration.constants import Constants
from costmodel.resolve import Hardware, NamedModel


@dataclass(frozen=True)
class Job:
    named: NamedModel
    hardware: Hardware
    constants: Constants

    @property
    def model(self) -> Model:
        return self.named.model

    def assumptions(self, sentences: Iterable[tuple[object, str]]) -> list[str]:
        """Those about the model and the hardware, then each of these sentences that applies."""
        shared = [*self.model.assumptions, *self.hardware.node_assumptions, *self.hardware.price_assumptions]
        return shared + [sentence for applies, sentence in sentences if applies]
