"""Two releases must not share a database."""

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from planner.core.errors import Conflict
from planner.ops.database import migrate_and_seed, require_migrated


@pytest.fixture
def recorder(db, monkeypatch):
    monkeypatch.setattr(connection, "close", lambda: None)  # It holds the test's transaction.
    require_migrated()
    return MigrationRecorder(connection)


def test_the_parts_do_not_start_before_the_database_is_migrated(recorder):
    recorder.migration_qs.filter(app="uploads").delete()
    with pytest.raises(Conflict, match="ridgeline migrate"):
        require_migrated()


@pytest.mark.parametrize("start", [require_migrated, migrate_and_seed])
def test_a_database_from_a_later_release_is_left_alone(recorder, start):
    recorder.record_applied("scenarios", "9999_later")
    with pytest.raises(Conflict, match="later release"):
        start()
