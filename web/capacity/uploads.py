"""The pages that import usage and bookings. The browser sends the file twice: for the dry run, and to confirm."""

from collections.abc import Callable, Mapping
from typing import IO, Any
from zoneinfo import ZoneInfo

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import access_pool, named_pools
from planner.capacity.booking_import import import_bookings
from planner.capacity.usage.importing import import_usage
from planner.capacity.usage.sacct import COMMAND
from planner.core.errors import Conflict
from planner.core.moments import time_zone
from web.capacity import fields
from web.pages import page, posted

Importer = Callable[[IO[bytes], ZoneInfo, bool], Mapping[str, Any]]


class UploadForm(fields.Form):
    file = forms.FileField()
    timezone = fields.text("Time zone", "Of the times that have no offset, like Europe/Paris.", placeholder="UTC")


class UsageForm(UploadForm):
    pool = forms.ChoiceField()
    field_order = ("file", "pool", "timezone")


@page
def usage(request: HttpRequest, user: User) -> HttpResponse:
    form = UsageForm(posted(request), request.FILES or None, initial={"pool": request.GET.get("pool")})
    form.offer("pool", fields.by_slug(named_pools([])))

    def take_in(source: IO[bytes], zone: ZoneInfo, dry_run: bool) -> Mapping[str, Any]:
        pool = access_pool(user, form.cleaned_data["pool"])
        return {"pool": pool, **import_usage(user=user, pool=pool, source=source, zone=zone, dry_run=dry_run)}

    return _upload_page(request, user, "usage", form, take_in)


@page
def bookings(request: HttpRequest, user: User) -> HttpResponse:
    def take_in(source: IO[bytes], zone: ZoneInfo, dry_run: bool) -> Mapping[str, Any]:
        return import_bookings(user=user, source=source, zone=zone, dry_run=dry_run)

    return _upload_page(request, user, "bookings", UploadForm(posted(request), request.FILES or None), take_in)


def _upload_page(request: HttpRequest, user: User, subject: str, form: UploadForm, take_in: Importer) -> HttpResponse:
    require_admin(user)
    if not named_pools([]):
        return render(request, "web/capacity/not_yet.html")
    context: dict[str, Any] = {"subject": subject, "form": form, "command": COMMAND}
    if form.is_valid():
        try:
            zone = time_zone(form.cleaned_data["timezone"] or "UTC")
            context["outcome"] = take_in(form.cleaned_data["file"].file, zone, "import" not in request.POST)
            context["by_team"] = list(context["outcome"].get("gpu_hours_by_team", {}).items())
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal)
    if "HX-Request" in request.headers:
        return render(request, "web/capacity/imported.html", context)
    return render(request, "web/capacity/upload.html", context, status=form.http_status)
