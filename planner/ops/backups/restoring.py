"""Loads a backup into a database that nobody has used yet."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import IntegrityError, connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.files.paths import cause_in_words
from planner.ops.backups.format import END, MARK, VERSION, reader_of, stored_tables
from planner.ops.database import applied_migrations, migrate_and_seed

BATCH_ROWS = 200
_DAMAGED = "This backup is damaged or cut short, so nothing was restored."


def restore_backup(path: Path) -> int:
    """Restores all of a backup or none of it, migrates, and returns the number of rows."""
    lines = _read(path)
    header = next(lines, None)
    if not isinstance(header, dict) or header.get("format") != MARK:
        raise SpecError.at("", f"{path} is not a backup. Make one with: ridgeline backup FILE")
    # One transaction, tables and all. SQLite alters a table in one only if its foreign keys were switched off before.
    with connection.constraint_checks_disabled(), transaction.atomic():
        apps = _migrate_to_backup_state(header)
        try:
            rows = _load(lines, stored_tables(apps))
            connection.check_constraints()
        except (IntegrityError, LookupError, TypeError) as error:
            raise SpecError.at("", _DAMAGED) from error
        executor = MigrationExecutor(connection, _check_foreign_keys)
        executor.migrate(executor.loader.graph.leaf_nodes())
        migrate_and_seed()
    return rows


def _check_foreign_keys(step: str, *_: object) -> None:
    """Runs the deferred checks after each migration, since PostgreSQL alters no table that has some pending."""
    if step == "apply_success" and connection.vendor == "postgresql":
        connection.check_constraints()


def _read(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            yield from map(json.loads, gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file)
    except (EOFError, gzip.BadGzipFile, zlib.error, ValueError):
        raise SpecError.at("", f"{path} is not a whole backup. {_DAMAGED}") from None
    except OSError as error:
        raise SpecError.at("", f"Cannot read {path}: {cause_in_words(error)}.") from None


def _migrate_to_backup_state(header: dict[str, Any]) -> Apps:
    """Migrates an unused database to the backup's migrations, and returns the historical models of that state."""
    executor = MigrationExecutor(connection, _check_foreign_keys)
    wanted, applied = sorted((app, name) for app, name in header["migrations"]), applied_migrations(executor.loader)
    if header["version"] > VERSION or not set(wanted) <= executor.loader.graph.nodes.keys():
        raise SpecError.at("", f"This backup is from Ridgeline {header['ridgeline']}. Restore it with that or later.")
    has_users = User._meta.db_table in connection.introspection.table_names() and User.objects.exists()
    if has_users or not applied <= set(wanted):
        raise SpecError.at("", "This database is in use. Restore into a new RIDGELINE_HOME or an empty DATABASE_URL.")
    executor.migrate(list(dict(wanted).items()))  # To each app's last migration in the backup.
    return executor.loader.project_state(wanted).apps


def _load(lines: Iterator[Any], tables: dict[str, type[models.Model]]) -> int:
    """Inserts the rows and returns their number. Foreign keys are checked later, so tables come in any order."""
    with connection.cursor() as cursor:
        for table in tables.values():  # At most the built-in catalog is there.
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table._meta.db_table)}")
        rows, section, batch = 0, None, []
        for line in lines:
            if isinstance(line, list):
                batch.append(line)
            if batch and (len(batch) == BATCH_ROWS or isinstance(line, dict)):
                rows += _insert(tables[section["table"]], section["columns"], batch)  # type: ignore[index]
                batch = []
            section = line if isinstance(line, dict) else section
        if section != END:
            raise SpecError.at("", _DAMAGED)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)
    return rows


def _insert(table: type[models.Model], names: list[str], rows: list[list[Any]]) -> int:
    columns = {column.attname: column for column in table._meta.concrete_fields}
    for column in columns.values():
        if isinstance(column, models.DateField):
            column.auto_now = column.auto_now_add = False  # On the migrations' copy of the model, not the real one.
    readers = [(name, reader_of(columns[name])) for name in names]
    values = ({name: read(cell) for (name, read), cell in zip(readers, row, strict=True)} for row in rows)
    return len(table._base_manager.bulk_create(table(**each) for each in values))
