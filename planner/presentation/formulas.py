"""The formulas behind a plan's figures, written out with its numbers. Nothing is computed here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from costmodel.core.units import DAY_S, HOUR_S
from costmodel.core.wording import time_unit
from costmodel.hardware.device import Roof
from planner.presentation.words import days, in_unit, number, whole

_TERM = re.compile(r"\{([^}]+)\}")
Terms = Mapping[str, float | None]
FormulaRow = tuple[str, str, float | None, str, str]


class Exact(int):
    """A term that is written with all its digits, since rounding it could change a quotient that is rounded down."""


@dataclass(frozen=True)
class Formula:
    name: str
    answer: str
    rule: str
    worked: str
    value: float
    """What `worked` comes to, in the rule's own units."""
    note: str


def written_out(terms: Terms, *rows: FormulaRow) -> list[Formula]:
    """Builds formulas with the terms' values substituted.

    A row is a name, an answer, its value, a rule with {terms} and a note. A row that lacks a figure is left out.
    """

    def figure(match: re.Match[str]) -> str:
        value = terms[match[1]]
        return whole(value) if isinstance(value, int) and (value < 10**7 or isinstance(value, Exact)) else number(value)

    return [
        Formula(name, answer, _TERM.sub(r"\1", rule), _TERM.sub(figure, rule), value, note)
        for name, answer, value, rule, note in rows
        if value is not None and all(terms[term] is not None for term in _TERM.findall(rule))
    ]


class RunTime:
    """A run's time as its formulas write it, in the unit that suits it."""

    def __init__(self, value_days: float) -> None:
        self.value_days, self.unit = value_days, time_unit(value_days)
        self.amount = value_days * self.unit.per_day

    def row(self, seconds_rule: str, note: str) -> FormulaRow:
        rule = seconds_rule + _times(self.unit.per_day / DAY_S)
        return self.unit.name.capitalize(), days(self.value_days), self.amount, rule, note

    def gpu_hours_rule(self, term: str = "") -> str:
        """From the term that has the unit's name, or from another in the same unit."""
        return f"{{GPUs}} × {{{term or self.unit.name}}}{_times(DAY_S / HOUR_S / self.unit.per_day)}"


def _times(factor: float) -> str:
    """A conversion between units, by a whole number."""
    return "" if round(factor, 6) == 1 else f" × {whole(factor)}" if factor > 1 else f" ÷ {whole(1 / factor)}"


def ridge_point_formula(roof: Roof | None) -> list[Formula]:
    if roof is None:
        return []
    return written_out(
        {"peak FLOP/s": roof.flops_per_s, "memory bytes/s": roof.bytes_per_s},
        (
            "Ridge point",
            in_unit("FLOPs a byte")(roof.ridge_point),
            roof.ridge_point,
            "{peak FLOP/s} ÷ {memory bytes/s}",
            "An operator that does fewer FLOPs for each byte that it moves waits for memory.",
        ),
    )
