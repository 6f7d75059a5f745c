"""Throwaway servers on loopback. A test that needs a program that is absent is skipped."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg
import pytest
from redis import Redis, RedisError


def find(*names, folders=()):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, *, ignoring=(), timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(*ignoring):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"Still waiting after {timeout_s} s")


@contextmanager
def running(command, *, stop=signal.SIGTERM, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Restartable(ExitStack):
    """A program that can be stopped and started again, with the same port and files."""

    def __init__(self, command, **options):
        super().__init__()
        self.command, self.options = command, options

    def start(self):
        self.process = self.enter_context(running(self.command, **self.options))

    def stop(self, how):
        self.process.send_signal(how)
        return self.process.wait(60)


@dataclass
class RedisServer:
    url: str
    program: Restartable

    def start(self):
        self.program.start()
        wait_for(self.client.ping, ignoring=[RedisError])

    @property
    def process(self):
        return self.program.process

    @property
    def client(self):
        return Redis.from_url(self.url)


@contextmanager
def redis():
    program, port = find("redis-server", "valkey-server"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        with Restartable(command, stop=signal.SIGKILL, stdout=subprocess.DEVNULL) as restartable:
            server = RedisServer(f"redis://127.0.0.1:{port}/0", restartable)
            server.start()
            yield server


@dataclass
class PostgresServer:
    url: str
    program: Restartable

    def start(self):
        self.program.start()
        wait_for(lambda: psycopg.connect(f"{self.url}/postgres"), ignoring=[psycopg.OperationalError]).close()

    def new_database(self):
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


@contextmanager
def postgres(kept=None):
    """A server whose data is thrown away, or else made in the folder `kept` and found there the next time."""
    debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, port = Path(find("initdb", folders=debian_folders)).resolve(), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with nullcontext(kept) if kept else tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        if not Path(folder, "PG_VERSION").exists():
            command = [initdb, "-D", folder, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
            subprocess.run(command, check=True, **options)
        command = [initdb.with_name("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with Restartable(command, stop=signal.SIGINT, stderr=subprocess.DEVNULL, **options) as restartable:
            server = PostgresServer(f"postgresql://test@127.0.0.1:{port}", restartable)
            server.start()
            yield server
