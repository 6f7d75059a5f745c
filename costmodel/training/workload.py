"""What a training step is priced from, and a run of such steps. Neither knows the spec that it came from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from costmodel.core.constants import Constants
from costmodel.core.formats import Precisions, output_format
from costmodel.core.units import Array
from costmodel.hardware.device import Device
from costmodel.hardware.network import Fabric, Nodes
from costmodel.models.model import Model
from costmodel.models.work import Sequences
from costmodel.training.recipe import Recipe
from costmodel.training.spec import ANSWERS, Objective, Reliability, TrainingLayout
from costmodel.training.stack import Stack

LENGTH_SPREAD = 0.5
"""The assumed standard deviation of a dataset's lengths, over their mean."""


@dataclass(frozen=True)
class Workload:
    """One optimizer step over `global_batch` sequences of `seq_len` tokens, before it is given a layout."""

    model: Model
    nodes: Nodes
    constants: Constants
    recipe: Recipe
    seq_len: int
    global_batch: int
    document_tokens: float | None = None
    """The mean document, where attention stops at its ends."""
    packed: bool = True
    """If not, a sequence is one document, and `seq_len` is the longest."""
    objective: Objective = "causal"
    teacher: Model | None = None
    filled_tokens: float | None = None
    """What a packed sequence usually holds, where `seq_len` is only the most that it must have room for."""

    def sequences(self, batch: Array) -> Array:
        """In a batch or a micro-batch of this size. DPO's count pairs."""
        return batch * ANSWERS[self.objective]

    @property
    def batch_unit(self) -> str:
        return "pairs" if self.objective == "dpo" else "sequences"

    @cached_property
    def frozen(self) -> "Workload | None":
        """The same batches as DPO's reference or the teacher sees them. Under adapters the reference is the base."""
        if self.teacher:
            return replace(self, model=self.teacher, recipe=replace(self.recipe, method="full", lora_rank=0))
        return self if self.objective == "dpo" else None

    @property
    def tokens_per_sequence(self) -> float:
        """On average, and without padding."""
        return (
            self.document_tokens
            if self.document_tokens and not self.packed
            else self.filled_tokens or float(self.seq_len)
        )

    def documents(self, sequences: Array) -> Sequences:
        """What attention has to span in this many sequences, without padding."""
        length = self.document_tokens or float(self.seq_len)
        return Sequences.training(sequences * self.tokens_per_sequence / length, length)

    def padded_tokens(self, micro_batch: Array) -> Array:
        """Unpacked examples are padded to their micro-batch's longest.

        For lengths with a Gumbel distribution, the longest of n lies √6/π × ln(n) standard deviations above the mean.
        """
        deviations = np.sqrt(6) / np.pi * np.log(micro_batch)
        longest: Array = np.minimum(self.tokens_per_sequence * (1 + LENGTH_SPREAD * deviations), self.seq_len)
        return longest

    @property
    def tokens_per_step(self) -> float:
        return self.global_batch * ANSWERS[self.objective] * self.tokens_per_sequence

    @cached_property
    def stack(self) -> Stack:
        return Stack(self.recipe, self.constants)

    @cached_property
    def device(self) -> Device:
        return Device(self.nodes.sheet, self.constants, self.stack.kernels(self.nodes.sheet))

    @cached_property
    def fabric(self) -> Fabric:
        return self.nodes.fabric(self.constants)

    @cached_property
    def precisions(self) -> Precisions:
        precision = self.recipe.precision
        return Precisions(precision, precision, output_format(precision))


@dataclass(frozen=True)
class TrainingRun:
    """What the search minimises the days of: a workload repeated over `tokens`, with failures."""

    workload: Workload
    tokens: int
    reliability: Reliability
    pinned: TrainingLayout
    """The layout fields that the search may not change."""

    @property
    def steps(self) -> float:
        return self.tokens / self.workload.tokens_per_step
