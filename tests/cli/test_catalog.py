from pathlib import Path

import pytest
from typer.testing import CliRunner

from hardware_catalog.models import Cluster
from planner.cli import app

EXAMPLE = str(Path(__file__).parents[2] / "examples/catalog/ours.yaml")


@pytest.fixture
def catalog(db, monkeypatch):
    """Runs `ridgeline catalog` on the tests' database, which is already migrated."""
    monkeypatch.setattr("planner.ops.database.migrate_and_seed", lambda: None)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    return lambda *arguments, **options: CliRunner().invoke(app, ["catalog", *map(str, arguments)], **options)


def test_a_dry_run_prints_each_change_and_an_import_saves_it(catalog):
    lines = catalog("import", EXAMPLE, "--dry-run").stdout.splitlines()
    assert "+ clusters/hall-a" in lines
    assert lines[-1] == "Dry run, so nothing was saved: 3 added, 0 changed, 0 unchanged."
    assert not Cluster.objects.filter(key="hall-a").exists()
    catalog("import", EXAMPLE)
    done = catalog("import", "-", input="key;gpus_per_node\nhall-a;4\n")
    assert done.stdout == "~ clusters/hall-a\n    gpus_per_node: 8 -> 4\n0 added, 1 changed, 0 unchanged.\n"


def test_an_export_takes_its_format_from_the_files_name(catalog, tmp_path):
    catalog("import", EXAMPLE)
    assert catalog("export", tmp_path / "ours.XLSX", "--no-builtin").exit_code == 0
    assert (tmp_path / "ours.XLSX").read_bytes().startswith(b"PK")
    assert catalog("import", tmp_path / "ours.XLSX").stdout == "0 added, 0 changed, 3 unchanged.\n"
    assert catalog("export").stdout.startswith("schema_version: 1\naccelerators:\n")
    assert "Cannot write" in catalog("export", tmp_path / "absent/ours.yml").stderr


def test_each_bad_row_gets_a_line_and_the_status_is_not_zero(catalog):
    done = catalog("import", "-", input="key,tdp_w\nt4,-1\nl4,0\n")
    assert done.exit_code == 1
    assert [line[:28] for line in done.stderr.splitlines()] == [
        "Error: standard input: Row 2",
        "Error: standard input: Row 3",
    ]
