"""The two steps that the import pages share: preview, then confirm.

The first submission holds the files and shows a dry run. Confirming repeats the dry run, and imports only if that still
says what the user read.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from django import forms
from django.http import HttpRequest, HttpResponse

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.core.slots import acquire_slot_to_read
from planner.uploads.models import Upload
from planner.uploads.services import access_uploads, hold_uploads, release_uploads
from web.account.editing import form_page, refusals_in
from web.imports.samples import Sample
from web.plain_forms import PlainForm

Report = TypeVar("Report")
Files = Sequence[tuple[str, bytes]]

MAX_ROWS_SHOWN = 200


class FileChooser(forms.FileInput):
    allow_multiple_selected = True

    def __init__(self, *, multiple: bool = False) -> None:
        super().__init__({"multiple": multiple})


class ImportForm(PlainForm):
    """The base form of an import. Files come from the request, so `file` only draws the control and its errors."""

    file = forms.Field(required=False, widget=FileChooser())


@dataclass(frozen=True)
class Import(Generic[Report]):
    template: str
    most_bytes: int
    run: Callable[[Files, bool], Report]
    """Takes the files' names and contents, and whether this is a dry run."""
    finish: Callable[[Report], HttpResponse]
    sample: Callable[[], Sample]
    error_fields: Mapping[str, str] = field(default_factory=dict)


def preview_then_confirm(
    request: HttpRequest, user: User, form: ImportForm, steps: Import[Report], **context: Any
) -> HttpResponse:
    if "sample" in request.GET:
        return steps.sample().download()
    context["most_rows"] = MAX_ROWS_SHOWN
    form.fields["file"].widget.attrs["data-most-bytes"] = steps.most_bytes
    if not form.is_bound:
        return form_page(request, steps.template, form, **context)
    with refusals_in(form, {"": "file", **steps.error_fields}):
        context["held"] = held = _held(request, user, steps.most_bytes)
        if form.is_valid():
            files = [(upload.name, bytes(upload.data)) for upload in held]
            acquire_slot_to_read(sum(len(data) for _, data in files))
            report = steps.run(files, True)
            seen = _digest(report, form, held)
            if request.POST.get("confirm") == seen:
                done = steps.run(files, False)
                release_uploads(uploads=held)
                return steps.finish(done)
            context |= {"report": report, "seen": seen, "has_moved": "confirm" in request.POST}
    return form_page(request, steps.template, form, **context)


def only_file(files: Files) -> tuple[str, bytes]:
    if len(files) != 1:
        raise SpecError.at("file", "Choose one file.")
    return files[0]


def posted_ids(request: HttpRequest, name: str) -> set[int]:
    return {int(text) for text in request.POST.getlist(name) if text.isdecimal() and len(text) < 19}


def _held(request: HttpRequest, user: User, most_bytes: int) -> list[Upload]:
    if chosen := request.FILES.getlist("file"):
        return hold_uploads(user=user, files=chosen, most_bytes=most_bytes)
    return access_uploads(user, posted_ids(request, "held"))


def _digest(report: object, form: ImportForm, held: Sequence[Upload]) -> str:
    options = {name: value for name, value in form.cleaned_data.items() if name != "file"}
    preview = json.dumps([report, options, [upload.pk for upload in held]], default=str)
    return hashlib.sha256(preview.encode()).hexdigest()
