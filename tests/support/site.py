"""An installation run as a user runs it: real processes, reached over HTTP."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.support.programs import running, wait_for


class Installation:
    def __init__(self, home, **environment):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        blank = {"DATABASE_URL": "", "REDIS_URL": "", "DJANGO_SETTINGS_MODULE": "planner.settings"}
        self.env = os.environ | blank | {"PATH": path, "RIDGELINE_HOME": str(home)} | environment

    def run(self, *arguments, **options):
        return subprocess.run(["ridgeline", *arguments], env=self.env, capture_output=True, text=True, **options)

    def client(self, url, username="ci"):
        token = self.run("token", "create", username, "--role", "admin", check=True).stdout
        return Http(url, token.removesuffix("\n"))

    @contextmanager
    def serving(self, *arguments):
        command = ["ridgeline", "serve", "--port", "0", *arguments]
        with running(command, env=self.env, stdout=subprocess.PIPE, text=True) as process:
            link = next(match for line in process.stdout if (match := re.search(r"(http://\S+)/sign-in/\S+", line)))
            yield Server(process, url=link[1], link=link[0])


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    link: str


class Http:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def send(self, method, route, body=None, **headers):
        headers["Authorization"] = f"Bearer {self.token}"
        return requests.request(method, f"{self.url}/api/v1/{route}", json=body, headers=headers, timeout=60)

    def create(self, route, body):
        response = self.send("POST", route, body)
        assert response.status_code == 201, response.text
        return response.json()

    def finished_plan(self, scenario):
        def finished():
            plan = self.send("GET", f"plans/{scenario['plan']['id']}/").json()
            return plan["finished_at"] and plan

        return wait_for(finished)
