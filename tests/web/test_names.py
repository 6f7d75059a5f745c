"""A scenario that was saved with no name gets one that stays true of it."""

import pytest

from planner.scenarios.models import Plan, Scenario
from planner.scenarios.names import title_of
from tests.support.pages import submit
from tests.support.specs import TINY_CONFIG, TRAINING

ON_H100, ON_L4 = "Train Llama 3.2 1B on NVIDIA H100 SXM5 80GB", "Train Llama 3.2 1B on NVIDIA L4"
SPEC = TRAINING | {"model": "llama-3.2-1b", "hardware": "h100-sxm"}


def save(site, path, **typed):
    assert submit(site, site.get(path), **typed).status_code == 302
    return Scenario.objects.latest("updated_at")


@pytest.fixture
def unnamed(site):
    return save(site, "/scenarios/new/training/", model_catalog="llama-3.2-1b")


def test_a_made_up_name_follows_an_edit_and_an_earlier_plan_keeps_a_true_title(site, unnamed):
    assert unnamed.name == ON_H100
    assert save(site, f"/scenarios/{unnamed.pk}/edit/", hardware__accelerator="l4").name == ON_L4
    assert [title_of(plan) for plan in Plan.objects.order_by("id")] == [ON_H100, ON_L4]


def test_a_copy_is_named_for_its_own_spec_and_numbered_if_that_name_is_taken(site, unnamed):
    copy = f"/plans/{unnamed.plan_id}/copy/"
    assert save(site, copy, hardware__accelerator="l4").name == ON_L4
    second = save(site, copy, tokens="1T")
    assert second.name == f"{ON_H100} (2)"
    assert save(site, f"/scenarios/{second.pk}/edit/", tokens="2T").name == f"{ON_H100} (2)"


@pytest.mark.parametrize(
    ("name", "spec", "after"),
    [
        (f"{ON_H100} (copy)", SPEC, ON_L4),
        ("Train the big one", SPEC, "Train the big one"),
        (f"{ON_H100} for Q3", SPEC, f"{ON_H100} for Q3"),
        (ON_H100, SPEC | {"method": "lora"}, "Fine-tune Llama 3.2 1B on NVIDIA L4"),
        (
            "Train tiny on NVIDIA H100 SXM5 80GB",
            SPEC | {"model": {"hf_config": TINY_CONFIG}},
            "Train tiny on NVIDIA L4",
        ),
    ],
)
def test_only_a_made_up_name_follows_a_change_through_the_api(owner, name, spec, after):
    scenario = owner.save(name, spec)
    assert owner.patch(f"scenarios/{scenario['id']}/", {"spec": spec | {"hardware": "l4"}}).json()["name"] == after


@pytest.mark.parametrize(
    ("tab", "name"),
    [
        ("fine-tune", "Fine-tune Llama 3.1 8B on NVIDIA H100 SXM5 80GB"),
        ("offline", "Offline inference with Qwen3 32B on NVIDIA H100 SXM5 80GB"),
        ("yaml", "Train Llama 3.1 70B on NVIDIA H100 SXM5 80GB"),
    ],
)
def test_a_made_up_name_says_what_the_job_is(site, tab, name):
    assert save(site, f"/scenarios/new/{tab}/").name == name
