"""How the results of one kind are put into words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, NamedTuple

from costmodel.core.wording import time_unit
from costmodel.kinds.booking import Booking
from planner.presentation.figures import figure
from planner.presentation.summary import Summary, ToBook
from planner.presentation.words import ABSENT, days, us, usd, whole


class Scale(NamedTuple):
    """How figures share one unit, on an axis or down a table."""

    title: str
    unit: str
    """As it reads after "in"."""
    factor: float
    """What to multiply each figure by."""


def time_scale(times_days: Iterable[float]) -> Scale:
    """The unit that suits the middle one of some lengths of time."""
    unit = time_unit(median([*times_days] or [0]))
    return Scale(unit.name.capitalize(), unit.name, unit.per_day)


@dataclass(frozen=True)
class Column:
    """A figure of a result, with its heading and the way to write it."""

    name: str
    label: str
    writer: Callable[[Any], str]
    applies: Callable[[Mapping[str, Any]], bool] | None = None
    """Whether it means anything for a result. A table leaves out a column that applies to none of its rows."""
    unit: str = ""
    """The unit of its values, where the label does not say it and they are not days or dollars."""

    def scale(self, values: Iterable[float]) -> Scale:
        """The axis for these values of it."""
        if self.writer is days:
            return time_scale(values)
        unit = "USD" if self.writer is usd else self.unit
        return Scale(f"{self.label} ({unit})" if unit else self.label, unit, 1)

    def write(self, value: object) -> str:
        return ABSENT if value is None else self.writer(value)

    def value(self, figures: Mapping[str, Any]) -> Any:
        return figure(figures, self.name) if self.applies is None or self.applies(figures) else None

    def with_range(self, figures: Mapping[str, Any]) -> str:
        """The figure and its range, from a result or a sweep's point. Empty if they lack it."""
        value, low, high = (figure(figures, self.name + end) for end in ("", "_low", "_high"))
        if value is None:
            return ""
        return self.write(value) + ("" if low is None else f" ({self.write(low)} to {self.write(high)})")

    @property
    def for_whole_run(self) -> "Column":
        return replace(self, name=f"whole_run_{self.name}")

    def whole_run_note(self, figures: Mapping[str, Any]) -> str:
        """What stands under the steady figure in a table. Empty where there is no figure for a whole run."""
        value = figures.get(self.for_whole_run.name)
        return "" if value is None else f"whole run {self.write(value)}"


GPUS = Column("gpus", "GPUs", whole)
MICROSECONDS = Column("time_us", "Time", us, unit="µs")
VERDICT = ("fits", "meets_target", "reason", "bottleneck")
JOB_FIGURES = (
    *("model", "params_total", "accelerator", "usd_per_gpu_hour", "price", "price_as_of"),
    *("gpus", "fits", "meets_target", "memory_gib", "mfu", "bottleneck", "tp", "pp", "cp", "ep"),
)
"""The plans report's columns for any job that needs GPUs."""


@dataclass(frozen=True)
class TradeoffWords:
    """The labels and formats of the time and the cost in a kind's `Tradeoff`."""

    time: Column
    cost: Column
    parts: Mapping[str, str]
    """The label of each part of the time."""
    time_per: str = ""
    cost_per: str = ""
    """What the time and the cost are for, as in "a token", unless it is the whole job."""

    def time_scale(self, times: Iterable[float]) -> Scale:
        """The unit for these times, or for their parts."""
        scale = self.time.scale(times)
        return scale._replace(unit=f"{scale.unit} {self.time_per}".strip())

    def write_time(self, time: float | None) -> str:
        return f"{self.time.write(time)} {self.time_per}".strip()

    def write_cost(self, cost_usd: float | None) -> str:
        return f"{self.cost.write(cost_usd)} {self.cost_per}".strip()

    def write_whole_run(self, figures: Mapping[str, Any]) -> str:
        """A whole run's time and cost with their ranges. Empty where there are no such figures."""
        return " and ".join(filter(None, (each.for_whole_run.with_range(figures) for each in (self.time, self.cost))))

    def part_label(self, part: str) -> str:
        """The label of a part of the time. A plan from another release may have a part that this one does not know."""
        return self.parts.get(part, part.replace("_", " ").capitalize())


@dataclass(frozen=True)
class WholeJob:
    """Some jobs of a kind have an end, as offline ones do. Among themselves they trade their whole time and cost."""

    given_by: tuple[str, str]
    """The section of the spec, and the key in it, that give a job its end."""
    tradeoff: TradeoffWords


@dataclass(frozen=True)
class KindWords:
    """A kind's label, summary and columns.

    Figures are named as `figures.figure` reads them. Released names and their order are part of the API.
    """

    label: str
    summarise: Callable[[Any], Summary]
    columns: tuple[Column, ...]
    """The few figures by which its results are set side by side."""
    swept: tuple[str, ...]
    """The figures that a sweep keeps of each point. Saving the point as a scenario gives the rest."""
    reported: tuple[str, ...] = ()
    """Its columns in the plans report."""
    appended: tuple[str, ...] = ()
    """Figures newer than the first release. Reports and sweeps list them last, so that no released column moves."""
    compared: tuple[str, ...] = ()
    """The figures for which the comparison report gives a ratio."""
    tradeoff: TradeoffWords | None = None
    whole_job: WholeJob | None = None
    verb: Callable[[Any], str] | None = None
    """For a job that runs a model on some hardware: how its made-up name begins, from its parsed spec."""
    describe_run: Callable[[Mapping[str, Any]], str] | None = None
    """A measured run's spec in a few words, for the kinds that a cluster can be calibrated on."""
    to_book: Callable[[Any, list[Booking]], ToBook] | None = None
    """For a kind that needs GPUs: a result that fits, and its booking or each of its stages', in words."""
    overrun: Callable[[Any, Mapping[str, Any]], str | None] = lambda _result, _spec: None
    """A summary's `overrun`, from a result and its spec as written."""
    within_target: Callable[[Any, Mapping[str, Any]], str | None] = lambda _result, _spec: None
    """From the same two, a sentence to end the answer with."""
    answered_warnings: tuple[str, ...] = ()
    """How those warnings begin whose news the answer itself gives."""
    subject: Callable[[Mapping[str, Any]], str] = lambda plan: f"{plan['model']['name']} on {plan['hardware']['name']}"
    """For a kind with a tradeoff, what a plan is of, from its headline."""
    gpus: Column = GPUS
    """The figure that lists give as a plan's GPUs. It means something even where the job does not fit."""

    def columns_for(self, rows: Sequence[Mapping[str, Any]]) -> tuple[Column, ...]:
        return tuple(each for each in self.columns if each.applies is None or any(map(each.applies, rows)))
