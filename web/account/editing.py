"""Helpers for edit forms: service errors shown as form errors, and optimistic locking by a hidden version field."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from django import forms
from django.conf import settings
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from costmodel.core.errors import SpecError
from planner.core.editing import Edited, require_version
from planner.core.errors import Conflict
from web.form_errors import show_errors
from web.plain_forms import PlainForm


class VersionedForm(PlainForm):
    version = forms.CharField(required=False, widget=forms.HiddenInput)


def require_unchanged(request: HttpRequest, locked: Edited) -> None:
    require_version(locked, request.POST.get("version", ""))


@contextmanager
def refusals_in(form: forms.BaseForm, fields: Mapping[str, str] | None = None) -> Iterator[None]:
    """Turns a `SpecError` or `Conflict` into the form's errors, so that the page keeps what was typed."""
    try:
        yield
    except SpecError as error:
        show_errors(form, error, fields=fields)
    except Conflict as conflict:
        form.add_error(None, ValidationError(str(conflict), code="conflict"))


def form_page(request: HttpRequest, template: str, form: forms.BaseForm, **context: Any) -> HttpResponse:
    status = HTTPStatus.BAD_REQUEST if form.errors else HTTPStatus.OK
    if form.has_error(NON_FIELD_ERRORS, "conflict"):
        status = HTTPStatus.CONFLICT
    return render(request, template, {"form": form, **context}, status=status)


def api_command(request: HttpRequest, route: str, *options: str) -> str:
    """A `curl` command for a route of this site's API, with the token left to the shell's `TOKEN`."""
    address = shlex.quote(public_url(request, f"/api/v1/{route}"))
    return " ".join(['curl -sS --fail -H "Authorization: Bearer $TOKEN"', *options, address])


def public_url(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
