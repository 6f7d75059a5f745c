"""Each committed backup stands for what users stored with a release, and must open whole for ever."""

import base64
import gzip
import json
import resource
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests

from tests.support.capacity import SACCT
from tests.support.everything import NAME
from tests.support.site import Installation
from tests.support.specs import CHAIN

BACKUPS = sorted(
    (Path(__file__).parents[1] / "data" / "backups").iterdir(), key=lambda path: int(path.name.split(".")[0])
)
NOVEMBER = "from=2026-11-01&to=2026-12-01"
COLLECTIONS = {
    "scenarios": "scenarios.scenario",
    "plans": "scenarios.plan",
    "replays": "scenarios.replay",
    "sweeps": "sweeps.sweep",
    "runs": "calibrations.measuredrun",
    "calibrations": "calibrations.calibration",
    "requests": "capacity.request",
}


def tables(path):
    found = {}
    with gzip.open(path) as file:
        for line in map(json.loads, file):
            if isinstance(line, dict):
                columns, rows = line.get("columns"), found.setdefault(line.get("table"), [])
            else:
                rows.append(dict(zip(columns, line, strict=True)))
    del found[None]
    return found


def restored(home, backup, **environment):
    installation = Installation(home, **environment)
    run = installation.run("restore", backup)
    assert run.returncode == 0, run.stderr
    return installation


def backed_up(installation, path):
    installation.run("backup", path, check=True)
    return tables(path)


@pytest.mark.parametrize("backup", BACKUPS, ids=lambda path: path.name)
def test_a_backup_migrates_and_every_object_reads_back_in_the_api_and_on_its_page(backup, tmp_path):
    stored, installation = tables(backup), restored(tmp_path, backup)
    with installation.serving("--workers", "1") as server, requests.Session() as browser:
        api = installation.client(server.url)
        for route, table in COLLECTIONS.items():
            for row in stored[table]:
                read = api.send("GET", f"{route}/{row['id']}/").json()
                shared = {"id", "spec", "result", "catalog", "purpose", "measured"} & row.keys() & read.keys()
                assert {name: json.dumps(read[name]) for name in shared} == {
                    name: json.dumps(row[name]) for name in shared
                }
                assert shared - {"id"}, route
        browser.get(server.link)
        for route in ("plans", "sweeps", "requests"):
            assert {
                browser.get(f"{server.url}/{route}/{row['id']}/").status_code for row in stored[COLLECTIONS[route]]
            } == {200}
        for project in stored.get("capacity.project", ()):
            assert "was rejected" in browser.get(f"{server.url}/projects/{project['id']}/").text
        for row in stored.get("capacity.progress", ()):
            read = api.send("GET", f"requests/{row['request_id']}/progress/").json()
            assert read.items() >= row["figures"].items()
        for row in stored.get("notifications.delivery", ()):
            assert api.send("GET", f"deliveries/{row['id']}/").json()["attempts"] == row["attempts"]
            assert stored["notifications.webhook"][0]["secret"] in browser.get(f"{server.url}/account/webhooks/1/").text
        for row in stored.get("capacity.prometheussource", ()):
            read = api.send("GET", "pools/kube/prometheus/").json()
            assert (read["url"], read["has_credentials"]) == (row["url"], True)
        assert api.send("GET", "pools/atlas/allocation/").ok
        assert api.send("GET", "teams/pretraining/").json()["name"] == NAME
        [november] = api.send("GET", f"reports/utilization/?{NOVEMBER}&step=month&pool=atlas").json()
        # The first release stored a MIG slice's seven hours as a whole GPU's.
        used = 4037 if backup == BACKUPS[0] else 4031
        assert (november["booked_gpu_hours"], november["used_gpu_hours"]) == (64 * 14 * 24, used)
        [booking] = api.send("GET", f"reports/bookings/?{NOVEMBER}").json()
        # The export's jobs span eight days, and the team ran 3,696 GPU-hours in them.
        figures = [booking[name] for name in ("cost_usd", "measured_gpu_hours", "used_gpu_hours")]
        assert figures == [64 * 14 * 24 * 2, 64 * 8 * 24, 3696]

        def added_gpu_hours():
            headers = {"Authorization": f"Bearer {api.token}"}
            route = f"{server.url}/api/v1/pools/atlas/usage/?dry_run=true"
            return requests.post(route, SACCT, headers=headers, timeout=60).json()["added_gpu_hours"]

        assert added_gpu_hours() == 4031 - used
        first_import = api.send("GET", "imports/?kind=usage&pool=atlas").json()["results"][-1]
        assert api.send("POST", f"imports/{first_import['id']}/undo/").ok
        assert added_gpu_hours() == 4031


def test_a_backup_goes_from_sqlite_to_postgresql_unchanged_and_takes_new_rows(tmp_path, postgres):
    on_sqlite = backed_up(restored(tmp_path / "a", BACKUPS[-1]), tmp_path / "a.gz")
    unused = {name for name, rows in on_sqlite.items() if not rows}
    assert unused == set(), "Add a backup that has these: see tests/support/everything.py"
    moved = restored(tmp_path / "b", tmp_path / "a.gz", DATABASE_URL=postgres.new_database())
    assert backed_up(moved, tmp_path / "b.gz") == on_sqlite
    assert on_sqlite["scenarios.scenario"] == tables(BACKUPS[-1])["scenarios.scenario"]
    with moved.serving("--workers", "1") as server:
        added = moved.client(server.url).create("scenarios/", {"name": "New", "spec": CHAIN})
    assert added["id"] == len(on_sqlite["scenarios.scenario"]) + 1


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.long)])
def test_an_idempotency_key_stored_by_the_first_release_still_replays_its_response(database, tmp_path, request):
    [record], recent = tables(BACKUPS[0])["api.answer"], tmp_path / "recent.jsonl"
    stored_at, now = record["created_at"].encode(), datetime.now(UTC).isoformat().encode()
    recent.write_bytes(gzip.decompress(BACKUPS[0].read_bytes()).replace(stored_at, now))  # A key lasts a day.
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""
    installation, first = restored(tmp_path / "home", recent, DATABASE_URL=url), base64.b64decode(record["body"])
    body = {"key": "ours", "hf_config": json.loads(first)["hf_config"]}
    with installation.serving("--workers", "1") as server:
        again = installation.client(server.url).send("POST", "models/", body, **{"Idempotency-Key": record["key"]})
    assert (again.status_code, again.content, again.headers["Idempotent-Replayed"]) == (201, first, "true")
    assert again.headers["Location"] == record["headers"]["Location"]


def test_a_damaged_backup_restores_nothing_and_nothing_is_ever_overwritten(tmp_path):
    installation, cut = Installation(tmp_path), tmp_path / "cut.jsonl"
    cut.write_bytes(b"".join(gzip.decompress(BACKUPS[-1].read_bytes()).splitlines(keepends=True)[:-5]))

    def refusal(*arguments):
        run = installation.run(*arguments)
        assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
        return run.stderr

    assert "cut short" in refusal("restore", cut)
    assert installation.run("restore", BACKUPS[-1]).returncode == 0
    assert "in use" in refusal("restore", BACKUPS[-1])
    assert "exists" in refusal("backup", cut)


def files_up_to(size_bytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


@pytest.mark.long
def test_a_restore_or_a_backup_that_runs_out_of_room_says_so_and_leaves_nothing(tmp_path):
    installation, folder = Installation(tmp_path / "home"), tmp_path / "backups"
    run = installation.run("restore", BACKUPS[0], preexec_fn=files_up_to(500_000))
    assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
    assert "disk is full" in run.stderr
    with closing(sqlite3.connect(tmp_path / "home" / "ridgeline.sqlite3")) as database:
        assert database.execute("SELECT name FROM sqlite_master").fetchall() == []
    installation.run("restore", BACKUPS[0], check=True)

    folder.mkdir()
    run = installation.run("backup", folder / "new.gz", preexec_fn=files_up_to(33_000))
    assert run.stderr == f"Error: Cannot write {folder / 'new.gz'}: File too large.\n"
    assert list(folder.iterdir()) == []
