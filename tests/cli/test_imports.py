import pytest
from typer.testing import CliRunner

from planner.capacity.models import Import
from planner.cli import app

SHEET = "team,pool,gpus,start,end,Colour\npretraining,atlas,16,2030-03-01,2030-03-11,red\n"
USAGE = "team,start,end,gpus\npretraining,2026-03-02,2026-03-05,8\n"


@pytest.fixture
def ridgeline(team, pool, monkeypatch):
    monkeypatch.setattr("planner.ops.database.migrate_and_seed", lambda: None)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    return lambda *arguments, **options: CliRunner().invoke(app, list(map(str, arguments)), **options)


def test_a_sheet_is_named_corrected_and_undone(ridgeline, tmp_path):
    (tmp_path / "q1.csv").write_text(SHEET)
    assert "not read: 'Colour'" in ridgeline("booking", "import", tmp_path / "q1.csv").stdout
    corrected = ridgeline("booking", "import", "-", input=SHEET.replace("16", "8")).stdout
    last, first = Import.objects.all()
    assert (first.file_name, last.file_name) == ("q1.csv", "")
    assert "of pretraining: GPUs 16 → 8" in corrected
    assert f"This is import {last}." in corrected
    assert "is of bookings, not usage" in ridgeline("usage", "undo", last).stderr
    assert f"undo import {last} first" in ridgeline("booking", "undo", first).stderr
    assert ridgeline("booking", "undo", last).stdout == f"Import {last} was undone.\n"


def test_usage_takes_the_window_that_it_covers(ridgeline):
    done = ridgeline("usage", "import", "atlas", "-", "--from", "2026-03-01", "--to", "2026-04-01", input=USAGE)
    assert "It covers 2026-03-01T00:00:00Z to 2026-04-01T00:00:00Z." in done.stdout
    assert "from: Give a date" in ridgeline("usage", "import", "atlas", "-", "--from", "soon", input=USAGE).stderr
