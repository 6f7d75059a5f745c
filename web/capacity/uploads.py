"""The pages that import usage and bookings. A file is sent once, and `?file=` then names it, so a reload finds it."""

from http import HTTPStatus
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import replace_url

from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import named_pools
from planner.capacity.imports import jobs
from planner.capacity.models import Import
from planner.capacity.usage.sacct import COMMAND
from planner.core.errors import Conflict
from planner.uploads.models import StagedFile
from planner.uploads.staging import GONE, staged_files
from web.capacity import fields
from web.capacity.imports import outcome_context
from web.imports import samples
from web.pages import page, posted


class UploadForm(fields.Form):
    file = forms.FileField()
    timezone = fields.text("Time zone", "Of the times that have no offset, like Europe/Paris.", placeholder="UTC")

    def options(self) -> jobs.Options:
        return jobs.Options.parse(self.given(*(name for name in self.fields if name != "file")))


class UsageForm(UploadForm):
    pool = forms.ChoiceField()
    start = fields.moment("Covers from", "Left empty, what the file's jobs show.")
    end = fields.moment("Covers until", "Hours in this window with no job count as idle.")
    field_order = ("file", "pool", "timezone", "start", "end")


@page
def usage(request: HttpRequest, user: User) -> HttpResponse:
    return _upload_page(request, user, Import.Kind.USAGE, UsageForm)


@page
def bookings(request: HttpRequest, user: User) -> HttpResponse:
    return _upload_page(request, user, Import.Kind.BOOKINGS, UploadForm)


def _upload_page(request: HttpRequest, user: User, subject: str, form_class: type[UploadForm]) -> HttpResponse:
    require_admin(user)
    if not (pools := named_pools([])):
        return render(request, "web/capacity/not_yet.html")
    sample = samples.usage() if subject == Import.Kind.USAGE else samples.bookings(pools[0])
    if "sample" in request.GET:
        return sample.download()
    mine, is_htmx = staged_files(user).filter(subject=subject), "HX-Request" in request.headers
    file_id = request.POST.get("staged") or request.GET.get("file", "")
    staged = mine.filter(pk=file_id).first() if file_id.isdecimal() and len(file_id) < 19 else None
    if "discard" in request.POST:
        if staged:
            jobs.discard(staged=staged)
        return redirect(request.path)
    options = dict(jobs.Options.parse(staged.options)) if staged else {"pool": request.GET.get("pool")}
    form = form_class(posted(request), request.FILES or None, initial=options)
    form.fields["file"].required = staged is None
    if "pool" in form.fields:
        form.offer("pool", fields.by_slug(pools))
    if form.is_valid():
        try:
            staged = mine.get(pk=_start(user, subject, form, staged, confirm="import" in request.POST).pk)
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal)
    context = {
        "subject": subject,
        "form": form,
        "command": COMMAND,
        "sample": sample.text.strip(),
        "gone": file_id and not staged and GONE,
    }
    if staged:
        form.fields["file"].required = False
        context |= _state_of(staged)
    is_sent = form.is_valid() and staged is not None
    if is_htmx:
        response = render(request, "web/capacity/imported.html", context | {"is_kept": is_sent and request.FILES})
        return replace_url(response, f"{request.path}?file={staged.pk}") if is_sent and staged else response
    if is_sent and staged and (context["is_running"] or ("import" in request.POST and not context["failure"])):
        return redirect(f"{request.path}?file={staged.pk}")
    status = HTTPStatus.BAD_REQUEST if is_sent and context["failure"] else form.http_status
    return render(request, "web/capacity/upload.html", context, status=status)


def _start(user: User, subject: str, form: UploadForm, earlier: StagedFile | None, *, confirm: bool) -> StagedFile:
    staged, options = earlier, form.options()
    if sent := form.cleaned_data["file"]:
        staged = jobs.receive_file(user=user, kind=subject, name=sent.name, source=sent.file, size_bytes=sent.size)
        if earlier:
            confirm = False  # The button was under another file's preview.
            if not jobs.is_being_imported(earlier):
                jobs.discard(staged=earlier)
    assert staged
    jobs.start_job(staged=staged, options=options, confirm=confirm)
    return staged


def _state_of(staged: StagedFile) -> dict[str, Any]:
    assert staged.job
    state = {"staged": staged, "is_running": not staged.job.is_finished, "failure": staged.job.error}
    if state["is_running"] or state["failure"] or not staged.outcome:
        return state
    return state | outcome_context(staged.subject, staged.outcome) | {"would_change": jobs.would_change(staged)}
