"""The formulas behind a plan's figures, written out with its numbers. Nothing is computed here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from costmodel.hardware.device import Roof
from planner.presentation.words import in_unit, number, whole

_TERM = re.compile(r"\{([^}]+)\}")
Terms = Mapping[str, float | None]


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


def written_out(terms: Terms, *rows: tuple[str, str, float | None, str, str]) -> list[Formula]:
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
