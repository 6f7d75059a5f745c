"""Reads many rows of numbers and bytes at once."""

from collections.abc import Iterator
from typing import Any

import psycopg
from django.db import connection
from django.db.models import QuerySet

_BATCH_ROWS = 500


def bulk_rows(values: QuerySet[Any, Any]) -> Iterator[tuple[Any, ...]]:
    """The rows of a `values_list` whose columns need no conversion. Make no other query until the last is read.

    Django has PostgreSQL send bytes as hexadecimal text, which takes over twice as long as its binary format.
    """
    if connection.vendor != "postgresql":
        yield from values.iterator(_BATCH_ROWS)
        return
    sql, parameters = values.query.get_compiler(connection=connection, elide_empty=False).as_sql()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        yield from cursor.stream(sql, parameters, binary=True, size=_BATCH_ROWS)
