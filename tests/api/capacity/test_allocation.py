"""The pool has 64 GPUs, and a request by default asks for 32 of them from 1 to 11 March."""

import math

import pytest

import costmodel
from planner.capacity.models import Booking, Request
from planner.jobs.queue import enqueue
from tests.support.capacity import act, booked, column, day, submitted
from tests.support.client import refusal, run_jobs
from tests.support.projects import DIAMOND, filed, flags, hours, planned, service
from tests.support.specs import OFFLINE, RL, TRAINING

ROUTE = "pools/atlas/allocation/"
RUN = {key: value for key, value in TRAINING.items() if key != "layout"} | {"gpus": 64, "global_batch": 768}


def windows(proposal):
    return {each["request"]: (each["gpus"], each["start"], each["end"]) for each in proposal["grants"]}


def reasons(proposal):
    return {each["request"]: each["reason"] for each in (*proposal["grants"], *proposal["left_out"])}


def approve(api, query="", **body):
    answer = api.post(ROUTE + query, body, **{"If-Match": api.get(ROUTE + query)["ETag"]})
    assert answer.status_code == 200, answer.content
    return answer.json()


def test_an_empty_queue_has_an_empty_proposal(reviewer):
    assert approve(reviewer) == {"pool": "atlas", "grants": [], "left_out": [], "warnings": []}


def test_the_urgent_request_goes_first_and_a_small_one_fills_a_gap(owner, reviewer):
    big, small = submitted(owner, gpus=64)["id"], submitted(owner, gpus=16, end="2030-03-04", priority="low")["id"]
    urgent = submitted(owner, gpus=48, priority="urgent")["id"]
    proposal = reviewer.read(ROUTE)
    assert column(proposal["grants"], "request") == [urgent, big, small]
    assert windows(proposal) == {
        urgent: (48, day(1), day(11)),
        big: (64, day(11), day(21)),
        small: (16, day(1), day(4)),
    }
    assert reasons(proposal)[urgent] == "There is room for it as asked."
    assert reasons(proposal)[big] == (
        f"It starts 10 days later than asked: there is no room until request {urgent} ends, which has urgent priority."
    )
    assert not Booking.objects.exists()
    assert approve(reviewer, reason="Q1") == proposal
    granted = owner.read(f"requests/{big}/")
    assert (granted["status"], granted["booking"]["start"], granted["events"][-1]["reason"]) == (
        "approved",
        day(11),
        "Q1",
    )
    assert reasons(proposal)[big] in granted["events"][-1]["note"]


def test_the_team_with_less_for_its_weight_goes_first(admin):
    admin.create("teams/", {"slug": "evals", "name": "Evals"})
    booked(admin, gpus=8, start="2030-02-01", end="2030-02-02")
    booked(admin, gpus=8, start="2030-02-01", end="2030-02-03", team="evals")
    booked(admin, gpus=64, start="2029-10-01", end="2029-12-01")  # Over 30 days ago.
    theirs, ours = (submitted(admin, gpus=64, team=team)["id"] for team in ("evals", "pretraining"))
    proposal = admin.read(ROUTE)
    assert column(proposal["grants"], "request") == [ours, theirs]
    assert "pretraining had less for its weight than evals (192 GPU-hours against 384)" in reasons(proposal)[theirs]
    assert admin.patch("teams/evals/", {"weight": 2.5}).json()["weight"] == 2.5
    assert column(admin.read(ROUTE)["grants"], "request") == [theirs, ours]


@pytest.mark.parametrize("weight", [0, -1, "heavy", True, 1e7])
def test_a_weight_is_a_positive_number(admin, weight):
    assert "weight" in refusal(admin.patch("teams/pretraining/", {"weight": weight}))
    assert admin.read("teams/pretraining/")["weight"] == 1


def test_the_same_queue_gives_everyone_the_same_proposal_as_time_passes(owner, reviewer, clock):
    for _ in range(5):
        submitted(owner)
    first = owner.get(ROUTE)
    clock("2030-01-09T17:00:00")
    assert (reviewer.get(ROUTE)["ETag"], reviewer.read(ROUTE)) == (first["ETag"], first.json())


def test_odd_times_are_kept_and_a_later_start_is_a_whole_hour(owner, admin):
    booked(admin, gpus=64, start="2030-03-05", end="2030-03-06T09:20:00")
    kept = submitted(owner, gpus=12, start="2030-03-01T08:15:00", end="2030-03-02")["id"]
    moved = submitted(owner, gpus=4, start="2030-03-05", end="2030-03-05T00:30:00")["id"]
    assert windows(approve(admin)) == {
        kept: (16, "2030-03-01T08:15:00Z", day(2)),
        moved: (4, "2030-03-06T10:00:00Z", "2030-03-06T10:30:00Z"),
    }


def test_a_start_that_has_passed_moves_to_the_next_hour(owner, admin, clock):
    late = submitted(owner)["id"]
    clock("2030-03-04T10:20:00")
    proposal = approve(admin)
    assert windows(proposal) == {late: (32, "2030-03-04T11:00:00Z", "2030-03-14T11:00:00Z")}
    assert "has passed" in reasons(proposal)[late]


def test_what_can_never_have_room_is_left_out_and_stays_in_the_queue(owner, admin, plan_for):
    endless = [submitted(owner, gpus=40, kind="inference", end=None)["id"] for _ in range(2)]
    huge = submitted(owner, gpus=128)["id"]
    unfit = submitted(owner, gpus=1, plan=plan_for(RUN | {"model": "llama-3.1-8b"})["id"])["id"]
    proposal = approve(admin)
    assert windows(proposal) == {endless[0]: (40, day(1), None)}
    assert reasons(proposal)[endless[1]] == "There is no room: the pool never has 40 GPUs free for that long."
    assert reasons(proposal)[huge] == "There is no room: the pool has at most 64 GPUs."
    assert "does not fit" in reasons(proposal)[unfit]
    assert admin.read("requests/?status=submitted")["count"] == 3


def test_a_delivery_is_waited_for(owner, admin):
    admin.patch("pools/atlas/", {"size_changes": [{"gpus": 64, "start": "2030-03-20"}]})
    request = submitted(owner, gpus=128)["id"]
    assert "until the pool has enough, on 2030-03-20" in reasons(admin.read(ROUTE))[request]


def test_a_planned_run_gets_fewer_gpus_for_as_much_longer_as_its_plan_takes(owner, admin, plan_for):
    blocker = booked(admin, gpus=16, end="2030-06-01")["id"]
    request = submitted(owner, gpus=64, plan=plan_for(RUN)["id"], end=None, contingency=0.2)
    proposal = approve(admin)
    [grant] = proposal["grants"]
    assert (grant["gpus"], grant["start"]) == (48, day(1))
    assert hours(grant) == math.ceil(24 * 1.2 * costmodel.estimate(RUN | {"gpus": 48})["days"]) > hours(request)
    assert f"sooner than if it waited until request {blocker} ends, which is already booked" in grant["reason"]
    assert owner.read(f"requests/{request['id']}/")["booking"]["end"] == grant["end"]


@pytest.mark.parametrize(
    ("spec", "terms"),
    [
        (TRAINING | {"gpus": 64, "global_batch": 768}, {}),
        (RUN | {"gpus": 32}, {"gpus": 64, "runs": 4}),
        (RUN | {"gpus": 48, "reliability": {"spare_nodes": 1}}, {"whole_run": True}),
        (RL | {"gpus": 32}, {"gpus": 32}),
        (OFFLINE | {"gpus": 64}, {}),
    ],
    ids=["own layout", "several runs", "spares", "rl", "offline"],
)
def test_a_smaller_grant_passes_the_reviewers_check(owner, admin, plan_for, spec, terms):
    booked(admin, gpus=40, end="2031-01-01")
    request = submitted(owner, plan=plan_for(spec)["id"], **{"gpus": None, "end": None} | terms)
    [grant] = admin.read(ROUTE)["grants"]
    assert (grant["gpus"] <= 24, grant["start"]) == (True, day(1))
    check = admin.read(f"requests/{request['id']}/check/?gpus={grant['gpus']}&end={grant['end']}")
    assert check["verdict"] == "matches", check["summary"]
    approve(admin)


def test_it_waits_for_all_its_gpus_where_that_ends_sooner(owner, admin, plan_for):
    booked(admin, gpus=48, end="2030-03-02")
    request = submitted(owner, gpus=64, plan=plan_for(RUN)["id"], end=None)["id"]
    assert windows(admin.read(ROUTE))[request][:2] == (64, day(2))


def test_a_request_from_an_earlier_release_gets_its_scaling_from_a_job(owner, admin, plan_for):
    booked(admin, gpus=32, end="2030-06-01")
    submitted(owner, gpus=64, plan=plan_for(RUN)["id"], end=None)
    with_scaling = admin.read(ROUTE)
    Request.objects.update(scaling=None)
    assert column(admin.read(ROUTE)["grants"], "gpus") == [64]
    enqueue(kind="scaling")
    run_jobs()
    assert admin.read(ROUTE) == with_scaling


def test_a_reviewer_may_trade_gpus_for_time_but_grant_no_more_hours(owner, admin):
    request = submitted(owner)
    too_long = admin.post(f"requests/{request['id']}/approve/", {"gpus": 16, "end": "2030-03-21T01:00:00"})
    assert refusal(too_long) == {"end": "On 16 GPUs, grant it for at most 480 hours."}
    assert act(admin, request, "approve", {"gpus": 16, "end": "2030-03-21"})["booking"]["end"] == day(21)


def test_a_project_moves_in_order(owner, admin):
    ids = {name: each["id"] for name, each in filed(owner, planned(owner, DIAMOND)).items()}
    submitted(owner, gpus=64, end="2030-03-03", priority="high")
    proposal = approve(admin)
    starts = {name: windows(proposal)[each][1] for name, each in ids.items()}
    assert starts == {"a": day(3), "b": day(13), "c": day(13), "d": day(18)}
    assert f"when request {ids['b']}, the stage before it, ends" in reasons(proposal)[ids["d"]]
    assert flags(owner) == {}


def test_a_project_stays_within_its_max_gpus(owner, admin):
    stages = filed(owner, planned(owner, [service("a", 2), service("b", 2)], max_gpus=8))
    booked(admin, gpus=64, end="2030-03-06")
    proposal = admin.read(ROUTE)
    assert column(proposal["grants"], "start") == [day(6), day(8)]
    assert "GPU cap" in reasons(proposal)[stages["b"]["id"]]


def test_a_stage_is_left_out_with_the_one_before_it(owner, admin):
    stages = filed(owner, planned(owner, DIAMOND))
    ids = {name: each["id"] for name, each in stages.items()}
    left = {each["request"]: each["reason"] for each in admin.read(f"{ROUTE}?leave_out={ids['b']}")["left_out"]}
    assert left == {
        ids["b"]: "Left out by the reviewer.",
        ids["d"]: f"It must follow request {ids['b']}, which is left out.",
    }
    act(admin, stages["c"], "reject")
    assert reasons(admin.read(ROUTE))[ids["d"]] == "It must follow the stage 'c', which was rejected."


def test_a_stage_keeps_to_the_bookings_before_and_after_it(owner, admin):
    stages = filed(owner, planned(owner, DIAMOND))
    act(admin, stages["a"], "approve", {"start": "2030-03-02"})
    act(admin, stages["d"], "approve")
    proposal = admin.read(ROUTE)
    assert windows(proposal) == {stages["c"]["id"]: (8, day(12), day(14))}
    assert "cannot end by 2030-03-16" in reasons(proposal)[stages["b"]["id"]]


def test_a_stage_waits_for_a_decision_in_another_pool(owner, admin):
    admin.create("pools/", {"slug": "old", "name": "Old", "accelerator": "a100-sxm-80gb", "gpus": 8})
    stages = filed(owner, planned(owner, [service("a", 2, hardware="a100-sxm-80gb"), service("b", 2, "a")]))
    assert "waits in the pool old" in reasons(admin.read(ROUTE))[stages["b"]["id"]]
    act(admin, stages["a"], "approve", {"start": "2030-03-05"})
    assert column(admin.read(ROUTE)["grants"], "start") == [day(7)]


def test_an_amendment_that_gives_gpus_back_goes_first_and_one_without_room_is_not_moved(owner, admin, clock):
    shrinking, growing = booked(admin), booked(admin)
    clock("2030-03-02T10:30:00")
    less = act(owner, shrinking, "amend", {"gpus": 8, "priority": "low", "submit": True})["id"]
    more = act(owner, growing, "amend", {"gpus": 48, "submit": True})["id"]
    urgent = submitted(owner, gpus=16, start="2030-03-03", priority="urgent")["id"]
    etag = admin.get(ROUTE)["ETag"]
    clock("2030-03-02T10:30:07")
    proposal = admin.post(ROUTE, **{"If-Match": etag}).json()
    assert column(proposal["grants"], "request") == [less, urgent]
    assert windows(proposal)[urgent] == (16, day(3), day(11))
    assert "keeps the terms that it has" in reasons(proposal)[more]


def test_leaving_a_request_out_lets_the_next_move_up(owner, reviewer):
    first, second = (submitted(owner, gpus=64)["id"] for _ in range(2))
    whole = reviewer.get(ROUTE)["ETag"]
    refusal(reviewer.post(f"{ROUTE}?leave_out={first}", **{"If-Match": whole}), 412)
    assert windows(approve(reviewer, f"?leave_out={first}")) == {second: (64, day(1), day(11))}
    assert owner.read(f"requests/{first}/")["status"] == "submitted"


@pytest.mark.parametrize(
    "change",
    [
        lambda admin, request: submitted(admin, gpus=8),
        lambda admin, request: act(admin, request, "withdraw"),
        lambda admin, request: (act(admin, request, "send-back"), act(admin, request, "submit")),
        lambda admin, request: booked(admin, gpus=8),
        lambda admin, request: admin.patch("pools/atlas/", {"gpus": 40}),
        lambda admin, request: admin.patch("teams/pretraining/", {"weight": 2}),
    ],
    ids=["filed", "withdrawn", "resubmitted", "booked", "resized", "reweighted"],
)
def test_a_stale_proposal_approves_nothing(owner, admin, change):
    request = submitted(owner)
    etag = admin.get(ROUTE)["ETag"]
    change(admin, request)
    refusal(admin.post(ROUTE, **{"If-Match": etag}), 412)
    assert owner.read(f"requests/{request['id']}/")["booking"] is None


def test_approving_needs_the_etag_and_a_retry_approves_once(owner, reviewer):
    submitted(owner)
    refusal(reviewer.post(ROUTE), 428)
    refusal(reviewer.post(ROUTE, **{"If-Match": "*"}), 412)
    headers = {"If-Match": f"W/{reviewer.get(ROUTE)['ETag']}", "Idempotency-Key": "once"}
    assert reviewer.post(ROUTE, **headers).json() == reviewer.post(ROUTE, **headers).json()
    assert Booking.objects.count() == 1


def test_a_reviewers_own_request_stops_all_until_it_is_left_out(owner, reviewer, team):
    team.members.add(reviewer.user)
    other, own = submitted(owner)["id"], submitted(reviewer)["id"]
    answer = reviewer.post(ROUTE, **{"If-Match": reviewer.get(ROUTE)["ETag"]})
    assert f"request {own}" in refusal(answer, 403)[""]
    assert not Booking.objects.exists()
    assert list(windows(approve(reviewer, f"?leave_out={own}"))) == [other]


def test_a_failure_halfway_leaves_no_grant(owner, admin, monkeypatch):
    submitted(owner), submitted(owner)
    save = Booking.save
    monkeypatch.setattr(Booking, "save", lambda booking: 1 / 0 if Booking.objects.exists() else save(booking))
    with pytest.raises(ZeroDivisionError):
        approve(admin)
    assert (Booking.objects.count(), admin.read("requests/?status=submitted")["count"]) == (0, 2)


def test_grants_that_together_cross_a_budget_are_warned_of(owner, admin):
    admin.patch("teams/pretraining/", {"budget_usd": 20_000, "budget_period": "month"})
    submitted(owner)
    assert admin.read(ROUTE)["warnings"] == []
    submitted(owner)
    assert 2 * 32 * 240 * 2 - 20_000 == 10_720
    assert admin.read(ROUTE)["warnings"] == [
        "With these grants, Pretraining is $10,720.00 over its budget of $20,000.00 in the month from 2030-03-01."
    ]


@pytest.mark.parametrize(
    ("query", "field"), [("leave_out=999", "leave_out"), ("leave_out=x", "leave_out"), ("a=1", "a")]
)
def test_bad_input_is_named(admin, query, field):
    assert field in refusal(admin.get(f"{ROUTE}?{query}"))
    refusal(admin.get("pools/nowhere/allocation/"), 404)
