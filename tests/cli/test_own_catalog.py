"""Planning against a catalog file, with no database: `--catalog` and `costmodel.estimate(catalog=...)`."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import costmodel
from planner.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"
OURS = EXAMPLES / "catalog" / "ours.yaml"
# (35,040 / 4 + 1,752) / (8,760 × 0.8) is $1.50, and 1.25 kW at $0.08 is $0.10.
OWNED_USD = 1.6
SPEC = {"kind": "inference", "model": "llama-3.2-1b", "hardware": "hall-a", "input_tokens": 100, "output_tokens": 10}
CLUSTER, HALL = "key,accelerator,gpus_per_node,node_network_gbit_per_gpu", "hall-a,h100-sxm,4,200"
PRICE = "key,accelerator,usd_per_gpu_hour,basis\nours,h100-sxm,2.1,reserved\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*files, command=("estimate", "-"), spec=SPEC):
        flags = []
        for number, data in enumerate(files, start=1):
            Path(f"file{number}").write_bytes(data if isinstance(data, bytes) else data.encode())
            flags += ["--catalog", f"file{number}"]
        return CliRunner().invoke(app, [*command, "--json", *flags], input=json.dumps(spec), catch_exceptions=False)

    return run


def hardware(done):
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)["hardware"]


def as_workbook(document):
    with pd.ExcelWriter(data := io.BytesIO()) as workbook:
        for table in ("prices", "clusters"):
            pd.DataFrame(document[table]).to_excel(workbook, sheet_name=table, index=False)
    return data.getvalue()


@pytest.mark.parametrize("write", [yaml.safe_dump, lambda document: json.dumps(document, default=str), as_workbook])
def test_a_plan_pays_the_price_in_the_file(run, write):
    used = hardware(run(write(yaml.safe_load(OURS.read_text()))))
    assert (used["price"], used["usd_per_gpu_hour"]) == ("hall-a-owned", pytest.approx(OWNED_USD))


@pytest.mark.parametrize(
    ("text", "key", "usd"),
    [
        (f"{CLUSTER},usd_per_gpu_hour\n{HALL},2.1", "hall-a-price", 2.1),
        (f"{CLUSTER},price\n{HALL},$2.10", "hall-a-price", 2.1),
        (f"{CLUSTER},price\n{HALL},2.1".replace(",", ";").replace(".", ","), "hall-a-price", 2.1),
        (f"{CLUSTER},price,usd_per_gpu_hour,basis\n{HALL},ours,2.1,reserved", "ours", 2.1),
        (f"{CLUSTER},price,usd_per_gpu_hour\n{HALL},ours,\nours,h100-sxm,,,,2.1", "ours", 2.1),
        (f"{CLUSTER},price\n{HALL},ours\n\n{PRICE}", "ours", 2.1),
        (f"{PRICE}\n{CLUSTER},price\n{HALL},ours", "ours", 2.1),
        (
            f"{CLUSTER},basis,purchase_usd_per_gpu,lifetime_years,power_w_per_gpu,usd_per_kwh\n"
            f"{HALL},owned,35040,4,1000,0.1",
            "hall-a-price",
            1.1,
        ),
        (
            "- {key: hall-a, accelerator: h100-sxm, gpus_per_node: 4, node_network_gbit_per_gpu: 200, price: 2.125}",
            "hall-a-price",
            2.125,
        ),
    ],
    ids=range(9),
)
def test_one_file_may_hold_a_cluster_with_its_price(run, text, key, usd):
    used = hardware(run(text))
    assert (used["gpus_per_node"], used["price"], used["usd_per_gpu_hour"]) == (4, key, pytest.approx(usd))


def test_a_cluster_without_a_rate_beside_one_with_a_rate_pays_the_list_price(run):
    text = f"{CLUSTER},usd_per_gpu_hour\n{HALL},\nhall-b,h100-sxm,8,400,2.1"
    assert hardware(run(text))["price"].startswith("median")


def test_a_clusters_own_rate_does_not_become_the_default_where_there_is_no_list_price(run):
    done = run(f"{CLUSTER},price\nhall-a,gaudi2,8,300,1.5", spec=SPEC | {"hardware": "gaudi2"})
    assert (hardware(done)["usd_per_gpu_hour"], done.stderr) == (None, "")


def test_files_are_laid_over_each_other_in_turn(run):
    done = run(PRICE, f"{CLUSTER},price\n{HALL},ours", "key,usd_per_gpu_hour\nours,1.75")
    assert hardware(done)["usd_per_gpu_hour"] == 1.75


def test_a_replay_takes_the_catalog_too(run):
    command, spec = ("replay", "-", str(EXAMPLES / "trace.csv")), SPEC | {"slo": {"ttft_ms": 1000}}
    assert hardware(run(OURS.read_text(), command=command, spec=spec))["price"] == "hall-a-owned"


def test_the_warnings_of_an_import_are_given(run):
    done = run("key,accelerator,usd_per_gpu_hour\nours,h100-sxm,2.1", spec=SPEC | {"hardware": "h100-sxm"})
    assert hardware(done)["price"].startswith("median")
    assert done.stderr.startswith("Warning: file1: A price with no basis is taken as reserved")
    assert run(CLUSTER).stderr.startswith("Warning: file1: The catalog holds no entries.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{CLUSTER},price\n{HALL},-2", "Row 2, column price ('-2'): Give at least 0."),
        (f"{CLUSTER},price\n{HALL},2.100", "Row 2, column price ('2.100'): "),
        (f"{CLUSTER},price\n{HALL},ours", "Row 2, column price ('ours'): Unknown price 'ours'."),
        ("cluster,gpu\nhall-a,h100", "No catalog was found, as no header has a key column. A table of prices has"),
        ("AcceleratorName,AcceleratorCount\nH100,8", "A SkyPilot file does not name its cloud."),
    ],
)
def test_a_bad_catalog_is_named_with_the_place(run, text, message):
    done = run(text)
    assert (done.exit_code, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: file1: {message}")


@pytest.mark.parametrize("catalog", [OURS, str(OURS), yaml.safe_load(OURS.read_text())])
def test_the_library_takes_a_path_or_a_document_and_keeps_neither(catalog):
    assert costmodel.estimate(SPEC, catalog=catalog)["hardware"]["usd_per_gpu_hour"] == pytest.approx(OWNED_USD)
    with pytest.raises(costmodel.SpecError, match="Unknown hardware"):
        costmodel.estimate(SPEC)


@pytest.mark.parametrize(
    ("catalog", "field", "cause"),
    [
        ("absent.yaml", "catalog", "no such file"),
        (7, "catalog", "Give the path"),
        ({"cluster": []}, "catalog.cluster", "'clusters'"),
        ({"prices": [{"key": "a"}]}, "catalog", "Entry 1 of prices, accelerator: This is required."),
    ],
)
def test_the_library_refuses_a_bad_catalog_as_a_spec_error(catalog, field, cause):
    with pytest.raises(costmodel.SpecError, match=cause) as refusal:
        costmodel.estimate(SPEC, catalog=catalog)
    assert refusal.value.errors[0]["field"] == field


def test_the_library_warns_as_an_import_does():
    catalog = {"prices": [{"key": "ours", "accelerator": "h100-sxm", "usd_per_gpu_hour": 2.1}]}
    with pytest.warns(UserWarning, match="no basis"):
        costmodel.estimate(SPEC | {"hardware": "h100-sxm"}, catalog=catalog)
