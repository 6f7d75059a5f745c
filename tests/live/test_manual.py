"""The manual's worked examples, run as they are written, and its links."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.capacity import SACCT
from tests.support.hub import running_hub
from tests.support.manual import DOCS, PAGES, ROOT, Command, SavedFile, blocks, steps
from tests.support.measured import NCCL
from tests.support.programs import find, wait_for
from tests.support.receiver import receiving
from tests.support.site import Installation
from tests.support.specs import TINY_CONFIG

READERS_OWN_FILES = {
    "config.json": json.dumps(TINY_CONFIG),
    "all_reduce.log": NCCL,
    "sacct.txt": SACCT,
    "vms.csv": "InstanceType,AcceleratorName,AcceleratorCount,Price,Region\np5.48xlarge,H100,8,56,us-east-1\n",
}
HEADLINE_FIGURES = [
    "Training tokens/s a GPU, layout searched",
    "Fine-tuning tokens/s a GPU",
    "RL step, s",
    "Serving output tokens/s",
    "Advanced serving, tokens/s",
    "TPOT at a rate of requests, ms",
    "TTFT at a rate of requests, ms",
]
UNFINISHED = """
SELECT 1 FROM jobs_job WHERE status IN ('queued', 'running') AND NOT is_periodic
UNION SELECT 1 FROM notifications_delivery WHERE status = 'pending'
"""


class Reader:
    """Someone at a shell, who has followed "Setting up" in api.md and nothing else."""

    def __init__(self, folder, environment, database, start):
        self.folder, self.environment, self.database, self.start = folder, environment, database, start
        self.preamble = ""
        setting_up = "".join(blocks(DOCS / "api.md", "sh"))
        self.preamble = self.type(f"set -e; {{\n{setting_up}}} > /dev/null; declare -p TOKEN; declare -f api")
        database.backup(start)
        with start:  # Periodic work is put off, or it could show among the jobs in an example.
            start.execute("UPDATE jobs_job SET status = 'done', finished_at = '2099-01-01' WHERE is_periodic")

    def begin_again(self, folder):
        self.start.backup(self.database)
        shutil.copytree(ROOT / "examples", folder / "examples")
        self.folder = folder

    def type(self, line):
        """Gives what the command prints, once the workers have done all that it asked of them."""
        command = ["bash", "-o", "pipefail", "-c", self.preamble + line.replace(".venv/bin/", "")]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, f"$ {line}\n{done.stdout[-1000:]}{done.stderr}"
        wait_for(lambda: not self.database.execute(UNFINISHED).fetchall())
        return done.stdout + done.stderr

    def follow(self, page):
        """Gives each command that printed something other than what the page shows, with what it printed."""
        untrue = []
        for step in steps(page):
            if isinstance(step, SavedFile):
                (self.folder / step.name).write_text(step.text, encoding="utf-8")
            elif not step.is_true_to(printed := self.type(step.line)):
                untrue.append(f"$ {step.line}\n{printed}")
        return untrue


@pytest.fixture(scope="module")
def set_up_reader(tmp_path_factory):
    find("jq")
    home = tmp_path_factory.mktemp("manual")
    with running_hub() as hub, receiving() as receiver:
        hub.configs["Qwen/Qwen3-8B"] = json.dumps(TINY_CONFIG).encode()
        settings = {"RIDGELINE_ALLOW_PRIVATE_WEBHOOKS": "1", "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        installation = Installation(home, **settings, **hub.environment)
        with (
            installation.serving("--workers", "1") as server,
            closing(sqlite3.connect(home / "ridgeline.sqlite3", timeout=60)) as database,
            closing(sqlite3.connect(":memory:")) as start,
        ):
            yield Reader(home, installation.env | {"SITE": server.url, "RECEIVER": receiver.url}, database, start)


@pytest.fixture
def reader(set_up_reader, tmp_path):
    set_up_reader.begin_again(tmp_path)
    return set_up_reader


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_each_command_prints_what_the_page_shows(reader, page):
    untrue = reader.follow(page)
    assert not untrue, "\n".join(untrue)


@pytest.mark.long
@pytest.mark.parametrize(
    ("page", "printed"),
    [("catalogs.md", "-> 7\n"), ("calibration.md", "all_reduce"), ("usage.md", "4,031.0"), ("models.md", "qwen3-8b")],
)
def test_the_commands_that_need_a_file_of_the_readers_own(reader, page, printed):
    for name, text in READERS_OWN_FILES.items():
        (reader.folder / name).write_text(text)
    assert printed in reader.type("set -e; sacct() { cat sacct.txt; }\n" + "".join(blocks(DOCS / page, "sh")))


def test_the_calls_that_compare_and_sweep_go_on_from_the_apis_example(reader):
    reader.follow(DOCS / "api.md")
    reader.type("api scenarios/1/clone/ -X POST")
    calls = re.split(r"^(?=api )", "".join(blocks(DOCS / "comparing.md", "sh")), flags=re.MULTILINE)
    assert "spec.gpus" in "".join(map(reader.type, calls))


def test_a_figure_that_has_drifted_is_noticed():
    command = Command("ridgeline estimate", "takes 83.1 days ...\non 2.0 nodes")
    assert command.is_true_to("takes 83.1\ndays (or so) on 2 nodes\n")
    assert not command.is_true_to("takes 83.2 days (or so) on 2 nodes\n")
    assert not command.is_true_to("takes 83.1 days (or so) on 2.05 nodes\n")


def test_the_readmes_errors_are_the_left_out_ones_of_the_accuracy_page():
    accuracy, readme = (page.read_text(encoding="utf-8") for page in (DOCS / "accuracy.md", ROOT / "README.md"))
    left_out = [re.search(r"<!-- whole-run -->.*?([\d.]+)% \| ([\d.]+)%", accuracy, re.DOTALL).groups()]
    for figure in HEADLINE_FIGURES:
        left_out.append(re.search(rf"^\| {figure} .* ([\d.]+)% \| ([\d.]+)% \|$", accuracy, re.MULTILINE).groups())
    rounded = [tuple(f"{float(error):.0f}" for error in errors) for errors in left_out]
    assert re.findall(r"\| (\d+)% \| (\d+)% \|", readme) == rounded


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
