"""The API in this process, as one user."""

import json

from django.test import Client

from planner.accounts.credentials import create_token
from planner.jobs.runner import run_next_job


class Api:
    def __init__(self, user, **token_options):
        self.user, self.token = user, create_token(user=user, **token_options)
        self.client = Client(headers={"Authorization": f"Bearer {self.token}"})

    def send(self, method, route, body=None, **headers):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        return self.client.generic(method, f"/api/v1/{route}", data, "application/json", headers=headers)

    def get(self, route, **headers):
        return self.send("GET", route, **headers)

    def post(self, route, body=None, **headers):
        return self.send("POST", route, body, **headers)

    def patch(self, route, body, **headers):
        return self.send("PATCH", route, body, **headers)

    def delete(self, route, **headers):
        return self.send("DELETE", route, **headers)

    def read(self, route):
        response = self.get(route)
        assert response.status_code == 200, response.content
        return response.json()

    def create(self, route, body):
        response = self.post(route, body)
        assert response.status_code == 201, response.content
        return response.json()

    def save(self, name, spec, **others):
        return self.create("scenarios/", {"name": name, "spec": spec, **others})

    def plan_of(self, scenario):
        return self.read(f"plans/{scenario['plan']['id']}/")


def run_jobs():
    while run_next_job():
        pass


def refusal(response, status=400):
    """Checks that this is a problem document, and gives its messages by field."""
    assert response.status_code == status, response.content
    assert response["Content-Type"] == "application/problem+json"
    body = response.json()
    assert (body["status"], body["type"]) == (status, "about:blank")
    assert body["errors"]
    return {error["field"]: error["message"] for error in body["errors"]}
