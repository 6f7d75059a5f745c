"""The kinds of job that GPUs can be requested for."""

from costmodel.kinds import KINDS
from planner.presentation.kinds import words_for

REQUESTABLE = {name: words_for(name).label for name, kind in KINDS.items() if kind.demand}
"""The label of each requestable kind, by the kind's name."""
DEFAULT_RUN_KIND = next(name for name, kind in KINDS.items() if kind.is_run)
DEFAULT_SERVICE_KIND = next(name for name, kind in KINDS.items() if kind.is_service)
"""These two are the kinds of a request or a booking that has no plan."""
RUNS_IN_WORDS = " or ".join(label.lower() for name, label in REQUESTABLE.items() if KINDS[name].is_run)
