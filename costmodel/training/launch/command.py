"""What every framework's command is written from, and how it becomes one line of shell under torchrun."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from costmodel.core.shell import Flags, Variable, assignments, shell_words
from costmodel.core.units import scalar
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import Layouts, TrainingLayoutFields
from costmodel.training.memory import micro_batches
from costmodel.training.spec import Dataset
from costmodel.training.workload import TrainingRun, Workload

TORCH_DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "tf32": "float32"}
DECODER_ALONE = "It trains the text decoder alone, without the model's encoders."


class UnsupportedError(Exception):
    """The framework cannot run what was priced. The message is the plan's note."""


MODEL, DATASET, OUTPUT = Variable("MODEL"), Variable("DATASET"), Variable("OUTPUT")


@dataclass(frozen=True)
class PricedRun:
    workload: Workload
    chosen: Layouts
    """One row."""
    recompute_fraction: float
    """On the stage that recomputes most."""
    steps: int
    dataset: Dataset | None
    model_type: str | None
    """Hugging Face's name for the architecture, where the model came from a config."""
    decoder_type: str | None
    """The same for its decoder, which a multimodal model may have borrowed from another family."""

    @classmethod
    def of(cls, job: TrainingJob, run: TrainingRun, chosen: Layouts, recompute_fraction: float) -> "PricedRun":
        types = job.model_type, job.decoder_type
        return cls(run.workload, chosen, recompute_fraction, math.ceil(run.steps), job.spec.dataset, *types)

    @cached_property
    def layout(self) -> TrainingLayoutFields:
        return self.chosen.row(0)

    @property
    def gpus(self) -> int:
        return int(self.chosen.gpus[0])

    @property
    def dp(self) -> int:
        return int(self.chosen.dp[0])

    @property
    def dp_shard(self) -> int:
        return int(self.chosen.zero_group[0]) if self.layout["zero_stage"] else 1

    @property
    def dp_replicate(self) -> int:
        return self.dp // self.dp_shard

    @property
    def expert_tp(self) -> int:
        return int(self.chosen.expert_tp(self.workload.model)[0])

    @property
    def micro_batches(self) -> int:
        return int(scalar(micro_batches(self.workload, self.chosen)))

    def recomputed(self, blocks: int) -> int:
        """The fewest of this many blocks that cover the priced fraction."""
        return math.ceil(round(self.recompute_fraction * blocks, 6))

    @property
    def checkpoint_every(self) -> int:
        """Plain PyTorch checkpoints every n-th layer. Zero is none."""
        return math.floor(round(1 / self.recompute_fraction, 6)) if self.recompute_fraction else 0


@dataclass(frozen=True)
class Command:
    program: list[str]
    flags: Flags
    notes: list[str]
    environment: dict[str, object] = field(default_factory=dict)
    """None leaves a variable out."""
    is_distributed: bool = True

    def line(self, priced: PricedRun) -> str:
        starter = f"torchrun {shell_words(_nodes(priced)[0])}" if self.is_distributed else "python"
        return " ".join([*assignments(self.environment), starter, *self.program, shell_words(self.flags)])

    def note(self, priced: PricedRun) -> str:
        return " ".join([*self.notes, *_nodes(priced)[1]])


def _nodes(priced: PricedRun) -> tuple[Flags, list[str]]:
    """torchrun's flags, and what to set for them."""
    per_node = priced.workload.nodes.gpus_per_node
    if priced.gpus <= per_node:
        return {"nnodes": 1, "nproc_per_node": priced.gpus}, []
    nodes, on_last = math.ceil(priced.gpus / per_node), priced.gpus % per_node
    flags: Flags = {
        "nnodes": nodes,
        "nproc_per_node": Variable("NODE_GPUS") if on_last else per_node,
        "node_rank": Variable("NODE_RANK"),
        "master_addr": Variable("MASTER_ADDR"),
    }
    notes = [f"Run it on each of {nodes:,} nodes, with NODE_RANK from 0 and MASTER_ADDR the first node's address."]
    return flags, notes + [f"NODE_GPUS is {per_node}, and {on_last} on the last node."] * (on_last > 0)


def refuse(name: str, lacks: dict[str, object]) -> None:
    """Raises `UnsupportedError` if the plan needs any of the things that the framework lacks."""
    if needed := [what for what, is_needed in lacks.items() if is_needed]:
        raise UnsupportedError(f"{name} has no {', and no '.join(needed)}.")
