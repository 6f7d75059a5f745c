"""How serving is divided between GPUs, which divisions can run, and which the search tries."""

from dataclasses import dataclass, replace

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.table import Column, Table, divisors, given_or, require_rows
from costmodel.core.units import Array
from costmodel.inference.spec import ServingLayout
from costmodel.inference.workload import Workload
from costmodel.models.model import Model
from costmodel.models.work import Split

MAX_TP, MAX_EP = 64, 144
USUAL_REDUNDANCY, MOST_REDUNDANCY = 1 / 8, 1 / 4
"""Redundant experts for each of the model's own. DeepSeek serves 256 with 32 more, and at the widest with 64."""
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
    def instances(self) -> Column:
        return self.gpus / self.instance_gpus

    @property
    def attention_replicas(self) -> Column:
        """The replicas in one instance. They step together, since each layer's experts wait for all of them."""
        return np.maximum(self.ep / self.tp, 1)

    def within(self, gpus: Array) -> "Layouts":
        """On as many of these GPUs as make whole instances."""
        return Layouts(self.tp, self.pp, self.ep, gpus // self.instance_gpus * self.instance_gpus)

    def times(self, instances: Array) -> "Layouts":
        return Layouts(self.tp, self.pp, self.ep, instances * self.instance_gpus)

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


def _expert_widths(workload: Workload) -> list[int]:
    """Those that divide the experts, and over whole nodes those that divide them with DeepSeek's share of copies."""
    count, node = workload.model.experts.count if workload.model.experts else 1, workload.nodes.gpus_per_node
    with_copies = (ep for ep in divisors(count + int(count * USUAL_REDUNDANCY)) if ep > node and ep % node == 0)
    return sorted(ep for ep in {*divisors(count), *with_copies} if ep <= MAX_EP)


def candidates(workload: Workload, pinned: ServingLayout, gpus: int | None, field: str = "layout") -> Layouts:
    """Every layout, on as many of these GPUs as make whole instances. Without a number, each is on one instance."""
    model = workload.model
    heads, blocks = model.heads, len(model.blocks)
    widest = min(max(workload.fabric.domain_gpus, 16), MAX_TP)
    widths = (tp for tp in divisors(heads) if tp <= widest and model.splits_evenly(tp))
    table = Layouts.one().cross("tp", given_or(pinned.tp, widths))
    advice = f"Give a number that divides the {heads} attention heads."
    table = require_rows(table, heads % table.tp == 0, f"{field}.tp", advice)

    table = table.cross("pp", given_or(pinned.pp, PIPELINE_DEPTHS))
    table = require_rows(table, table.pp <= blocks, f"{field}.pp", f"Give at most the model's {blocks} layers.")

    count = model.experts.count if model.experts else 1
    table = table.cross("ep", given_or(pinned.ep, _expert_widths(workload)))
    copies = -count % table.ep
    advice = f"Give a number that divides the {count} experts, or them and up to {int(count * MOST_REDUNDANCY)} copies."
    if count * MOST_REDUNDANCY < 1:
        advice = (
            f"Give a number that divides the {count} experts."
            if model.experts
            else "This model has no experts. Give 1."
        )
    table = require_rows(table, copies <= count * MOST_REDUNDANCY, f"{field}.ep", advice)
    if pinned.ep is None:  # engines give the experts all of a stage's GPUs, or none
        table = table[(table.ep == 1) | (table.ep >= table.tp)]
    nested = (table.tp % table.ep == 0) | (table.ep % table.tp == 0)
    table = require_rows(table, nested, f"{field}.ep", "Give a divisor or a multiple of tp.")
    if pinned.pp is None:  # engines do not run a pipeline beside data-parallel attention
        table = table[(table.pp == 1) | (table.ep <= table.tp)]

    if gpus is None:
        return replace(table, gpus=table.instance_gpus)
    advice = f"The layout needs at least {table.instance_gpus.min():,.0f} GPUs, not {gpus:,}. Change it, or gpus."
    return require_rows(table.within(gpus), table.instance_gpus <= gpus, field, advice)
