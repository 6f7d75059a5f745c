import json

import pytest
from typer.testing import CliRunner

from planner.calibrations.models import MeasuredRun
from planner.catalog.tables import current_catalog
from planner.cli import app
from tests.support.measured import NCCL, NCCL_ROWS, SETTINGS, steps_csv

SET = "--set " + ",".join(f"{name}={value}" for name, value in SETTINGS.items())


@pytest.fixture
def ridgeline(db, monkeypatch, tmp_path):
    monkeypatch.setattr("planner.ops.database.migrate_and_seed", lambda: None)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    monkeypatch.chdir(tmp_path)
    for name, content in (("steps.csv", steps_csv(1.3)), ("nccl.txt", NCCL), ("cut.txt", NCCL_ROWS)):
        (tmp_path / name).write_text(content)
    return lambda line: CliRunner().invoke(app, line.split())


def test_runs_are_imported_fitted_and_the_calibration_switched_off_and_on(ridgeline):
    assert "Would record 3 new" in ridgeline(f"run import dgx-h100 steps.csv {SET} --dry-run").stdout
    assert "Recorded 3 new" in ridgeline(f"run import DGX-H100 steps.csv {SET}").stdout
    fitted = ridgeline("calibration fit dgx-h100").stdout
    assert fitted.startswith("Calibration 1 of dgx-h100 is on.")
    assert "30.0%" in fitted
    ridgeline("calibration off dgx-h100")
    assert current_catalog().calibrations == {}
    assert ridgeline("calibration list dgx-h100").stdout.split()[::2] == ["1", "off"]
    ridgeline("calibration on dgx-h100")
    assert json.loads(ridgeline("calibration show dgx-h100 1 --json").stdout)["active"] is True
    assert "has no calibration 2" in ridgeline("calibration on dgx-h100 2").stderr


def test_a_run_may_give_its_model_by_a_usual_name(ridgeline):
    by_name = SET.replace(SETTINGS["model"], f"meta-llama/{SETTINGS['model']}-instruct")
    assert "Recorded 3 new" in ridgeline(f"run import dgx-h100 steps.csv {by_name}").stdout
    assert MeasuredRun.objects.first().hf_config == current_catalog().models[SETTINGS["model"]].hf_config


def test_one_file_that_says_too_little_stops_them_all_and_the_option_is_shown(ridgeline):
    refused = ridgeline("run import dgx-h100 nccl.txt cut.txt")
    assert (refused.exit_code, MeasuredRun.objects.count()) == (1, 0)
    assert "In cut.txt" in refused.stderr
    assert "--set collective=...,gpus=..." in refused.stderr


def test_runs_are_listed_and_removed_all_or_none(ridgeline):
    ridgeline("run import dgx-h100 nccl.txt")
    small, large = (line.split("\t") for line in ridgeline("run list dgx-h100").stdout.splitlines())
    assert small[1:] == ["all_reduce of 1,024 bytes on 2 GPUs", "12.8 µs", "nccl.txt"]
    assert ridgeline(f"run remove {small[0]} {10**30}").exit_code == 1
    assert ridgeline(f"run remove {small[0]}").exit_code == 0
    assert [str(run.pk) for run in MeasuredRun.objects.all()] == [large[0]]
