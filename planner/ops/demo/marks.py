"""Marks the rows that the demo seeded. A mark holds the row's version, so that a user's later edit is noticed."""

from typing import TypeVar

from django.db.models import QuerySet

from hardware_catalog.models import Seeded
from planner.accounts.models import Team, User
from planner.capacity.models import Pool, Request
from planner.core.editing import version_of
from planner.scenarios.models import Scenario

Example = TypeVar("Example", Scenario, Request, Pool, Team, User)


def is_first_time(table: str, key: str) -> bool:
    """Whether this has never been seeded. It records that it now is, so call it in the seeding transaction."""
    return Seeded.objects.get_or_create(table=table, key=key)[1]


def mark(row: Example) -> None:
    Seeded.objects.create(table=_table(type(row)), key=_key(row))


def unmark(model: type[Example], row_id: int) -> None:
    _marks(model).filter(key__startswith=f"{row_id}:").delete()


def marked(model: type[Example]) -> QuerySet[Example]:
    ids = [int(key.partition(":")[0]) for key in _marks(model).values_list("key", flat=True)]
    return model._default_manager.filter(pk__in=ids)


def is_as_seeded(row: Example) -> bool:
    return _marks(type(row)).filter(key=_key(row)).exists()


def _marks(model: type[Example]) -> QuerySet[Seeded]:
    return Seeded.objects.filter(table=_table(model))


def _table(model: type[Example]) -> str:
    return f"example {model._meta.label_lower}"


def _key(row: Example) -> str:
    return f"{row.pk}:{version_of(row)}"
