"""The built package, away from this checkout."""

import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import requests

from tests.support.site import Installation
from tests.support.specs import TRAINING

ROOT = Path(__file__).parents[2]
PACKAGES = ("api", "costmodel", "hardware_catalog", "planner", "web")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT]
    subprocess.run(command, env=Installation(folder).env, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file()]
    ours = {str(path.relative_to(ROOT)) for path in files if "__pycache__" not in path.parts}
    assert ours <= set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_serves_a_plan_and_a_styled_page_from_a_new_environment(wheel, tmp_path, monkeypatch):
    """The dependencies are borrowed, by a path that does not bring the editable install with it."""
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel]
    subprocess.run(install, check=True, capture_output=True)
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output([python, "-c", "import web; print(web.__file__)"], text=True)
    assert where.startswith(str(tmp_path))

    installation = Installation(tmp_path / "home", PATH=str(python.parent))
    with installation.serving("--workers", "1") as server, requests.Session() as browser:
        api = installation.client(server.url)
        plan = api.finished_plan(api.create("scenarios/", {"name": "Packed", "spec": TRAINING}))
        browser.get(server.link)
        page = browser.get(f"{server.url}/plans/{plan['id']}/").text
        assert "Llama 3.2 1B" in page
        assets = re.findall(r'(?:<link[^>]* href|<script[^>]* src)="(/[^"]+)"', page)
        assert any(asset.endswith(".css") for asset in assets)
        assert {browser.get(server.url + asset).status_code for asset in assets} == {200}
