"""Query parameters, in the forms that dashboards send."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, TypeVar

import django_filters
from django import forms
from django.core.exceptions import ValidationError
from django_filters.utils import translate_validation
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework.request import Request

from costmodel.core.documents import Document
from costmodel.core.errors import SpecError, quoted
from costmodel.kinds import KINDS, OTHER_NAMES
from planner.core.moments import parse_moment
from planner.jobs.models import Status

Query = TypeVar("Query", bound=Document)

MAX_VALUES = 200
ID = forms.IntegerField(min_value=1, max_value=2**63 - 1)
TEXT = forms.CharField(max_length=200)


def refuse_unknown_parameters(request: Request, known: Collection[str]) -> None:
    """Raises for a query parameter outside `known`, since ignoring a mistyped filter would return everyone's rows."""
    for name in request.query_params:
        if name not in known:
            fix = f"Use {', '.join(sorted(known))}." if known else "This route takes none."
            raise SpecError.at(quoted(name).strip("'"), f"Unknown parameter. {fix}")


def query_as(request: Request, document: type[Query], *others: str) -> Query:
    """Parses the query string as `document`, skipping blank values. `others` are further parameters to allow."""
    refuse_unknown_parameters(request, [*document.model_fields, *others])
    return document.parse({name: request.query_params.get(name) or None for name in document.model_fields})


class ManyField(forms.Field):
    """A form field for a list, whose values are repeated, comma-separated or both."""

    widget = forms.MultipleHiddenInput

    def __init__(self, *, each: forms.Field, keeps_case: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.each, self.keeps_case = each, keeps_case

    def to_python(self, value: Any) -> list[Any]:
        parts = [part.strip() for text in value or () for part in text.split(",") if part.strip()]
        if len(parts) > MAX_VALUES:
            raise ValidationError(f"Give at most {MAX_VALUES} values.")
        return [self.each.clean(part if self.keeps_case else part.lower()) for part in parts]


class MomentField(forms.Field):
    def to_python(self, value: Any) -> datetime | None:
        try:
            return parse_moment(value) if value else None
        except ValueError as error:
            raise ValidationError(str(error)) from None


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


class Window(Filters):
    """Adds the `from` and `to` parameters, for a route that applies them itself."""

    to = Moment(help_text="Excluded. An ISO date or time, or epoch milliseconds.")


class Choice(django_filters.ChoiceFilter):  # type: ignore[misc]
    """A filter that takes exactly one of a few words."""

    def __init__(self, values: Sequence[str], **options: Any) -> None:
        message = {"invalid_choice": f"Choose from {', '.join(values)}."}
        super().__init__(choices=[(value, value) for value in values], error_messages=message, **options)


def validated_data(filters: Filters) -> dict[str, Any]:
    """The filter set's cleaned data. Raises a validation error if any value is invalid."""
    if not filters.is_valid():
        raise translate_validation(filters.errors)
    return dict(filters.form.cleaned_data)


def one_of(values: Sequence[str]) -> forms.ChoiceField:
    message = f"Choose from {', '.join(values)}."
    return forms.ChoiceField(choices=[(value, value) for value in values], error_messages={"invalid_choice": message})


class KindField(forms.ChoiceField):
    """One of these kinds, by any name that a spec may give it."""

    def __init__(self, kinds: Collection[str]) -> None:
        message = {"invalid_choice": f"Choose from {', '.join(kinds)}."}
        super().__init__(choices=[(kind, kind) for kind in kinds], error_messages=message)

    def to_python(self, value: Any) -> str:
        return str(OTHER_NAMES.get(value, value))


class ByAccelerator(Filters):
    accelerator = AnyOf("accelerator")


class ScenarioFilters(Filters):
    kind = AnyOf("kind", KindField(KINDS))
    status = AnyOf("plan__job__status", one_of(Status.values))
    team = AnyOf("team__slug")
    author = AnyOf("author__username")


class ReplayFilters(Filters):
    plan = AnyOf("plan", ID)
    status = AnyOf("job__status", one_of(Status.values))


class PlanFilters(Filters):
    scenario = AnyOf("scenario", ID)
    kind = AnyOf("kind", KindField(KINDS))
    status = AnyOf("job__status", one_of(Status.values))
    team = AnyOf("scenario__team__slug")
    author = AnyOf("scenario__author__username")
    to = Moment("created_at", "lt", help_text="Made before this: an ISO date or time, or epoch milliseconds.")


# `from` is a keyword, so it cannot be declared in the class.
PlanFilters.base_filters["from"] = Moment("created_at", "gte", help_text="Made at or after this.")
Window.declared_filters["from"] = Window.base_filters["from"] = Moment(help_text="As `to`, but included.")
