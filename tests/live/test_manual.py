"""The manual's shell examples, run as they are written, and its links."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.capacity import POOL, SACCT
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
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    installation = Installation(folder / "home")
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "config.json").write_text(json.dumps(CONFIG_1B))
    (folder / "all_reduce.log").write_text(NCCL)
    (folder / "steps.csv").write_text(blocks("calibration.md", "csv")[0])
    (folder / "sacct.txt").write_text(SACCT)

    def run(script):
        env = installation.env | {"SITE": server.url, "no_proxy": "127.0.0.1"}
        command = ["bash", "-e", "-o", "pipefail", "-c", script.replace(".venv/bin/", "")]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr
        return done.stdout

    with installation.serving("--workers", "1") as server:
        installation.client(server.url).create("pools/", POOL)
        yield run


@pytest.mark.long
def test_the_api_comparing_and_sweeping_examples(shell):
    printed = shell("\n".join([blocks("api.md")[0], PATIENT, *blocks("comparing.md")]))
    assert "Ours on 1024" in printed
    assert "spec.gpus" in printed


@pytest.mark.parametrize(
    ("page", "number", "printed"),
    [
        ("catalogs.md", 0, "+ prices/h100-contract"),
        ("calibration.md", 0, "%"),
        ("capacity.md", 0, "4,037.0"),
        ("operations.md", 1, "Restored"),
    ],
)
@pytest.mark.long
def test_the_command_line_examples(shell, page, number, printed):
    assert printed in shell(f"sacct() {{ cat sacct.txt; }}\n{blocks(page)[number]}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
