"""`ridgeline serve` with the fault runs' settings, and a database that counts every write of a result."""

import json
import os
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import requests

from tests.support.programs import Restartable, free_port, is_alive, wait_for
from tests.support.receiver import receiving
from tests.support.site import Installation

WORKERS = 2
_PYTHONPATH = os.pathsep.join(map(str, [Path(__file__).with_name("startup"), Path(__file__).parents[3]]))
_COUNTED = {
    "plan": ("UPDATE OF result ON scenarios_plan", "NEW.id, 0"),
    "point": ("INSERT ON sweeps_point", "NEW.sweep_id, NEW.number"),
}


class Deployment:
    """Celery on PostgreSQL if it is given their servers, and otherwise embedded workers on SQLite."""

    def __init__(self, home, *, postgres=None, redis=None, workers=WORKERS, **environment):
        self.home, self.postgres, self.redis, self.workers = home, postgres, redis, workers
        self.database_url, self.port = postgres.new_database() if postgres else "", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        servers = {"DATABASE_URL": self.database_url, "REDIS_URL": redis.url if redis else ""}
        environment |= {"PYTHONPATH": _PYTHONPATH, "RIDGELINE_ALLOW_PRIVATE_WEBHOOKS": "1"}
        self.installation = Installation(home, **servers, **environment)

    @contextmanager
    def running(self):
        self.api = self.installation.client(self.url)
        self._count_writes()
        command = ["ridgeline", "serve", f"--port={self.port}", f"--workers={self.workers}"]
        with (
            receiving() as self.receiver,
            (self.home / "log").open("a") as log,
            Restartable(command, env=self.installation.env, stdout=subprocess.DEVNULL, stderr=log) as self.server,
        ):
            self.server.start()
            self.wait_until_ready()
            yield self

    def status_of(self, path):
        return requests.get(f"{self.url}/{path}", timeout=60).status_code

    def wait_until_ready(self):
        wait_for(lambda: self.status_of("readyz") == 200, ignoring=[requests.ConnectionError])

    def descendants(self):
        return psutil.Process(self.server.process.pid).children(recursive=True)

    def kill(self, *, with_children):
        children = self.descendants()
        self.server.stop(signal.SIGKILL)
        for child in children if with_children else []:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        return children

    def stop_cleanly(self):
        children = self.descendants()
        assert self.server.stop(signal.SIGTERM) == 0
        assert not list(filter(is_alive, children)), "SIGTERM left a child behind."

    def log(self):
        """It fails on a line that is not JSON."""
        return [json.loads(line) for line in (self.home / "log").read_text().splitlines()]

    def sql(self, statement):
        if self.postgres:
            connection = psycopg.connect(self.database_url, autocommit=True)
        else:
            connection = sqlite3.connect(self.home / "ridgeline.sqlite3", timeout=60, isolation_level=None)
        with closing(connection):
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def writes(self):
        """How often each ("plan", id, 0) and ("point", sweep's id, number) has been written and committed."""
        return Counter(self.sql("SELECT what, id, number FROM writes"))

    def _count_writes(self):
        self.sql("CREATE TABLE writes (what text, id bigint, number bigint)")
        for what, (event, key) in _COUNTED.items():
            insert = f"INSERT INTO writes VALUES ('{what}', {key});"
            action = f"BEGIN {insert} END"
            if self.postgres:
                body = f"BEGIN {insert} RETURN NULL; END"
                self.sql(f"CREATE FUNCTION count_{what}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
                action = f"EXECUTE FUNCTION count_{what}()"
            self.sql(f"CREATE TRIGGER count_{what} AFTER {event} FOR EACH ROW {action}")
