"""How serving is divided between GPUs, which divisions can run, and which the search tries."""

from dataclasses import dataclass, replace

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.table import Column, Table, divisors, given_or, require_rows
from costmodel.inference.spec import ServingLayout
from costmodel.inference.workload import Workload
from costmodel.models.model import Model
from costmodel.models.work import Split

MAX_TP = MAX_EP = 64
PIPELINE_DEPTHS = (1, 2, 3, 4, 8, 16)


class ServingLayoutFields(TypedDict):
    tp: int
    pp: int
    ep: int


@dataclass(frozen=True)
class Layouts(Table):
    """A replica is `tp × pp` GPUs with their own requests. Where `ep` is above `tp`, replicas share their experts."""

    tp: Column
    pp: Column
    ep: Column
    gpus: Column

    @property
    def replicas(self) -> Column:
        return self.gpus / (self.tp * self.pp)

    @property
    def instance_gpus(self) -> Column:
        """An instance is one server: a replica, or all that share experts. A service grows and fails by instances."""
        return np.maximum(self.tp, self.ep) * self.pp

    @property
    def split(self) -> Split:
        return Split(self.tp, self.ep, np.maximum(self.tp / self.ep, 1))

    @classmethod
    def of(cls, layout: ServingLayoutFields, gpus: int = 1) -> "Layouts":
        """The one row that a result's `layout` describes."""
        return cls.one(tp=layout["tp"], pp=layout["pp"], ep=layout["ep"], gpus=gpus)

    def row(self, index: int) -> ServingLayoutFields:
        return {"tp": int(self.tp[index]), "pp": int(self.pp[index]), "ep": int(self.ep[index])}


def describe(layout: ServingLayoutFields) -> str:
    return ", ".join(f"{name} {size}" for name, size in layout.items() if size != 1 or name == "tp")


def redundant_experts(model: Model, ep: int) -> int:
    """Copies of the busiest experts, which fill the slots left over where `ep` does not divide their number."""
    return -model.experts.count % ep if model.experts else 0


def candidates(workload: Workload, pinned: ServingLayout, gpus: int | None) -> Layouts:
    """Every layout on these GPUs, or without a number, each on the fewest that it needs."""
    model = workload.model
    heads, blocks = model.heads, len(model.blocks)
    widest = min(max(workload.fabric.domain_gpus, 16), MAX_TP)
    widths = (tp for tp in divisors(heads) if tp <= widest and model.splits_evenly(tp))
    table = Layouts.one().cross("tp", given_or(pinned.tp, widths))
    table = require_rows(
        table, heads % table.tp == 0, "layout.tp", f"Give a number that divides the {heads} attention heads."
    )

    table = table.cross("pp", given_or(pinned.pp, PIPELINE_DEPTHS))
    table = require_rows(table, table.pp <= blocks, "layout.pp", f"Give at most the model's {blocks} layers.")

    count = model.experts.count if model.experts else 1
    table = table.cross("ep", given_or(pinned.ep, (ep for ep in divisors(count) if ep <= MAX_EP)))
    advice = (
        f"Give a number that divides the {count} experts." if model.experts else "This model has no experts. Give 1."
    )
    table = require_rows(table, count % table.ep == 0, "layout.ep", advice)
    if pinned.ep is None:  # engines give the experts all of a stage's GPUs, or none
        table = table[(table.ep == 1) | (table.ep >= table.tp)]
    nested = (table.tp % table.ep == 0) | (table.ep % table.tp == 0)
    table = require_rows(table, nested, "layout.ep", "Give a divisor or a multiple of tp.")

    if gpus is None:
        return replace(table, gpus=table.instance_gpus)
    advice = f"The layout needs a multiple of {table.instance_gpus.min():,.0f} GPUs, not {gpus:,}. Change it, or gpus."
    return require_rows(table.cross("gpus", [gpus]), gpus % table.instance_gpus == 0, "layout", advice)
