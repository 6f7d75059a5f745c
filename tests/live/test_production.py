import secrets
import subprocess
import sys
from contextlib import suppress

import pytest
import requests

from tests.support.programs import free_port, running, wait_for
from tests.support.site import Installation

PRODUCTION = {"RIDGELINE_URL": "https://ridgeline.example.com", "RIDGELINE_SECRET_KEY": secrets.token_hex(32)}


def test_djangos_deployment_checks_find_nothing(tmp_path):
    command = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level", "WARNING"]
    run = subprocess.run(command, env=Installation(tmp_path, **PRODUCTION).env, capture_output=True, text=True)
    assert run.stdout == "System check identified no issues (0 silenced).\n", run.stderr


@pytest.mark.parametrize(
    ("variable", "value"),
    [("RIDGELINE_SECRET_KEY", ""), ("RIDGELINE_SECRET_KEY", "change me"), ("RIDGELINE_DEBUG", "1")],
)
def test_production_refuses_to_start_unsafely(tmp_path, variable, value):
    run = Installation(tmp_path, **PRODUCTION | {variable: value}).run("web", "--bind", "127.0.0.1:0", timeout=60)
    assert run.returncode == 1
    assert run.stderr.startswith(f"Error: {variable}: ")


def test_production_serves_pages_only_through_its_proxy_and_probes_to_anyone(tmp_path):
    bind = f"127.0.0.1:{free_port()}"

    def get(path, **headers):
        with suppress(requests.ConnectionError):
            return requests.get(f"http://{bind}{path}", headers=headers, allow_redirects=False, timeout=60)

    installation = Installation(tmp_path, **PRODUCTION)
    token = installation.client(f"http://{bind}").token
    with running(["ridgeline", "web", "--bind", bind], env=installation.env):
        assert wait_for(lambda: get("/healthz", Host="pod-7")).status_code == 200
        assert get("/metrics", Host="10.1.2.3:8000").status_code == 401
        assert get("/metrics", Host="10.1.2.3:8000", Authorization=f"Bearer {token}").status_code == 200
        assert get("/api/v1/teams/", Host="10.1.2.3:8000", **{"X-Forwarded-Proto": "https"}).status_code == 400
        assert get("/sign-in/").headers["Location"] == "https://ridgeline.example.com/sign-in/"
        page = get("/sign-in/", **{"Host": "ridgeline.example.com", "X-Forwarded-Proto": "https"})
    assert page.status_code == 200
    assert "Secure" in page.headers["Set-Cookie"]
    assert page.headers["Strict-Transport-Security"].startswith("max-age=31536000")
