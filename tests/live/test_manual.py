"""The manual's shell examples, run as they are written, and its links."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.capacity import POOL, SACCT
from tests.support.hub import running_hub
from tests.support.measured import NCCL
from tests.support.site import Installation
from tests.support.specs import TINY_CONFIG

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIG_1B = TINY_CONFIG | {
    "num_hidden_layers": 16,
    "hidden_size": 2048,
    "num_attention_heads": 16,
    "intermediate_size": 8192,
}
# What a reader does between two commands: waits for the workers.
PATIENT = """
eval "at_once() $(declare -f api | tail -n +2)"
api() {
  for _ in $(seq 300); do at_once "$@" > answer && { cat answer; return; }; sleep 0.1; done
  false
}
"""


def blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the files that the examples name."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "checkpoints" / "run-7").mkdir(parents=True)
    files = {
        **dict.fromkeys(("config.json", "checkpoints/run-7/config.json"), json.dumps(CONFIG_1B)),
        "all_reduce.log": NCCL,
        "steps.csv": blocks("calibration.md", "csv")[0],
        "sacct.txt": SACCT,
        "vms.csv": "InstanceType,AcceleratorName,AcceleratorCount,Price,Region\np5.48xlarge,H100,8,56,us-east-1\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def shell(folder):
    def run(script):
        env = installation.env | {"SITE": server.url, "no_proxy": "127.0.0.1"}
        command = ["bash", "-e", "-o", "pipefail", "-c", script.replace(".venv/bin/", "")]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr
        return done.stdout

    with running_hub() as hub:
        hub.configs["Qwen/Qwen3-8B"] = json.dumps(CONFIG_1B).encode()
        installation = Installation(folder / "home", HF_HUB_OFFLINE="0", **hub.environment)
        with installation.serving("--workers", "1") as server:
            installation.client(server.url).create("pools/", POOL)
            yield run


def test_the_examples_that_use_the_api(shell):
    printed = shell("\n".join([blocks("api.md")[0], PATIENT, *blocks("comparing.md"), *blocks("models.md")]))
    assert "Ours on 1024" in printed
    assert "spec.gpus" in printed
    assert "Added our-8b" in printed


@pytest.mark.parametrize(
    ("page", "number", "printed"),
    [
        ("catalogs.md", 0, "+ prices/h100-contract"),
        ("catalogs.md", 1, "-> 7\n"),
        ("serving.md", 0, "of the trace"),
        ("calibration.md", 0, "%"),
        ("usage.md", 0, "4,031.0"),
        ("operations.md", 1, "Restored"),
    ],
)
def test_the_command_line_examples(shell, page, number, printed):
    assert printed in shell(f"sacct() {{ cat sacct.txt; }}\n{blocks(page)[number]}")


@pytest.mark.parametrize("page", ["training.md", "serving.md"])
def test_the_specs_meet_their_targets(shell, page):
    result = json.loads(shell(f"ridgeline estimate --json - <<'END'\n{blocks(page, 'yaml')[0]}END"))
    assert (result["fits"], result["meets_target"]) == (True, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
