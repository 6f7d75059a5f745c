"""How a training run is divided between GPUs."""

from dataclasses import dataclass, replace
from typing import Any, cast, get_args

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.table import Column, Table
from costmodel.models.model import Model
from costmodel.models.work import Split
from costmodel.training.spec import Recompute
from costmodel.training.workload import TrainingRun, Workload

RECOMPUTE: tuple[Recompute, ...] = get_args(Recompute)
NONE, SELECTIVE, FULL = range(3)


class TrainingLayoutFields(TypedDict):
    """Can be given back as a spec's `layout`."""

    tp: int
    pp: int
    vpp: int
    cp: int
    ep: int
    micro_batch: int
    zero_stage: int
    zero_group: int | None
    sequence_parallel: bool
    recompute: Recompute


@dataclass(frozen=True)
class Layouts(Table):
    """One row for each way to run. Ranks are ordered by tensor, context, data and then pipeline parallelism."""

    tp: Column
    pp: Column
    vpp: Column
    cp: Column
    ep: Column
    dp: Column
    micro_batch: Column
    zero_stage: Column
    zero_group: Column
    """The data-parallel ranks that share one copy of what ZeRO shards."""
    sequence_parallel: Column
    recompute: Column
    """An index into `RECOMPUTE`."""

    @property
    def stage_gpus(self) -> Column:
        return self.tp * self.cp * self.dp

    @property
    def gpus(self) -> Column:
        return self.stage_gpus * self.pp

    def expert_tp(self, model: Model) -> Column:
        """Narrow experts stay whole where expert parallelism is there to spread them. Wide ones are split too."""
        is_split = self.ep == 1
        if model.experts is not None and model.experts.expert.width >= 2 * model.hidden:
            is_split |= self.stage_gpus % (self.tp * self.ep) == 0
        return np.where(is_split, self.tp, 1.0)

    def split(self, model: Model) -> Split:
        return Split(self.tp, self.ep, self.expert_tp(model), self.sequence_parallel)

    @classmethod
    def of(cls, layout: TrainingLayoutFields, dp: int) -> "Layouts":
        """The one row that a result's `layout` and `data_parallel` describe."""
        derived = {"zero_group": layout["zero_group"] or dp, "recompute": RECOMPUTE.index(layout["recompute"])}
        columns: dict[str, Any] = {**layout, **derived, "dp": dp}
        return cls.one(**columns)

    def row(self, index: int) -> TrainingLayoutFields:
        return {
            "tp": int(self.tp[index]),
            "pp": int(self.pp[index]),
            "vpp": int(self.vpp[index]),
            "cp": int(self.cp[index]),
            "ep": int(self.ep[index]),
            "micro_batch": int(self.micro_batch[index]),
            "zero_stage": int(self.zero_stage[index]),
            "zero_group": int(self.zero_group[index])
            if self.zero_stage[index] == 3 or self.zero_group[index] < self.dp[index]
            else None,
            "sequence_parallel": bool(self.sequence_parallel[index]),
            "recompute": RECOMPUTE[int(self.recompute[index])],
        }


@dataclass(frozen=True)
class BatchedLayouts(Layouts):
    """Layouts that each have a global batch of their own, so that one table can span many numbers of GPUs."""

    global_batch: Column

    def workload(self, workload: Workload) -> Workload:
        """With a column for its batch, which a step uses only in arithmetic. It suits these rows and no others."""
        return replace(workload, global_batch=cast(int, self.global_batch))

    def run(self, run: TrainingRun) -> TrainingRun:
        return replace(run, workload=self.workload(run.workload))


def describe(layout: TrainingLayoutFields) -> str:
    """The techniques in use, in a few words."""
    sizes = {"tp": layout["tp"], "pp": layout["pp"], "vpp": layout["vpp"], "cp": layout["cp"], "ep": layout["ep"]}
    parts = [f"{name} {size}" for name, size in sizes.items() if size > 1]
    if layout["zero_stage"]:
        parts.append(
            f"ZeRO-{layout['zero_stage']}" + (f" over {layout['zero_group']:,}" if layout["zero_group"] else "")
        )
    if layout["recompute"] != "none":
        parts.append(f"{layout['recompute']} recompute")
    return ", ".join([*parts, f"micro-batch {layout['micro_batch']}"])
