"""Makes a backup while the service runs."""

import gzip
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader

import costmodel
from costmodel.core.errors import SpecError
from planner.core.moments import now
from planner.files.paths import cause_in_words
from planner.ops.backups.format import END, MARK, VERSION, as_json, stored_tables
from planner.ops.database import applied_migrations, refuse_later_release


def write_backup(path: Path) -> int:
    """Writes a backup and returns its number of rows. The file appears whole or not at all, for its owner only."""
    rows = 0
    try:
        with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as partial, _snapshot():
            with gzip.open(partial, "wt", compresslevel=3, encoding="utf-8") as file:
                for line in _lines():
                    file.write(json.dumps(line, default=as_json, separators=(",", ":")) + "\n")
                    rows += isinstance(line, tuple)
            partial.flush()
            os.fsync(partial.fileno())
            os.link(partial.name, path)
    except FileExistsError:
        raise SpecError.at("", f"{path} exists. Give a new name, so that no backup is overwritten.") from None
    except OSError as error:
        raise SpecError.at("", f"Cannot write {path}: {cause_in_words(error)}.") from None
    return rows


def _lines() -> Iterator[object]:
    """Yields a backup's lines through historical models, so that a new release can back up before it migrates."""
    loader = MigrationLoader(connection)
    applied = sorted(applied_migrations(loader))
    if not applied:
        raise SpecError.at("", "This database is empty. Check RIDGELINE_HOME and DATABASE_URL.")
    refuse_later_release(loader)
    yield {"format": MARK, "version": VERSION, "ridgeline": costmodel.__version__, "at": now(), "migrations": applied}
    for label, table in stored_tables(loader.project_state(applied).apps).items():
        columns = [column.attname for column in table._meta.concrete_fields]
        yield {"table": label, "columns": columns}
        yield from table._base_manager.order_by("pk").values_list(*columns).iterator(chunk_size=100)
    yield END


@contextmanager
def _snapshot() -> Iterator[None]:
    """A read transaction that sees every table as of one instant, and blocks no writer."""
    connection.ensure_connection()
    if connection.vendor == "sqlite":
        connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield
