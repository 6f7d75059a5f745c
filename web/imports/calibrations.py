"""A cluster's calibration: its runs, its fits, and which one is on."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from costmodel.catalog import calibration as stored
from costmodel.catalog.corrections import changed_figures
from hardware_catalog.models import Cluster
from planner.accounts.models import User
from planner.calibrations.access import access_calibration, find_cluster, readable_calibrations, readable_runs
from planner.calibrations.fitting import queue_calibration, switch_calibration
from planner.calibrations.models import Calibration
from planner.catalog.tables import current_catalog
from planner.core.errors import NotFound
from planner.jobs.queue import cancel
from web.imports.fits import error_chart, error_table, factor_tables
from web.pages import page

PAGE_SIZE = 25


@page
def cluster_list(request: HttpRequest, user: User) -> HttpResponse:
    active = {one.cluster_id: one for one in readable_calibrations().filter(active=True).defer("result")}
    clusters = Cluster.objects.annotate(runs=Count("measured_runs")).order_by("-runs", "key")
    rows = [(cluster, active.get(cluster.key)) for cluster in clusters]
    return render(request, "web/imports/clusters.html", {"rows": rows})


@page
def calibration(request: HttpRequest, user: User, key: str) -> HttpResponse:
    cluster = find_cluster(key)
    versions = list(readable_calibrations().filter(cluster=cluster).defer("result"))
    active = next((one for one in versions if one.active), None)
    runs = readable_runs().filter(cluster=cluster)
    context = {
        "cluster": cluster,
        "versions": versions,
        "active": active,
        "edited_figures": _edited_figures(active) if active else [],
        "newer_runs": runs.filter(created_at__gt=active.job.started_at).count() if active else 0,
        "page": Paginator(runs, PAGE_SIZE).get_page(request.GET.get("page")),
    }
    if shown := _shown(versions, request.GET.get("version")):
        context |= _fit(shown)
    return render(request, "web/imports/calibration.html", context)


def _shown(versions: list[Calibration], asked: str | None) -> Calibration | None:
    """The version asked for, or else the one that is on, or else the newest."""
    fitted = {str(one.version): one for one in versions if one.job.status == "done"}
    if asked is None:
        return max(fitted.values(), key=lambda one: (one.active, one.version), default=None)
    if asked not in fitted:
        raise NotFound("This cluster has no fitted calibration of that version.")
    return fitted[asked]


def _fit(shown: Calibration) -> dict[str, Any]:
    report = shown.result
    return {
        "shown": shown,
        "errors": error_table(report),
        "error_chart": error_chart(report),
        "factors": factor_tables(report),
    }


def _edited_figures(active: Calibration) -> list[str]:
    return changed_figures(stored.Calibration.model_validate(active.fitted), current_catalog())


@page
@require_POST
def fit(request: HttpRequest, user: User, key: str) -> HttpResponse:
    return redirect("calibration", queue_calibration(user=user, cluster=key).cluster_id)


@page
def progress(request: HttpRequest, user: User, calibration_id: int) -> HttpResponse:
    version = access_calibration(user, calibration_id)
    if version.job.is_finished:
        return HttpResponseClientRefresh()
    return render(request, "web/imports/progress.html", {"version": version})


@page
@require_POST
@transaction.atomic
def switch(request: HttpRequest, user: User, calibration_id: int, on: bool) -> HttpResponse:
    version = switch_calibration(calibration=access_calibration(user, calibration_id, to_change=True), on=on)
    messages.success(request, f"Version {version.version} is {'on' if on else 'off'}. Stored plans stay as they are.")
    return redirect("calibration", version.cluster_id)


@page
@require_POST
@transaction.atomic
def cancel_fit(request: HttpRequest, user: User, calibration_id: int) -> HttpResponse:
    version = access_calibration(user, calibration_id, to_change=True)
    cancel(job=version.job)
    return redirect("calibration", version.cluster_id)
