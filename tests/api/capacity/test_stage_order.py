"""Which stages are flagged when another changes. In the diamond, b and c are after a, and d is after both."""

import pytest
from django.core import mail

from tests.support.capacity import act, day
from tests.support.outbox import send_due
from tests.support.projects import DIAMOND, filed, flags, planned, service
from tests.support.specs import TRAINING


@pytest.fixture
def stages(owner):
    return filed(owner, planned(owner, DIAMOND))


def approve_all(admin, stages):
    for request in stages.values():
        act(admin, request, "approve")


def test_a_later_grant_flags_all_that_depend_on_it_until_each_has_moved(stages, reviewer):
    trial = reviewer.read(f"requests/{stages['a']['id']}/check/?start=2030-03-02")
    assert "It would still be running at the start of 'b', 'c', which must wait for it." in trial["concerns"]
    assert flags(reviewer) == {}
    act(reviewer, stages["a"], "approve", {"start": day(2)})
    early = "starts before the stage 'a' ends, on 2030-03-12."
    assert flags(reviewer) == {
        "b": f"It {early}",
        "c": f"It {early}",
        "d": f"It depends on the stage 'b', which {early}",
    }
    check = f"requests/{stages['b']['id']}/check/"
    assert reviewer.read(check)["warnings"][0] == f"It {early}"
    assert f"It {early}" not in reviewer.read(f"{check}?start=2030-03-12")["warnings"]
    report = {row["stage"]: row["out_of_order"] for row in reviewer.read("reports/requests/")}
    assert report == flags(reviewer) | {"a": None}

    for name, start, left in (("c", 12, "bd"), ("b", 12, "d"), ("d", 17, "")):
        act(reviewer, stages[name], "approve", {"start": day(start)})
        assert set(flags(reviewer)) == set(left)


@pytest.mark.parametrize(
    ("actions", "fate"),
    [
        (["reject"], "was rejected"),
        (["withdraw"], "was withdrawn"),
        (["send-back"], "was sent back"),
        (["approve", "cancel"], "was cancelled"),
        (["approve", "void"], "was voided"),
    ],
)
def test_a_stage_that_is_refused_or_given_up_flags_only_those_that_depend_on_it(owner, admin, actions, fate):
    stages = filed(owner, planned(owner, [*DIAMOND, service("e", 1, "d")]))
    act(admin, stages["d"], "approve")
    for action in actions:
        act(admin, stages["b"], action, {"reason": "No"})
    assert flags(owner) == dict.fromkeys("de", f"It depends on the stage 'b', which {fate}.")
    act(admin, stages["d"], "cancel")
    assert set(flags(owner)) == {"e"}


def test_moving_a_draft_flags_the_rest_and_moving_it_back_clears_them(owner):
    stages = filed(owner, planned(owner, DIAMOND), submit=False)
    for changes, flagged in (({"end": day(17)}, "d"), ({"end": day(16)}, ""), ({"start": day(10)}, "cd")):
        assert owner.patch(f"requests/{stages['c']['id']}/", changes).status_code == 200
        assert set(flags(owner)) == set(flagged)
    afresh = owner.patch(f"requests/{stages['c']['id']}/", {"start": None, "end": None}).json()
    assert (afresh["start"], afresh["end"], flags(owner)) == (day(11), day(13), {})
    act(owner, stages["b"], "submit")
    assert flags(owner) == {"b": "It depends on the stage 'a', which is not submitted."}
    act(owner, stages["a"], "submit")
    owner.delete(f"requests/{stages['c']['id']}/")
    assert flags(owner) == {"d": "It depends on the stage 'c', which was deleted."}


def test_an_amendment_counts_from_its_approval_until_it_is_called_off(stages, owner, admin, clock):
    approve_all(admin, stages)
    clock("2030-03-02")
    longer = act(owner, stages["a"], "amend", {"start": day(5), "end": day(12), "submit": True})
    assert (longer["stage"], longer["project"], flags(owner)) == ("a", stages["a"]["project"], {})
    act(admin, longer, "approve")
    assert set(flags(owner)) == set("bcd")
    act(owner, longer, "cancel")
    assert flags(owner) == {}

    sooner = act(owner, stages["d"], "amend", {"start": day(15), "submit": True})
    assert "before the stage 'b' ends, on 2030-03-16" in sooner["out_of_order"]
    assert owner.read(f"requests/{stages['d']['id']}/")["out_of_order"] is None
    clock("2030-03-20")
    act(owner, sooner, "withdraw")
    assert flags(owner) == {}


@pytest.mark.parametrize(("share", "is_flagged"), [(0.1, True), (1, False)])
def test_a_run_that_is_released_is_done_only_if_its_plan_could_be(owner, admin, clock, share, is_flagged):
    scenario = planned(owner, [{"name": "a", "spec": TRAINING}, service("b", 1, "a")])
    stages = filed(owner, scenario)
    approve_all(admin, stages)
    steady_days = owner.plan_of(scenario)["result"]["stages"][0]["days"]
    clock(1000 * int(1898553600 + share * steady_days * 86400))  # From 1 March 2030.
    assert act(owner, stages["a"], "release")["booking"]["phase"] == "ended"
    assert ("released before its plan could have finished" in flags(owner).get("b", "")) == is_flagged


def test_the_mail_names_the_stages_that_a_decision_puts_out_of_order_and_exports_hold_a_stage(
    stages, owner, reviewer, settings
):
    settings.EMAIL_URL, owner.user.email = "smtp://127.0.0.1", "owner@example.com"
    owner.user.save()
    act(reviewer, stages["b"], "reject")
    send_due()
    assert "a stage of the project Project. Now out of order: 'd'." in mail.outbox[-1].body
    act(reviewer, stages["a"], "approve")
    assert "StartTime=2030-03-01T00:00:00 EndTime=2030-03-11T00:00:00" in owner.get("exports/slurm/").text
    assert "a (Project)" in owner.get("exports/ical/").text
