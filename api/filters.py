"""Query parameters, in the forms that dashboards send."""

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import django_filters
from django import forms
from django.core.exceptions import ValidationError
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework.request import Request

from costmodel.errors import SpecError, quoted
from costmodel.spec import KINDS
from planner.jobs.models import Status

MAX_VALUES = 200
ID = forms.IntegerField(min_value=1, max_value=2**63 - 1)
TEXT = forms.CharField(max_length=200)


def refuse_unknown_parameters(request: Request, known: Collection[str]) -> None:
    """Ignoring a mistyped filter would pass everyone's rows off as one team's."""
    for name in request.query_params:
        if name not in known:
            fix = f"Use {', '.join(sorted(known))}." if known else "This route takes none."
            raise SpecError.at(quoted(name).strip("'"), f"Unknown parameter. {fix}")


class ManyField(forms.Field):
    """Values that are repeated, comma-separated or both."""

    widget = forms.MultipleHiddenInput

    def __init__(self, *, each: forms.Field, **options: Any) -> None:
        super().__init__(**options)
        self.each = each

    def to_python(self, value: Any) -> list[Any]:
        parts = [part.strip().lower() for text in value or () for part in text.split(",") if part.strip()]
        if len(parts) > MAX_VALUES:
            raise ValidationError(f"Give at most {MAX_VALUES} values.")
        return [self.each.clean(part) for part in parts]


class MomentField(forms.Field):
    """An ISO date or time, in UTC unless it says otherwise, or milliseconds since 1970."""

    def to_python(self, value: Any) -> datetime | None:
        if not value:
            return None
        try:
            if re.fullmatch(r"[0-9]{10,15}", value):
                return datetime.fromtimestamp(int(value) / 1000, UTC)
            # An offset's plus sign arrives as a space when the client did not escape it.
            moment = datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", value))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            raise ValidationError("Give a date like 2030-03-11, an ISO time, or epoch milliseconds.") from None


@extend_schema_field(OpenApiTypes.STR)
class AnyOf(django_filters.Filter):  # type: ignore[misc]
    field_class = ManyField

    def __init__(self, field_name: str, each: forms.Field = TEXT, **options: Any) -> None:
        help_text = "One value or several, repeated or comma-separated."
        super().__init__(field_name, "in", each=each, help_text=help_text, **options)


@extend_schema_field(OpenApiTypes.STR)
class Moment(django_filters.Filter):  # type: ignore[misc]
    field_class = MomentField


class Filters(django_filters.FilterSet):  # type: ignore[misc]
    """The base of every route's filters."""


def one_of(values: Sequence[str]) -> forms.ChoiceField:
    message = f"Choose from {', '.join(values)}."
    return forms.ChoiceField(choices=[(value, value) for value in values], error_messages={"invalid_choice": message})


class ByAccelerator(Filters):
    accelerator = AnyOf("accelerator")


class ScenarioFilters(Filters):
    kind = AnyOf("kind", one_of(list(KINDS)))
    status = AnyOf("plan__job__status", one_of(Status.values))
    team = AnyOf("team__slug")
    author = AnyOf("author__username")


class ReplayFilters(Filters):
    plan = AnyOf("plan", ID)
    status = AnyOf("job__status", one_of(Status.values))


class PlanFilters(Filters):
    scenario = AnyOf("scenario", ID)
    kind = AnyOf("kind", one_of(list(KINDS)))
    status = AnyOf("job__status", one_of(Status.values))
    team = AnyOf("scenario__team__slug")
    author = AnyOf("scenario__author__username")
    to = Moment("created_at", "lt", help_text="Made before this: an ISO date or time, or epoch milliseconds.")


# `from` is a keyword, so it cannot be declared in the class.
PlanFilters.base_filters["from"] = Moment("created_at", "gte", help_text="Made at or after this.")
