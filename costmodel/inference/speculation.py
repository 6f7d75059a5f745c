"""Speculative decoding: a drafter proposes tokens, and one pass of the model verifies them all."""

from dataclasses import dataclass
from typing import Literal

from costmodel.core.formats import Precisions
from costmodel.models.model import Model


@dataclass(frozen=True)
class Speculation:
    method: Literal["mtp", "eagle", "model"]
    drafter: Model
    precisions: Precisions
    """The drafter's."""
    draft_tokens: int
    accepted_per_step: float
    """With the bonus token."""
