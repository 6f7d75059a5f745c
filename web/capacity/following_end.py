"""A form's end, refilled when its GPUs are edited. An end that the user typed is left alone."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import forms

from web.capacity import fields


class FollowingEndForm(fields.Form):
    """The base of the forms with `gpus` and `end`. Its hidden fields say what the page last filled in, and for what."""

    filled_end = forms.CharField(required=False, widget=forms.HiddenInput)
    filled_gpus = forms.CharField(required=False, widget=forms.HiddenInput)


def filled(gpus: object, end: datetime | str | None) -> dict[str, Any]:
    """The values of a form whose end the page has filled in for these GPUs."""
    shown = fields.MomentInput().format_value(end) or ""
    return {"end": shown, "filled_end": shown, "filled_gpus": gpus}


def is_end_untouched(data: Mapping[str, Any]) -> bool:
    return "filled_end" in data and data.get("end", "") == data["filled_end"]


def has_new_gpus(data: Mapping[str, Any]) -> bool:
    return data.get("gpus", "") not in ("", str(data.get("filled_gpus")))
