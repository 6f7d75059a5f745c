"""Writes rows by the hundred thousand. Making a model of each would take most of the time that a lock is held."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from django.db import connection
from django.db.models import Model

_ROWS = 1000


def insert_rows(model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    names, values = ", ".join(map(connection.ops.quote_name, columns)), f"({', '.join(['%s'] * len(columns))})"
    with connection.cursor() as cursor:
        for first in range(0, len(rows), _ROWS):
            batch = rows[first : first + _ROWS]
            statement = f"INSERT INTO {model._meta.db_table} ({names}) VALUES {', '.join([values] * len(batch))}"
            cursor.execute(statement, list(chain.from_iterable(batch)))


def delete_rows(model: type[Model], ids: Sequence[int]) -> None:
    with connection.cursor() as cursor:
        for first in range(0, len(ids), _ROWS):
            batch = ids[first : first + _ROWS]
            cursor.execute(f"DELETE FROM {model._meta.db_table} WHERE id IN ({', '.join(['%s'] * len(batch))})", batch)
