"""Reads many rows of numbers and bytes at once."""

from typing import Any

import psycopg
from django.db import connection
from django.db.models import QuerySet


def bulk_rows(values: QuerySet[Any, Any]) -> list[tuple[Any, ...]]:
    """The rows of a `values_list` whose columns need no conversion.

    Django has PostgreSQL send bytes as hexadecimal text, which takes over twice as long as its binary format.
    """
    if connection.vendor != "postgresql":
        return list(values)
    sql, parameters = values.query.get_compiler(connection=connection, elide_empty=False).as_sql()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(sql, parameters, binary=True).fetchall()
