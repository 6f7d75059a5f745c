"""Fitting a cluster's calibration as a job, and switching calibrations on and off."""

from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Max

import costmodel
from costmodel.calibration.fit_cluster import calibrate
from costmodel.calibration.measurements import Run
from costmodel.catalog import calibration as stored
from costmodel.catalog.corrections import cluster_figures
from costmodel.core.errors import SpecError
from hardware_catalog.services import lock_catalog
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.calibrations.access import find_cluster
from planner.calibrations.models import Calibration, MeasuredRun
from planner.catalog.tables import current_catalog
from planner.core.errors import Conflict
from planner.jobs.claims import Claim
from planner.jobs.models import Status
from planner.jobs.queue import enqueue
from planner.jobs.runner import Save


@transaction.atomic
def queue_calibration(*, user: User | None, cluster: str) -> Calibration:
    """Queues the fit of the cluster's next version, on all its runs. It is switched on when it is done."""
    if user:
        require_admin(user)
    lock_catalog()
    target = find_cluster(cluster)
    if not target.measured_runs.filter(accelerator=target.accelerator_id).exists():
        raise Conflict(f"{target.key} has no measured runs on {target.accelerator_id}. Record some first.")
    newest = target.calibrations.aggregate(newest=Max("version"))["newest"] or 0
    return Calibration.objects.create(
        cluster=target,
        version=newest + 1,
        job=enqueue(kind="calibration"),
        cost_model_version=costmodel.__version__,
        author=user,
    )


def compute_calibration(claim: Claim) -> Save:
    """Runs a claimed job's fit, and returns the function that stores its result."""
    calibration, catalog = Calibration.objects.get(job=claim.job_id), current_catalog()
    key = calibration.cluster_id
    rows = MeasuredRun.objects.filter(cluster=key, accelerator=catalog.clusters[key].accelerator).order_by("id")
    runs = {row.pk: _as_run(row) for row in rows}
    if not runs:
        raise SpecError.at("", "The cluster's runs were removed before the fit began.")
    corrections, report = calibrate(runs, catalog)
    fitted = stored.Calibration(
        cluster=key,
        version=calibration.version,
        hardware=cluster_figures(catalog, key),
        corrections=corrections,
        cost_model_version=costmodel.__version__,
    )
    return partial(_finish, calibration, fitted=fitted.model_dump(mode="json"), result=report)


def _as_run(row: MeasuredRun) -> Run:
    spec, measured = row.spec | {"hardware": row.cluster_id}, row.measured
    if row.hf_config is not None:
        spec["model"] = {"hf_config": row.hf_config}
    if "step_time_s" in measured:
        tokens_per_gpu = spec["global_batch"] * spec["seq_len"] / spec["gpus"]
        measured = {"tokens_per_s_per_gpu": tokens_per_gpu / measured["step_time_s"]}
    return Run(str(row.pk), row.cluster_id, spec, measured)


def _finish(calibration: Calibration, **found: Any) -> None:
    """Stores the fit and switches it on, unless a newer version finished first."""
    lock_catalog()
    versions = Calibration.objects.filter(cluster=calibration.cluster_id)
    versions.filter(pk=calibration.pk).update(cost_model_version=costmodel.__version__, **found)
    if not versions.filter(version__gt=calibration.version, job__status=Status.DONE).exists():
        _make_active(calibration)


@transaction.atomic
def switch_calibration(*, calibration: Calibration, on: bool) -> Calibration:
    """Switches a calibration from `access_calibration(to_change=True)`. At most one of a cluster's is on."""
    lock_catalog()
    if not on:
        Calibration.objects.filter(pk=calibration.pk).update(active=False)
    elif calibration.job.status == Status.DONE:
        _make_active(calibration)
    else:
        raise Conflict(f"This calibration is {calibration.job.status}, so it cannot be switched on.")
    calibration.active = on
    return calibration


def _make_active(calibration: Calibration) -> None:
    Calibration.objects.filter(cluster=calibration.cluster_id, active=True).update(active=False)
    Calibration.objects.filter(pk=calibration.pk).update(active=True)
