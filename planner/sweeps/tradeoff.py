"""The time and the cost by which a sweep's points compete."""

from collections.abc import Mapping
from itertools import product

from costmodel.catalog import Catalog
from planner.presentation.kinds import Traded, traded_for, words_for
from planner.scenarios.fields import given_keys
from planner.sweeps.models import Sweep
from planner.sweeps.variation import varied


def traded_in(sweep: Sweep) -> Traded | None:
    """Known before any point is computed, so that all of them store a time in the same unit."""
    whole_job = words_for(sweep.kind).whole_job
    return traded_for(sweep.kind, whole_jobs=whole_job is not None and _every_point_gives(sweep, *whole_job.given_by))


def _every_point_gives(sweep: Sweep, section: str, key: str) -> bool:
    grid = {path: values for path, values in sweep.vary.items() if path.partition(".")[0] == section}
    specs = (
        varied(sweep.kind, sweep.spec, dict(zip(grid, each, strict=True)), Catalog())
        for each in product(*grid.values())
    )
    return all(isinstance(keys := spec.get(section), Mapping) and key in given_keys(keys) for spec in specs)
