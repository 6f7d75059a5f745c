"""A reviewer trades GPUs for time. The end follows the GPUs, and the verdict is then the grant's."""

from datetime import datetime, timedelta

import pytest

from planner.capacity.models import Request
from planner.capacity.standing import GRANTED
from tests.support.capacity import act, submitted
from tests.support.capacity_pages import HTMX, as_shown, signed_in, text, version
from tests.support.client import run_jobs
from tests.support.forms import filled
from tests.support.specs import TRAINING

START = datetime.fromisoformat("2030-03-01T00:00")
UNTOUCHED = {"start": "2030-03-01T00:00", "end": "", "filled_end": ""}


@pytest.fixture(autouse=True)
def _fleet(clock, pool):
    clock("2030-01-01")


@pytest.fixture
def asked(owner):
    scenario = owner.save("Job", TRAINING | {"gpus": 16}, team="pretraining")
    run_jobs()
    return submitted(owner, plan=scenario["plan"]["id"], gpus=16, end=None)


def recheck(reviewer, request, **typed):
    site, path = signed_in(reviewer), f"/requests/{request['id']}/"
    return site.get(f"{path}check/", {"version": version(site.get(path)), **UNTOUCHED, **typed}, headers=HTMX)


def hours_beyond_the_plan_on_8_gpus(api, end):
    return (datetime.fromisoformat(end) - START) / timedelta(hours=1) - 24 * api.post("estimates/", TRAINING).json()[
        "days"
    ]


def test_half_the_gpus_for_the_same_time_are_too_little_wherever_the_request_shows(asked, reviewer):
    assert asked["verdict"] == "matches"
    assert act(reviewer, asked, "approve", {"gpus": 8})["verdict"] == "too_little"
    for path in ("/requests/", f"/requests/{asked['id']}/"):
        shown = text(signed_in(reviewer).get(path))
        assert ("Granted too little" in shown, "Matches its plan" in shown) == (True, False)
    check = reviewer.read(f"requests/{asked['id']}/check/")
    assert (check["gpus"], check["verdict"], GRANTED in check) == (8, "too_little", False)


def test_a_smaller_grant_with_no_stored_check_does_not_borrow_the_requests_verdict(asked, reviewer):
    as_asked = Request.objects.get().workload
    act(reviewer, asked, "approve", {"gpus": 8})
    Request.objects.update(workload=as_asked)
    assert reviewer.read(f"requests/{asked['id']}/")["verdict"] == "unchecked"
    assert reviewer.read(f"requests/{asked['id']}/check/")["verdict"] == "too_little"


def test_half_the_gpus_refill_an_end_on_which_the_plan_still_matches(asked, reviewer):
    [end] = filled(recheck(reviewer, asked, gpus=8))["end"]
    assert 0 <= hours_beyond_the_plan_on_8_gpus(reviewer, end) < 1
    site, path = signed_in(reviewer), f"/requests/{asked['id']}/"
    site.post(path, filled(site.get(path)) | {"gpus": 8, "action": "approve"})  # As without JavaScript.
    granted = reviewer.read(path[1:])
    assert (granted["booking"]["end"], granted["verdict"]) == (f"{end}:00Z", "matches")


def test_a_size_that_the_scaling_lacks_gets_the_time_that_its_plan_needs(owner, reviewer):
    """A batch of 64 divides over 16 GPUs and not over 24, so the same GPU-hours would be too few."""
    scenario = owner.save("Job", TRAINING | {"gpus": 32}, team="pretraining")
    run_jobs()
    request = submitted(owner, plan=scenario["plan"]["id"], gpus=32, end=None)
    assert 24 not in dict(Request.objects.get().scaling)
    on_16, on_24 = (recheck(reviewer, request, gpus=gpus) for gpus in (16, 24))
    assert filled(on_24)["end"] == filled(on_16)["end"]
    assert "Approving books 24 GPUs" in text(on_24)


def test_with_no_plan_the_end_keeps_the_gpu_hours_and_one_that_was_typed_stays(owner, reviewer):
    request = submitted(owner)  # 32 GPUs for 10 days.
    assert filled(recheck(reviewer, request, gpus=16))["end"] == [f"{START + timedelta(days=20):%Y-%m-%dT%H:%M}"]
    typed = recheck(reviewer, request, gpus=16, end="2030-03-15T00:00")
    assert "end" not in filled(typed)
    assert "Approving books 16 GPUs from 2030-03-01 to 2030-03-15" in text(typed)


def test_editing_a_requests_gpus_refills_its_end(asked, owner, reviewer):
    act(reviewer, asked, "send-back", {"reason": "Fewer, please."})
    site, path = signed_in(owner), f"/requests/{asked['id']}/edit/"
    form = as_shown(site.get(path))
    assert "end" not in filled(site.post(path, form | {"purpose": "Other"}, headers=HTMX))
    [end] = filled(site.post(path, form | {"gpus": "8"}, headers=HTMX))["end"]
    assert 0 <= hours_beyond_the_plan_on_8_gpus(reviewer, end) < 1
    saved = owner.read(site.post(path, form | {"gpus": "8", "save": "submit"}).url[1:])
    assert (saved["end"], saved["verdict"]) == (f"{end}:00Z", "matches")
