"""A result laid out for people, with every figure already in words. The terminal and the pages both draw this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    note: str = ""
    """The figure's range, or the total that it is a part of."""
    leads: bool = False
    """Whether it is one of the headline figures, which a page shows first and large."""


@dataclass(frozen=True)
class Row:
    cells: list[str]
    share: float | None = None
    """A fraction from 0 to 1, drawn as a bar."""
    marked: bool = False
    """Whether the row is highlighted, as a total or the chosen option is."""


@dataclass(frozen=True)
class Section:
    """A table whose first column is text, and whose others are figures."""

    title: str
    columns: list[str]
    rows: list[Row]

    @property
    def is_wide(self) -> bool:
        return len(self.columns) > 4

    @property
    def labelled_rows(self) -> list[tuple[Row, list[tuple[str, str]]]]:
        """Each row, with the heading and the cell of each of its figures."""
        return [(row, list(zip(self.columns[1:], row.cells[1:], strict=False))) for row in self.rows]


@dataclass(frozen=True)
class Remedy:
    """A change with which a job would fit."""

    change: str
    spec: Mapping[str, Any]
    """The spec's keys to replace. A null removes its key."""


@dataclass(frozen=True)
class ToBook:
    """What to ask for: the GPUs, for how long and at what cost, each with its range."""

    figures: list[Figure]
    basis: str
    """What the figures allow for."""
    given_gpus: int | None = None
    """The GPUs that a request must name, where it would otherwise find its own number."""
    by_stage: Section | None = None


@dataclass(frozen=True)
class Command:
    where: str
    """Where to run it, and how many times."""
    line: str


@dataclass(frozen=True)
class Summary:
    """A result formatted for display. The fields are in the order in which they are shown."""

    answer: str
    to_book: ToBook | None = None
    """For a job that needs GPUs, and fits on them."""
    caveat: str | None = None
    """With `to_book`, the one that matters most. It may repeat the problem, the overrun or a warning."""
    budget: str | None = None
    """What to budget, where that is more than the answer's own figures."""
    problem: str | None = None
    """Why the job does not fit or misses its target."""
    overrun: str | None = None
    """The targets that the answer meets, and that the figures to budget do not."""
    remedies: list[Remedy] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    """What other ways to do the job would gain or lose."""
    bottleneck: str | None = None
    basis: list[str] = field(default_factory=list)
    """The price and the calibration used."""
    figures: list[Figure] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    command: str | None = None
    """The command or the settings that run the chosen layout. Several are one script, with comments."""
    commands: list[Command] = field(default_factory=list)
    """The same one by one, for copying."""
    command_notes: list[str] = field(default_factory=list)
    """What the script's comments say to set and install."""
    command_note: str | None = None
    """What to substitute in the command, or why there is none."""
    warnings: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    @property
    def leading_figures(self) -> list[Figure]:
        return [figure for figure in self.figures if figure.leads]

    @property
    def other_figures(self) -> list[Figure]:
        return [figure for figure in self.figures if not figure.leads]
