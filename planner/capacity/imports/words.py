"""An import's answer in words, for the pages and the terminal."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from costmodel.core.errors import quoted
from planner.core.moments import parse_moment, written
from planner.presentation.words import exact_hours

_LABELS = {"gpus": "GPUs", "gpu_hours": "GPU-hours"}


class Difference(NamedTuple):
    label: str
    before: str
    after: str


def subject_of(change: Mapping[str, Any]) -> str:
    """The booking or job that a change is to."""
    if "request" in change:
        return f"request {change['request']} of {change['before']['team']}"
    return f"job {change['job']}" if change["job"] else f"a job of {change['before']['account']}"


def differences(change: Mapping[str, Any]) -> list[Difference]:
    before, after = change["before"], change["after"]
    if after is None:
        return [Difference("GPU-hours", exact_hours(before["gpu_hours"]), "taken out")]
    return [
        Difference(_LABELS.get(name, name.capitalize()), _written(name, before[name]), _written(name, after[name]))
        for name in before
        if before[name] != after[name]
    ]


def change_in_words(change: Mapping[str, Any]) -> str:
    parts = "; ".join(f"{label} {before} → {after}" for label, before, after in differences(change))
    return f"Row {change['line']:,}, {subject_of(change)}: {parts}"


def columns_to_name(outcome: Mapping[str, Any]) -> list[str]:
    """The unread columns that no warning names, as those of a scheduler's export that cannot matter."""
    warnings = " ".join(outcome.get("warnings", []))
    return [title for title in outcome.get("unread_columns", []) if quoted(title) not in warnings]


def _written(name: str, value: Any) -> str:
    if value in (None, ""):
        return "none"
    if name in ("start", "end"):
        moment = parse_moment(value)
        return f"{moment:%Y-%m-%d %H:%M:%S} UTC" if moment.second else written(moment)
    return value if isinstance(value, str) else exact_hours(value)
