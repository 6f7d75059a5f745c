"""The hardware that a stored spec names, found without checking the rest of the spec."""

from collections.abc import Mapping
from typing import Any

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import Hardware, resolve_hardware
from costmodel.catalog.spec import InlineHardware
from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS
from planner.scenarios.fields import given_keys


def hardware_choices(kind: str, spec: Mapping[str, Any]) -> list[object]:
    """Each choice of hardware as it is written: the job's own, those that it ranks, and those of its stages."""
    stages = KINDS[kind].written_stages(dict(spec)).values()
    jobs = [given_keys(job) for job in (spec, *(stage["spec"] for stage in stages))]
    return [choice for job in jobs for choice in (job.get("hardware"), *job.get("compare_hardware", ())) if choice]


def found_in(catalog: Catalog, choice: object) -> Hardware | None:
    """The hardware with its price, or None if the choice names nothing in this catalog."""
    try:
        return resolve_hardware(
            choice.strip().lower() if isinstance(choice, str) else InlineHardware.parse(choice), catalog
        )
    except SpecError:
        return None


def hardware_name(hardware: Hardware) -> str:
    """The cluster's name if the spec chose one, and otherwise the accelerator's."""
    return next((cluster.name or key for key, cluster in hardware.entries.clusters.items()), hardware.facts["name"])
