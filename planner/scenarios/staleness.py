"""Whether a plan would come out differently today."""

from collections.abc import Mapping
from typing import Any

import costmodel
from costmodel.core.errors import SpecError, quoted
from costmodel.kinds import prepare
from costmodel.kinds.base import Figures, Prepared
from planner.catalog.tables import current_catalog
from planner.presentation.words import usd
from planner.scenarios.models import Plan
from planner.scenarios.stages import stage_jobs

DESCRIPTIVE = {"name", "vendor", "year", "provider", "instance_type", "region", "sources", "as_of", "notes"}
"""Fields of a catalog entry on which no figure depends."""


def changes_since(plan: Plan) -> list[str]:
    """A sentence for each change to the cost model, and to the catalog entries that the plan's spec resolves to."""
    changes = []
    if plan.cost_model_version != costmodel.__version__:
        changes.append(f"The cost model was version {plan.cost_model_version}, and is now {costmodel.__version__}.")
    try:
        today = prepare(plan.spec, current_catalog())
    except SpecError as error:
        return [*changes, f"Its spec needs an edit before it can run again. {error}"]
    changes += _price_change(plan.headline, today)
    for stage in stage_jobs(plan):
        changes += [
            f"In stage {quoted(stage.name)}: {each}" for each in _price_change(stage.result, today.stages[stage.name])
        ]
    for table, entries in today.entries.model_dump(mode="json").items():
        noun, frozen = table.removesuffix("s"), plan.catalog.get(table, {})
        changes += [f"The {noun} {key} now applies." for key in entries if key not in frozen]
        changes += [f"The {noun} {key} no longer applies." for key in frozen if key not in entries]
        for key in sorted(entries.keys() & frozen.keys()):
            if edits := _edits(frozen[key], entries[key]):
                changes.append(f"The {noun} {key} has changed: {edits}.")
    return changes


def _price_change(result: Figures, today: Prepared) -> list[str]:
    if today.job is None or "hardware" not in result:
        return []
    then, now = result["hardware"]["usd_per_gpu_hour"], today.job.hardware.usd_per_gpu_hour
    return [] if usd(then) == usd(now) else [f"A GPU-hour has gone from {usd(then)} to {usd(now)}."]


def _edits(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Describes the changed fields of a catalog entry.

    A field that only one side has is skipped: it came with a release, which the change of version already reports.
    """
    changed = [name for name in new if name in old and name not in DESCRIPTIVE and old[name] != new[name]]
    return ", ".join(
        name if isinstance(new[name], dict | list) else f"{name} from {_written(old[name])} to {_written(new[name])}"
        for name in changed
    )


def _written(value: object) -> str:
    return f"{value:,.10g}" if isinstance(value, float) else "none" if value is None else str(value)
