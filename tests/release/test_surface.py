"""All that a release offered is offered for ever. `surface.py` says how to record one."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from costmodel import estimate
from tests.release import surface
from tests.release.losses import losses, lost_result_fields

ROOT = Path(__file__).parents[2]
RELEASES = {
    path.stem: yaml.safe_load(path.read_bytes()) for path in sorted((ROOT / "tests" / "data" / "releases").iterdir())
}
SECTIONS = [
    (name, part) for name, release in RELEASES.items() for part in release if part not in ("schemas", "examples")
]
EXAMPLES = [(name, example) for name, release in RELEASES.items() for example in release["examples"]]

pytestmark = pytest.mark.xdist_group("release")


@pytest.fixture(scope="module")
def today():
    """In a process of its own, since it loads the real settings and restores a backup."""
    run = subprocess.run([sys.executable, surface.__file__, "--no-examples"], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return yaml.safe_load(run.stdout)


@pytest.mark.parametrize(("release", "section"), SECTIONS)
def test_all_that_a_release_offered_is_still_offered(today, release, section):
    assert RELEASES[release][section], "The record is empty here, so it guards nothing."
    lost = losses(RELEASES[release], today, section)
    assert not lost, "\n".join(lost)


@pytest.mark.parametrize(("release", "name"), EXAMPLES)
def test_a_releases_example_still_runs_and_gives_every_field(release, name):
    example = RELEASES[release]["examples"][name]
    assert lost_result_fields(example["result"], surface.result_fields(estimate(example["spec"]))) == []


def test_the_fields_that_follow_the_layout_are_filled_under_the_layouts_that_filled_them():
    spec = RELEASES["0.1.0"]["examples"]["train-70b.yaml"]["spec"]
    sharded, piped = (estimate(spec | {"layout": layout}) for layout in ({"zero_stage": 3}, {"tp": 8, "pp": 4}))
    was = RELEASES["0.1.0"]["examples"]["train-70b.yaml"]["result"]
    settings = {path: fields for path, fields in was.items() if "fsdp_settings" in path}
    assert settings
    assert lost_result_fields(settings, surface.result_fields(sharded)) == []
    assert sharded["layout"]["zero_group"] == sharded["launch"]["fsdp_settings"]["mesh"]["dp_shard"]
    assert "--pipeline-model-parallel-size 4" in piped["launch"]["megatron_args"]


def api(*, query="=a =b", body=None, reply=None, names=("In", "Out")):
    """One route, whose body and reply each hold a list of objects."""
    route = {"query by": query, "body json": f"string {names[0]}[]", "200 json": f"{names[1]}[]"}
    schemas = (body or {"gpus": "integer", "more": names[0]}, reply or {"days": "required number null"})
    return {"routes": {"POST /": route}, "schemas": dict(zip(names, schemas, strict=True))}


@pytest.mark.parametrize(
    ("change", "loss"),
    [
        ({"query": "=a =b =c"}, None),
        ({"query": "string"}, None),
        ({"names": ("Request", "Response")}, None),
        ({"body": {"gpus": "number null", "more": "In", "new": "string"}}, None),
        ({"reply": {"days": "required integer", "new": "required string"}}, None),
        ({"query": "=a"}, "query by > =b is gone"),
        ({"query": "required =a =b"}, "query by is now required"),
        ({"body": {"more": "In"}}, "body json > gpus is gone"),
        ({"body": {"gpus": "integer[]", "more": "In"}}, "body json > gpus > integer is gone"),
        ({"body": {"gpus": "integer", "more": "string"}}, "body json > more > In is gone"),
        ({"body": {"gpus": "integer", "more": "In", "new": "required string"}}, "body json > new is now required"),
        ({"reply": {"days": "number null"}}, "200 json > days may now be absent"),
        ({"reply": {"days": "required string"}}, "200 json > days > number is gone"),
    ],
)
def test_an_addition_passes_and_a_loss_is_named(change, loss):
    assert losses(api(), api(**change), "routes") == ([f"POST /: {loss}"] if loss else [])


@pytest.mark.parametrize(("release", "section"), SECTIONS)
def test_taking_one_thing_from_todays_surface_is_noticed(today, release, section):
    first = next(iter(RELEASES[release][section]))
    less = [name for name in today[section] if name != first]
    if isinstance(today[section], dict):
        less = {name: today[section][name] for name in less}
    assert f"{first} is gone" in losses(RELEASES[release], today | {section: less}, section)


def test_a_result_may_gain_fields_and_values_but_lose_neither():
    was = surface.result_fields({"days": 1, "cost": None, "options": [{"gpus": 8}]})
    more = surface.result_fields({"days": 2, "cost": 3, "options": [{"gpus": 8, "tp": 1}], "new": None})
    less = surface.result_fields({"days": None, "options": [{}]})
    assert lost_result_fields(was, more) == []
    assert lost_result_fields(was, less) == ["result.days", "result.cost", "result.options[].gpus"]
