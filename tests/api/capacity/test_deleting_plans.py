import pytest

from tests.support.capacity import ASK, act
from tests.support.client import refusal, run_jobs
from tests.support.forms import signed_in


@pytest.fixture
def file_one(admin, outsider, scenario):
    """Files a draft of another team's on the owner's plan."""
    run_jobs()
    admin.create("teams/", {"slug": "evals", "name": "Evals", "members": ["outsider"]})
    asked = ASK | {"team": "evals", "plan": scenario["plan"]["id"], "purpose": "Ablations", "runs": 2}
    return lambda: outsider.create("requests/", asked)


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_a_request_that_was_never_submitted_loses_only_its_plan(owner, outsider, scenario, file_one, is_withdrawn):
    before = act(outsider, file_one(), "withdraw") if is_withdrawn else file_one()
    assert owner.delete(f"scenarios/{scenario['id']}/").status_code == 204

    after = outsider.read(f"requests/{before['id']}/")
    kept = ("status", "team", "pool", "kind", "gpus", "start", "end", "purpose", "runs")
    assert [after[name] for name in kept] == [before[name] for name in kept]
    assert (after["plan"], outsider.read(f"requests/{before['id']}/check/")["verdict"]) == (None, "unchecked")
    *earlier, last = after["events"]
    assert (earlier, last["actor"]) == (before["events"], "owner")
    assert "“Baseline” was deleted" in signed_in(outsider).get(f"/requests/{before['id']}/").text


def test_the_draft_can_still_be_edited_and_submitted(owner, outsider, scenario, file_one):
    draft = file_one()
    owner.delete(f"scenarios/{scenario['id']}/")
    assert outsider.patch(f"requests/{draft['id']}/", {"gpus": 16}).json()["gpus"] == 16
    assert act(outsider, draft, "submit")["status"] == "submitted"


@pytest.mark.parametrize("actions", [["submit"], ["submit", "withdraw"]])
def test_one_that_was_ever_submitted_holds_the_scenario_and_nothing_changes(
    owner, outsider, scenario, file_one, actions
):
    draft, holder = file_one(), file_one()
    for action in actions:
        holder = act(outsider, holder, action)
    [message] = refusal(owner.delete(f"scenarios/{scenario['id']}/"), 409).values()
    assert f": request {holder['id']} (evals, {holder['status']}). Archive" in message
    assert outsider.read(f"requests/{draft['id']}/") == draft
