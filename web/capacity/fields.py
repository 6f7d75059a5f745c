"""The base form and fields of the capacity pages. They pass on what was typed, and the planner validates it."""

import re
from collections.abc import Iterable
from datetime import datetime
from http import HTTPStatus
from typing import Any

from django import forms
from django.http import HttpRequest

from costmodel.core.errors import SpecError, quoted
from planner.accounts.models import Team
from planner.capacity.models import Pool, Priority
from planner.core.errors import NotFound, Refusal
from web.form_errors import show_errors
from web.plain_forms import PlainForm

Choices = list[tuple[str, str]]


class Form(PlainForm):
    refused_with = HTTPStatus.BAD_REQUEST

    def offer(self, name: str, choices: Iterable[Any]) -> None:
        """Sets the choices of a `ChoiceField`."""
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = list(choices)

    def given(self, *names: str) -> dict[str, Any]:
        """The cleaned values of these fields, with None for an empty one."""
        return {name: None if self.cleaned_data[name] == "" else self.cleaned_data[name] for name in names}

    def refuse(self, refusal: SpecError | Refusal, fields: dict[str, str] | None = None) -> None:
        """Shows a service's error as the form's errors. `fields` maps the error's field names to the form's."""
        if isinstance(refusal, SpecError):
            show_errors(self, refusal, fields=fields)
        else:
            self.refused_with = refusal.status
            self.add_error(None, str(refusal))

    @property
    def http_status(self) -> HTTPStatus:
        return self.refused_with if self.errors else HTTPStatus.OK


class MomentInput(forms.TextInput):
    input_type = "datetime-local"

    def format_value(self, value: Any) -> str | None:
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%dT%H:%M:%S}".removesuffix(":00")
        return super().format_value(value)


class PercentField(forms.FloatField):
    """A field that is typed as a percentage, and cleaned to a fraction."""

    default_error_messages = {"invalid": "Give a percentage, like 10."}  # noqa: RUF012

    def clean(self, value: Any) -> float:
        return round((super().clean(value) or 0) / 100, 12)


def text(label: str, help_text: str = "", *, required: bool = False, **attrs: str) -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=required, widget=forms.TextInput(attrs))


def prose(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=False, widget=forms.Textarea({"rows": 2}))


def moment(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=f"{label} (UTC)", help_text=help_text, required=False, widget=MomentInput)


def runs() -> forms.CharField:
    return text("Runs", "Of this plan, as for ablations.", inputmode="numeric", placeholder="1")


def whole_run() -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        label="Book",
        help_text="The whole run is longer than steady training, and includes spare nodes.",
        choices=[(True, "The whole run"), (False, "Steady training")],
        coerce=lambda chosen: chosen == "True",
        empty_value=True,  # type: ignore[arg-type]
        required=False,
    )


def contingency() -> PercentField:
    return PercentField(
        label="Contingency (%)",
        help_text="On top, in case the plan is too hopeful.",
        required=False,
        min_value=0,
        max_value=500,
        widget=forms.NumberInput({"placeholder": "0"}),
    )


def priority() -> forms.ChoiceField:
    return forms.ChoiceField(choices=Priority.choices, initial=Priority.NORMAL, help_text="Orders the review queue.")


def by_slug(rows: Iterable[Team | Pool], blank: str = "") -> Choices:
    return ([("", blank)] if blank else []) + [(row.slug, row.name) for row in rows]


def id_in_query(request: HttpRequest, name: str) -> int | None:
    given = request.GET.get(name, "")
    if given and not re.fullmatch("[0-9]{1,18}", given):
        raise NotFound(f"There is no {name} {quoted(given)}.")
    return int(given) if given else None
