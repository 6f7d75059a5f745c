"""Recording measured runs against a cluster, and removing them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from typing_extensions import TypedDict

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import resolve_model
from costmodel.core.errors import SpecError, listed, quoted
from costmodel.core.wording import number
from costmodel.kinds import SCHEMA_VERSION, prepare
from hardware_catalog.models import Cluster
from hardware_catalog.services import lock_catalog
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.calibrations.access import access_run, find_cluster
from planner.calibrations.models import MeasuredRun
from planner.calibrations.readers import read_runs
from planner.calibrations.readers.drafts import FILE, Draft, Reading, RunSettings, within
from planner.catalog.tables import current_catalog
from planner.core.errors import Conflict
from planner.core.storage import storable

MAX_CLUSTER_RUNS = 2000
MAX_WARNINGS = 30
SUSPECT_RATIO = 3.0
IMPOSSIBLE_SLOWDOWN = 100.0
CHOICES_THAT_MATTER = ("ep", "micro_batch", "zero_stage", "recompute")


class RecordedRun(TypedDict):
    id: int | None
    """Null for a new run in a dry run."""
    new: bool
    kind: str
    description: str
    measured: dict[str, float]
    predicted: dict[str, float]
    """With no calibration."""


class RecordedRuns(TypedDict):
    cluster: str
    dry_run: bool
    added: int
    unchanged: int
    runs: list[RecordedRun]
    warnings: list[str]


@dataclass(frozen=True)
class _Checked:
    row: MeasuredRun
    predicted: dict[str, float]


def record_runs(
    *,
    user: User | None,
    cluster: str,
    files: Sequence[tuple[str, bytes]],
    settings: Mapping[str, Any],
    dry_run: bool = False,
) -> RecordedRuns:
    """Records all of the runs or none. `files` are names and contents, and `settings` are `RunSettings` as typed.

    A run that is already recorded is left as it is. No plan changes until a calibration is fitted.
    """
    if user:
        require_writer(user)
    target, given = find_cluster(cluster), RunSettings.parse(settings)
    catalog = current_catalog().uncalibrated()
    checked, warnings = [], []
    for name, data in files:
        label = "".join(filter(str.isprintable, name))[-200:]
        with _errors_naming(label if len(files) > 1 else ""):
            reading = read_runs(data, given, catalog, target.key)
            checked += _checked(reading, target, catalog, file=label, author=user)
        warnings += [f"{label}: {warning}" if len(files) > 1 else warning for warning in reading.warnings]
    return _save(target, checked, warnings, dry_run=True) if dry_run else _save_locked(cluster, checked, warnings)


def record_run(*, user: User, cluster: str, draft: Draft, origin: str) -> RecordedRuns:
    """The same for one run that comes from no file. `origin` stands in for the file's name."""
    require_writer(user)
    reading = Reading([draft])
    checked = _checked(reading, find_cluster(cluster), current_catalog().uncalibrated(), file=origin, author=user)
    return _save_locked(cluster, checked, reading.warnings)


@transaction.atomic
def _save_locked(cluster: str, checked: list[_Checked], warnings: list[str]) -> RecordedRuns:
    lock_catalog()
    return _save(find_cluster(cluster), checked, warnings, dry_run=False)


@transaction.atomic
def remove_runs(*, user: User | None, run_ids: Iterable[int]) -> None:
    """Removes all or none. The calibrations that were fitted on them stay as they are."""
    runs = [access_run(user, run_id, to_change=True) for run_id in run_ids]
    MeasuredRun.objects.filter(pk__in=[run.pk for run in runs]).delete()


@contextmanager
def _errors_naming(file: str) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        lead = f"In {file}: " if file else ""
        raise SpecError([{**fault, "message": lead + fault["message"]} for fault in error.errors]) from None


def _checked(reading: Reading, cluster: Cluster, catalog: Catalog, *, file: str, author: User | None) -> list[_Checked]:
    """Estimates each run, so that an invalid one is refused on import and cannot fail a later fit."""
    results: dict[str, dict[str, Any]] = {}
    checked = []
    for draft in reading.drafts:
        if draft.accelerator not in ("", cluster.accelerator_id):
            clash = f"ran on {quoted(draft.accelerator)}, and {cluster.key} has {cluster.accelerator_id}"
            raise SpecError.at(FILE, f"{draft.where} {clash}. Record it against its own cluster.")
        try:
            spec = storable(draft.spec)
            job = json.dumps(spec, sort_keys=True)
            if job not in results:
                results[job] = dict(prepare(spec | {"hardware": cluster.key}, catalog).run())
        except SpecError as error:
            raise within(draft.where, error) from None
        _compare(reading, draft, results[job])
        model = spec.get("model")
        identity = json.dumps([cluster.accelerator_id, job, draft.measured], sort_keys=True)
        row = MeasuredRun(
            cluster=cluster,
            accelerator=cluster.accelerator_id,
            kind=spec["kind"],
            spec=spec,
            measured=draft.measured,
            hf_config=resolve_model(model, catalog).hf_config if isinstance(model, str) else None,
            schema_version=SCHEMA_VERSION,
            fingerprint=hashlib.sha256(identity.encode()).hexdigest(),
            file=file,
            author=author,
        )
        checked.append(_Checked(row, {name: results[job][name] for name in draft.measured}))
    return checked


def _compare(reading: Reading, draft: Draft, result: Mapping[str, Any]) -> None:
    """Catches slips of unit and setting, which would otherwise be learned as the cluster's speed."""
    for name, measured in draft.measured.items():
        ratio = measured / result[name]
        if result["kind"] == "training":
            _require_possible(draft.where, result["mfu"], slowdown=ratio if name == "step_time_s" else 1 / ratio)
        if not 1 / SUSPECT_RATIO < ratio < SUSPECT_RATIO:
            figures = f"{name} of {number(measured)} where {number(result[name])} is predicted"
            reading.warn(f"{draft.where} has a {figures}. Check its unit and its settings.")
    if result.get("fits") is False:
        reading.warn(f"{draft.where} is predicted not to fit in memory. Check its layout, precision and recipe.")
    if result["kind"] != "training":
        return
    if draft.spec["stack"].get("name", "other") == "other":
        reading.warn(f"A run that names no stack is priced as {result['stack']['name']}, and counts for its plans.")
    unsaid = [name for name in CHOICES_THAT_MATTER if name not in draft.spec["layout"]]
    if unsaid := [name for name in unsaid if name != "ep" or result["layout"]["ep"] > 1]:
        reading.warn(f"Where a run gives no {', '.join(unsaid)}, it is taken to have used the best.")


def _require_possible(where: str, predicted_mfu: float, *, slowdown: float) -> None:
    advice = "Check the time's unit, and that global_batch counts sequences."
    if predicted_mfu / slowdown > 1:
        raise SpecError.at(FILE, f"{where} is faster than the datasheet's peak allows. {advice}")
    if slowdown > IMPOSSIBLE_SLOWDOWN:
        raise SpecError.at(FILE, f"{where} is {slowdown:,.0f} times slower than predicted. {advice}")


def _save(cluster: Cluster, checked: list[_Checked], warnings: list[str], *, dry_run: bool) -> RecordedRuns:
    known = {run.fingerprint: run for run in cluster.measured_runs.defer("hf_config")}
    distinct = {one.row.fingerprint: one for one in checked}
    new = [one.row for fingerprint, one in distinct.items() if fingerprint not in known]
    if len(known) + len(new) > MAX_CLUSTER_RUNS:
        raise Conflict(f"A cluster can hold at most {MAX_CLUSTER_RUNS:,} runs. Remove the oldest first.")
    by_figures = {json.dumps(run.measured): run.pk for run in known.values()}
    duplicates = [by_figures.get(json.dumps(row.measured)) for row in new]
    if duplicates and all(duplicates):
        same = listed(duplicates, most=40)
        warnings.insert(
            0, f"The same figures are recorded under other settings. If those were wrong, remove runs {same}."
        )
    if not dry_run:
        MeasuredRun.objects.bulk_create(new)
    if len(warnings) > MAX_WARNINGS:
        warnings = [*warnings[:MAX_WARNINGS], f"And {len(warnings) - MAX_WARNINGS:,} more warnings."]
    return {
        "cluster": cluster.key,
        "dry_run": dry_run,
        "added": len(new),
        "unchanged": len(distinct) - len(new),
        "runs": [
            {
                "id": known.get(fingerprint, one.row).pk,
                "new": fingerprint not in known,
                "kind": one.row.kind,
                "description": one.row.description,
                "measured": one.row.measured,
                "predicted": one.predicted,
            }
            for fingerprint, one in distinct.items()
        ],
        "warnings": warnings,
    }
