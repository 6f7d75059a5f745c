"""Plans a job on its own hardware and on each of its `compare_hardware`, and ranks them by cost."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import Any, TypeVar

from costmodel.catalog import Catalog
from costmodel.catalog.job import Job, RankedHardware
from costmodel.catalog.resolve import resolve_hardware
from costmodel.catalog.warnings import inline_datasheet_warnings
from costmodel.core.errors import SpecError
from costmodel.kinds.base import Figures, Prepared, is_feasible

AnyJob = TypeVar("AnyJob", bound=Job)


def prepare_with_ranking(
    job: AnyJob, catalog: Catalog, *, check: Callable[[AnyJob], None], plan: Callable[[AnyJob], Any], cost: str
) -> Prepared:
    """`check` raises the `SpecError` that `plan` would. `cost` names the result's figure to rank by."""
    check(job)
    jobs = [job]
    for index, choice in enumerate(job.spec.compare_hardware or ()):
        field = f"compare_hardware.{index}"
        jobs.append(job.on(resolve_hardware(choice, catalog, field), catalog))
        try:
            check(jobs[-1])
        except SpecError as error:
            raise SpecError.at(field, f"The job cannot run on this. {error}") from None
    return Prepared(partial(_ranked, jobs, plan, cost), reduce(or_, (each.entries for each in jobs)), job)


def with_datasheet_warnings(plan: Any, jobs: list[AnyJob]) -> Any:
    plan["warnings"] += [warning for job in jobs for warning in inline_datasheet_warnings(job.hardware)]
    return plan


def _ranked(jobs: list[AnyJob], plan: Callable[[AnyJob], Any], cost: str) -> Any:
    """The first job's plan. Where there are several it ranks them all: those that work first, and cheapest first."""
    plans = [plan(job) for job in jobs]
    own = with_datasheet_warnings(plans[0], jobs)
    if len(plans) > 1:
        own["assumptions"] += [sentence for job in jobs[1:] for sentence in job.hardware.name_assumptions]
        of_calibrations = dict.fromkeys(warning for job in jobs for warning in job.calibration.warnings)
        own["warnings"] += [warning for warning in of_calibrations if warning not in own["warnings"]]
        rows = (_row(each, cost) for each in plans)
        own["hardware_ranking"] = sorted(
            rows, key=lambda row: (not row["feasible"], math.inf if row["cost_usd"] is None else row["cost_usd"])
        )
        used = [f"{facts['version']} of {facts['cluster']}" for each in plans if (facts := each["calibration"])]
        if used:
            own["assumptions"].append(
                f"The ranking uses calibration {' and '.join(dict.fromkeys(used))}, and no other."
            )
    return own


def _row(plan: Figures, cost: str) -> RankedHardware:
    return {
        "hardware": plan["hardware"],
        "gpus": plan["gpus"],
        "feasible": is_feasible(plan),
        "cost_usd": plan[cost],
        "days": plan.get("days"),
        "ttft_ms": plan.get("ttft_ms"),
        "tpot_ms": plan.get("tpot_ms"),
    }
