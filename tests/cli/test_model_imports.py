import json

import pytest
from typer.testing import CliRunner

from planner.cli import app
from planner.model_configs.models import ModelConfig
from tests.api.test_model_imports import DEEPER, PARAMS, TINY
from tests.support.hub import MODELOPT_FILE, MODELOPT_MERGED, hub  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def model(db, monkeypatch, tmp_path):
    """Runs `ridgeline model` on the tests' own database, in an empty folder."""
    monkeypatch.setattr("planner.ops.database.migrate_and_seed", lambda: None)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    monkeypatch.chdir(tmp_path)
    return lambda *words, stdin=None: CliRunner().invoke(app, ["model", *words], input=stdin, catch_exceptions=False)


def imported():
    return list(ModelConfig.objects.filter(is_builtin=False).values_list("key", flat=True))


def test_ids_files_and_folders_are_imported_under_their_own_names(model, hub, tmp_path):
    hub.configs["lab/remote"] = json.dumps(TINY).encode()
    (tmp_path / "Our Model").mkdir()
    for file in ("Our Model/config.json", "small_config.json", "tiny-1.5.json"):
        (tmp_path / file).write_text(json.dumps(TINY), encoding="utf-16")
    assert model("import", "lab/remote", "Our Model", "small_config.json", "tiny-1.5.json").exit_code == 0
    assert imported() == ["our-model", "remote", "small", "tiny-1.5"]
    assert f"remote\t{PARAMS}\tremote\n" in model("list").stdout


@pytest.mark.parametrize(("second", "cause"), [("absent.json", "Cannot read"), ("gpt2.json", "Another model")])
def test_nothing_is_imported_where_one_model_is_refused(model, hub, tmp_path, second, cause):
    for file in ("tiny.json", "gpt2.json"):
        (tmp_path / file).write_text(json.dumps(TINY))
    run = model("import", "tiny.json", second)
    assert (run.exit_code, imported(), hub.paths) == (1, [], [])
    assert cause in run.stderr


def test_a_dry_run_prints_what_would_change(model):
    model("import", "-", "--key", "ours", stdin=json.dumps(TINY))
    printed = model("import", "-", "--key", "ours", "--dry-run", stdin=json.dumps(DEEPER)).stdout
    assert printed.startswith("Would change ours")
    assert "hf_config.num_hidden_layers: 2 -> 3" in printed
    assert ModelConfig.objects.get(key="ours").hf_config == TINY


@pytest.mark.parametrize(
    ("source", "merged"), [("ours", MODELOPT_MERGED), ("ours/config.json", MODELOPT_MERGED), ("ours/other.json", {})]
)
def test_the_quantization_beside_a_config_json_is_merged_in(model, tmp_path, source, merged):
    (tmp_path / "ours").mkdir()
    for file, document in {"config.json": TINY, "other.json": TINY, "hf_quant_config.json": MODELOPT_FILE}.items():
        (tmp_path / "ours" / file).write_text(json.dumps(document), encoding="utf-16")
    assert model("import", source, "--key", "ours").exit_code == 0
    assert ModelConfig.objects.get(key="ours").hf_config == TINY | merged
    assert "Give the config.json beside it" in model("import", "ours/hf_quant_config.json").stderr
