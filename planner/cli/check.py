"""`--check`: whether a plan fits and meets its target."""

from collections.abc import Mapping
from typing import Any

from costmodel.kinds.base import is_feasible
from planner.cli.terminal import say


def passes_check(name: str, result: Mapping[str, Any], *, doubt: str | None = None) -> bool:
    """Says why not, or else any `doubt`, on standard error, so that the output stays as it is without the check."""
    if not is_feasible(result):
        fault = "does not fit" if result.get("fits") is False else "misses its target"
        say(f"Check failed: {name} {fault}. {result['reason']}", err=True)
    elif doubt:
        say(f"Warning: {name}: {doubt}", err=True)
    return is_feasible(result)
