import signal
import socket

import psutil
import pytest
import requests

from tests.support.programs import is_alive, wait_for
from tests.support.site import Installation
from tests.support.specs import CHAIN

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("home"))


def descendants(server):
    assert requests.get(f"{server.url}/healthz", timeout=60).ok
    return psutil.Process(server.process.pid).children(recursive=True)


def test_a_killed_worker_is_replaced_and_sigterm_leaves_no_child(installation):
    with installation.serving("--workers", "1") as server:
        api = installation.client(server.url)
        [worker] = [child for child in descendants(server) if "worker" in child.cmdline()]
        worker.kill()
        assert api.finished_plan(api.create("scenarios/", {"name": "After", "spec": CHAIN}))["status"] == "done"
        children = descendants(server)
        server.process.terminate()
        assert server.process.wait(20) == 0
        assert not [child for child in children if is_alive(child)]


def test_the_children_end_even_when_the_server_is_killed(installation):
    with installation.serving("--workers", "1") as server:
        children = descendants(server)
        assert len(children) >= 3
        server.process.send_signal(signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, children)), timeout_s=20)


def test_a_busy_port_is_one_line(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = installation.run("serve", "--port", str(taken.getsockname()[1]), timeout=60)
    assert run.returncode == 1
    [line] = run.stderr.splitlines()
    assert "--port" in line


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DATABASE_URL", "mysql://127.0.0.1/x"),
        ("DATABASE_URL", "postgresql://x@127.0.0.1:{closed_port}/x"),
        ("REDIS_URL", "127.0.0.1"),
        ("RIDGELINE_URL", "example.com"),
        ("RIDGELINE_HOME", __file__),
    ],
    ids=["database kind", "database down", "redis", "url", "home"],
)
def test_a_bad_setting_is_one_line_that_names_it(tmp_path, variable, value):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = Installation(tmp_path, **{variable: value.format(closed_port=closed.getsockname()[1])}).run("migrate")
    assert run.returncode == 1
    [line] = run.stderr.splitlines()
    assert variable in line
