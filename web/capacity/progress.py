"""Reporting a run's progress, and what a request's page shows of it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.capacity.access import access_request
from planner.capacity.models import Request
from planner.capacity.progress import logs, reports
from planner.capacity.progress.fields import ProgressFields
from planner.core.editing import until_current
from planner.core.errors import Conflict, Refusal
from web.account.editing import api_command
from web.capacity import fields
from web.pages import page, posted

MOST_LISTED = 20


class ProgressForm(fields.Form):
    file = forms.FileField(
        label="Training log",
        help_text="A log of Megatron-LM or torchtitan, or its last lines, or Hugging Face’s trainer_state.json.",
        required=False,
    )
    tokens_done = fields.text("Tokens done", "Such as 1.2T.")
    step_time_s = fields.text("Step time, seconds", "Of a recent, usual step.", inputmode="decimal")
    steps_done = fields.text("Steps done", "In place of the tokens.", inputmode="numeric")
    steps = fields.text("Steps in all", "Left empty, as many as the plan’s tokens take.", inputmode="numeric")
    global_batch = fields.text("Global batch", "In sequences, if it is not the plan’s.", inputmode="numeric")
    seq_len = fields.text("Sequence length", "If it is not the plan’s.")
    runs_done = fields.text("Runs done", "Of several, those that ended before this one.", inputmode="numeric")
    at = fields.moment("As of", "Left empty, now.")

    def clean_file(self) -> bytes:
        upload = self.cleaned_data["file"]
        if upload and upload.size > logs.MAX_BYTES:
            raise forms.ValidationError(f"Send at most {logs.MAX_BYTES:,} bytes: the end of the log is enough.")
        return bytes(upload.read()) if upload else b"{}"


@page
def report_progress(request: HttpRequest, user: User, request_id: str) -> HttpResponse:
    asked = access_request(user, int(request_id))
    reports.require_reporter(user, asked)
    form = ProgressForm(posted(request), request.FILES or None)
    if form.is_valid():
        try:
            reading = logs.read_progress(form.cleaned_data["file"], form.given(*ProgressFields.model_fields))
            until_current(
                lambda: reports.prepare_progress(user=user, request=access_request(user, asked.pk), reading=reading)()
            )
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal, {"": "file"})
        else:
            return redirect("request", asked.pk)
    context = {"asked": asked, "form": form, "earlier": asked.progress.select_related("author")[:MOST_LISTED]}
    send = api_command(request, f"requests/{asked.pk}/progress/", "--data-binary @-")
    context["command"] = f"tail -n 500 train.log | {send}"
    return render(request, "web/capacity/progress_form.html", context, status=form.http_status)


@page
@require_POST
def record_progress(request: HttpRequest, user: User, request_id: str) -> HttpResponse:
    asked = access_request(user, int(request_id))
    try:
        recorded = reports.record_for_calibration(user=user, request=asked)
    except SpecError as refusal:
        messages.error(request, f"Nothing was recorded. {refusal.errors[0]['message']}")
        return redirect("request", asked.pk)
    done = "is recorded" if recorded["added"] else "was already recorded"
    messages.success(request, f"The run {done}. Plans change once an admin fits the cluster’s calibration.")
    for warning in recorded["warnings"]:
        messages.warning(request, warning)
    return redirect("calibration", recorded["cluster"])


def progress_context(user: User, asked: Request) -> dict[str, Any]:
    """For a request that has a booking."""
    try:
        reports.require_reporter(user, asked)
    except Refusal:
        context: dict[str, Any] = {}
    else:
        context = {"may_report": True}
    if progress := asked.booking.progress:
        context["outlook"] = reports.outlook(asked, progress)
        context["not_recordable"] = reports.why_not_recordable(asked, progress)
    return context
