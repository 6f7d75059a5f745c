"""Small projects, and the shortest way to their requests."""

from datetime import datetime

from tests.support.client import run_jobs
from tests.support.specs import SERVING

START = "2030-03-01"


def service(name, days, *after, gpus=8, **others):
    """A stage whose GPUs and length are exactly those given."""
    return {"name": name, "days": days, "after": list(after), "spec": SERVING | {"gpus": gpus} | others}


DIAMOND = [service("a", 10), service("b", 5, "a"), service("c", 2, "a"), service("d", 3, "b", "c")]
"""From 1 March: a until the 11th, b until the 16th beside c until the 13th, and d until the 19th."""


def planned(api, stages, name="Project", **others):
    scenario = api.save(name, {"kind": "project", "stages": stages, **others}, team="pretraining")
    run_jobs()
    return scenario


def route(scenario):
    return f"plans/{scenario['plan']['id']}/requests/"


def filed(api, scenario, **changes):
    """The requests, by their stages' names."""
    return {each["stage"]: each for each in api.create(route(scenario), {"start": START, "submit": True} | changes)}


def flags(api):
    """By stage, why its newest request that is out of order is so."""
    return {each["stage"]: why for each in api.read("requests/")["results"][::-1] if (why := each["out_of_order"])}


def hours(request):
    return (datetime.fromisoformat(request["end"]) - datetime.fromisoformat(request["start"])).total_seconds() / 3600
