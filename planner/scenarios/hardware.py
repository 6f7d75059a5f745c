"""The hardware that a stored spec names, found without checking the rest of the spec."""

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import Hardware, resolve_hardware
from costmodel.catalog.spec import InlineHardware
from costmodel.core.errors import SpecError
from planner.scenarios.fields import values_of


def hardware_choices(spec: object) -> list[object]:
    """Each choice of hardware as it is written: the job's own, those that it ranks, and those of its stages."""
    return list(values_of(("hardware", "compare_hardware"), spec))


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
