import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import costmodel
from planner.cli import app
from planner.files.documents import read_spec

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))
CHAIN = {"kind": "chain", "dims": [10, 100, 5, 50]}
YAML = "# café\nkind: chain\ndims:\n  - 10\n  - 100\n  - 5\n  - 50\n"


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, ["estimate", *map(str, arguments)], input=stdin, catch_exceptions=False)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_works_as_a_report_and_as_json(example):
    result = json.loads(run(example, "--json").stdout)
    assert (result.get("fits", True), result.get("reason")) == (True, None)
    report = run(example)
    assert report.exit_code == 0
    assert re.search(r"\d", report.stdout.split("\n\n")[0])


def test_every_spec_in_the_docs_has_an_answer():
    pages = "".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    specs = re.findall(r"```yaml\n(kind: .*?)```", pages, flags=re.DOTALL)
    assert len(specs) >= 3
    assert [costmodel.estimate(read_spec(spec)).get("reason") for spec in specs] == [None] * len(specs)


def test_a_report_gives_the_answer_then_the_bottleneck_then_the_assumptions():
    report = run(ROOT / "examples" / "train-70b.yaml").stdout.strip()
    assert report.startswith("Training Llama 3.1 70B on 15T tokens takes")
    places = [*map(report.index, ("What to book", "Main caveat.", "The bottleneck is", "Figures", "Assumptions"))]
    assert places == sorted(places)


@pytest.mark.parametrize(
    "saved",
    [
        YAML.encode("utf-8-sig"),
        YAML.encode("utf-16"),
        YAML.encode("utf-16-be"),
        YAML.encode("cp1252"),
        YAML.replace("\n", "\r\n").encode(),
        YAML.replace("  ", "\t").encode(),
        YAML.replace(" ", "\u00a0").encode(),
        YAML.upper().encode(),
        json.dumps(CHAIN, indent="\t").encode("utf-16"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert json.loads(run("-", "--json", stdin=saved).stdout) == costmodel.estimate(CHAIN)


def test_a_leading_zero_is_not_octal():
    assert (
        json.loads(run("-", "--json", stdin=YAML.replace("- 10\n", "- 010\n")).stdout)["best_multiplications"] == 7500
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("kind: chain\ndims: [1, 2", "line 2"),
        ('{"kind": chain}', "column 10"),
        ("kind: chain\nkind: model", "kind: This key is given twice"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("kind: !!python/name:os.system", "tags"),
        ("[" * 5000, "nested"),
        ("kind: chain\ndims: [1, 0, 2]\ndim: 3", "dim: Unknown key. Did you mean 'dims'?"),
        ("\0\1\2\3", "control characters"),
        (" " * 1_000_001, "at most"),
    ],
    ids=range(10),
)
def test_a_bad_file_gets_one_line_and_a_failing_status(text, cause):
    done = run("-", stdin=text)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_a_missing_file_is_named(tmp_path):
    assert "absent.yaml: there is no such file" in run(tmp_path / "absent.yaml").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bad_line_gets_errors_and_the_rest_go_on(encoding):
    lines = [json.dumps(CHAIN), "{oops", '{"kind": "chain"}', json.dumps(CHAIN)]
    done = run("--jsonl", "-", stdin="\r\n".join(lines).encode(encoding))
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.exit_code == 1
    assert answers[0] == answers[3] == costmodel.estimate(CHAIN)
    assert [answer["errors"][0]["field"] for answer in answers[1:3]] == ["", "dims"]


def test_a_name_with_markup_or_escapes_stays_text():
    sheet = {"name": "[red]x[/]\x1b[2J", "memory_gb": 1, "memory_bandwidth_gb_s": 1, "bf16_tflops": 1}
    spec = {"kind": "matmul", "hardware": {"accelerator": sheet}, "m": 1, "n": 1, "k": 1}
    assert "[red]x[/] [2J" in " ".join(run("-", stdin=json.dumps(spec)).stdout.split())


def test_an_estimate_imports_neither_django_nor_pandas_and_reads_no_measurement():
    program = (
        "import sys; from planner.cli import app; app(['estimate', '--json', sys.argv[1]], standalone_mode=False);"
        "print(sorted({*sys.argv[2:]} & set(sys.modules)))"
    )
    unwanted = ["django", "pandas", "scipy", "ml_dtypes", "costmodel.calibration.measurements"]
    command = [sys.executable, "-c", program, ROOT / "examples" / "train-70b.yaml", *unwanted]
    done = subprocess.run(command, capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"[]"


def test_the_readme_shows_what_its_example_prints():
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), flags=re.DOTALL)[1]
    assert run(ROOT / "examples" / "train-70b.yaml").stdout.split()[: len(shown.split())] == shown.split()


def test_the_command_and_the_package_give_one_version():
    package = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert CliRunner().invoke(app, ["--version"]).stdout.strip() == package["version"]
