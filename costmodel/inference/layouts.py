"""How serving is divided between GPUs, which divisions can run, and which the search tries."""

from dataclasses import dataclass, replace

import numpy as np
from typing_extensions import TypedDict

from costmodel.core.table import Column, Table, divisors, narrowed, options
from costmodel.inference.job import ServingJob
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
    def unit_gpus(self) -> Column:
        """The fewest GPUs that can run alone, and so the step in which a service grows or fails."""
        return np.maximum(self.tp, self.ep) * self.pp

    @property
    def split(self) -> Split:
        return Split(self.tp, self.ep, np.maximum(self.tp / self.ep, 1))

    def row(self, index: int) -> ServingLayoutFields:
        return {"tp": int(self.tp[index]), "pp": int(self.pp[index]), "ep": int(self.ep[index])}


def describe(layout: ServingLayoutFields) -> str:
    return ", ".join(f"{name} {size}" for name, size in layout.items() if size != 1 or name == "tp")


def candidates(job: ServingJob, gpus: int | None) -> Layouts:
    """Every layout on these GPUs, or without a number, each on the fewest that it needs."""
    given, model = job.spec.layout, job.model
    heads, blocks = model.heads, len(model.blocks)
    widest = min(max(job.fabric.domain_gpus, 16), MAX_TP)
    widths = (tp for tp in divisors(heads) if tp <= widest and model.splits_evenly(tp))
    table = Layouts.one().crossed("tp", options(given.tp, widths))
    table = narrowed(
        table, heads % table.tp == 0, "layout.tp", f"Give a number that divides the {heads} attention heads."
    )

    table = table.crossed("pp", options(given.pp, PIPELINE_DEPTHS))
    table = narrowed(table, table.pp <= blocks, "layout.pp", f"Give at most the model's {blocks} layers.")

    count = model.experts.count if model.experts else 1
    table = table.crossed("ep", options(given.ep, (ep for ep in divisors(count) if ep <= MAX_EP)))
    advice = (
        f"Give a number that divides the {count} experts." if model.experts else "This model has no experts. Give 1."
    )
    table = narrowed(table, count % table.ep == 0, "layout.ep", advice)
    if given.ep is None:  # engines give the experts all of a stage's GPUs, or none
        table = table[(table.ep == 1) | (table.ep >= table.tp)]
    nested = (table.tp % table.ep == 0) | (table.ep % table.tp == 0)
    table = narrowed(table, nested, "layout.ep", "Give a divisor or a multiple of tp.")

    if gpus is None:
        return replace(table, gpus=table.unit_gpus)
    advice = f"The layout needs a multiple of {table.unit_gpus.min():,.0f} GPUs, not {gpus:,}. Change it, or gpus."
    return narrowed(table.crossed("gpus", [gpus]), gpus % table.unit_gpus == 0, "layout", advice)
