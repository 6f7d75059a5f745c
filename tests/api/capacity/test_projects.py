"""Placing and filing a project. The pool has 64 GPUs at $2, and it is 1 January 2030."""

import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from planner.capacity.models import Project, Request, Stage
from planner.capacity.projects.filing import ProjectFiling, prepare_project
from planner.capacity.projects.placing import place_project
from planner.core.errors import Outdated
from planner.scenarios.access import access_plan
from tests.support.capacity import POOL, act, booked, column, day
from tests.support.client import refusal
from tests.support.locks import rolled_back
from tests.support.projects import DIAMOND, START, filed, flags, hours, planned, route, service
from tests.support.specs import OFFLINE, RL, SIZED, TRAINING

H200 = POOL | {"slug": "hopper", "accelerator": "h200-sxm", "gpus": 16, "usd_per_gpu_hour": 3}
NEEDS_SPARES = TRAINING | {"gpus": 32, "reliability": {"spare_nodes": 1}}


def options(api, scenario, query=""):
    return api.read(f"scenarios/{scenario['id']}/options/?start={START}{query}")


def windows(stages):
    return {each.get("stage") or each["name"]: (each["start"], each["end"]) for each in stages}


def test_stages_follow_one_another_and_are_filed_as_they_were_offered(owner):
    scenario = planned(owner, DIAMOND[::-1])
    offer, requests = options(owner, scenario), owner.create(route(scenario), {"start": START})
    expected = {"a": (day(1), day(11)), "b": (day(11), day(16)), "c": (day(11), day(13)), "d": (day(16), day(19))}
    assert windows(offer["stages"]) == windows(requests) == expected
    assert (offer["end"], offer["gpu_hours"], offer["cost_usd"]) == (day(19), 8 * 24 * 20, 2 * 8 * 24 * 20)
    assert [(each["stage"], sorted(each["after"])) for each in (requests[0], requests[-1])] == [
        ("a", []),
        ("d", ["b", "c"]),
    ]
    assert {(each["status"], each["kind"], each["out_of_order"]) for each in requests} == {("draft", "inference", None)}
    again = owner.create(route(scenario), None)
    assert again[0]["start"] == "2030-01-01T00:00:00Z"
    assert owner.read(f"requests/?project={requests[0]['project']}")["results"] == requests[::-1]


def test_a_stage_waits_for_bookings_and_for_max_gpus_and_takes_the_pool_that_ends_soonest(owner, admin):
    admin.create("pools/", H200)
    booked(admin, gpus=64, start=day(5), end=day(8))
    stages = [service("a", 6, gpus=16), service("b", 3, gpus=16, hardware="h200-sxm"), service("c", 1, "a", "b")]
    free, capped = planned(owner, stages), planned(owner, [stages[0], stages[1] | {"days": 9}], max_gpus=24)
    offer = options(owner, free)
    assert windows(offer["stages"]) == {"b": (day(1), day(4)), "a": (day(8), day(14)), "c": (day(14), day(15))}
    assert column(offer["stages"], "pool") == ["hopper", "atlas", "atlas"]
    assert offer["cost_usd"] == 24 * (16 * 3 * 3 + 16 * 6 * 2 + 8 * 2)
    first, second = options(owner, capped)["stages"]
    assert first["end"] <= second["start"]

    admin.create("pools/", POOL | {"slug": "dearer", "usd_per_gpu_hour": 5})
    pools = {each["name"]: (each["pool"], each["start"]) for each in options(owner, free)["stages"]}
    assert (pools["a"], pools["c"]) == (("dearer", day(1)), ("dearer", day(7)))
    assert options(owner, free, "&start=2030-04-01")["stages"][-1]["pool"] == "atlas"


def test_the_manuals_example_is_what_is_filed(owner, admin):
    manual = (Path(__file__).parents[3] / "docs" / "capacity.md").read_text()
    booked(admin, gpus=64, start=day(12), end=day(14))
    stages = filed(owner, planned(owner, DIAMOND))
    for name, each in stages.items():
        cells = [name, f"{hours(each) / 24:g}", ", ".join(each["after"]), each["start"][:10], each["end"][:10]]
        assert f"| {' | '.join(cells)} | ${2 * each['gpus'] * hours(each):,.0f} |".replace("  ", " ") in manual
    act(admin, stages["b"], "approve", {"start": day(15)})
    assert f'`d` is flagged: "{flags(owner)["d"]}"' in manual


def test_each_kind_is_booked_for_its_whole_run_and_matches_its_own_spec(owner):
    stages = [
        {"name": "train", "spec": TRAINING, "contingency": 0.25},
        {"name": "rl", "spec": RL, "after": "train"},
        {"name": "offline", "spec": OFFLINE, "runs": 2, "after": "rl"},
        {"name": "serve", "spec": SIZED, "days": 30, "contingency": 1, "after": "offline"},
    ]
    scenario = planned(owner, stages)
    plans = {stage["name"]: stage["plan"] for stage in owner.plan_of(scenario)["result"]["stages"]}
    requests, steady = filed(owner, scenario), filed(owner, scenario, whole_run=False)
    assert {each["verdict"] for each in (*requests.values(), *steady.values())} == {"matches"}
    assert column(requests.values(), "kind") == ["training", "rl", "inference", "inference"]
    assert column(requests.values(), "whole_run") == [True, True, False, False]
    assert hours(requests["train"]) == math.ceil(24 * plans["train"]["whole_run_days"] * 1.25)
    assert hours(steady["train"]) == math.ceil(24 * plans["train"]["days"] * 1.25)
    assert hours(requests["rl"]) == math.ceil(24 * plans["rl"]["whole_run_days"])
    assert (requests["offline"]["runs"], requests["offline"]["gpus"]) == (2, 2)
    assert hours(requests["offline"]) <= math.ceil(24 * plans["offline"]["days"])
    assert (hours(requests["serve"]), requests["serve"]["gpus"]) == (30 * 24, 2 * plans["serve"]["gpus"])

    draft = filed(owner, scenario, submit=False)
    for name in ("train", "serve"):
        afresh = owner.patch(f"requests/{draft[name]['id']}/", {"gpus": None, "end": None}).json()
        assert afresh | {"events": 0, "updated_at": 0} == draft[name] | {"events": 0, "updated_at": 0}
    shorter = owner.patch(f"requests/{draft['train']['id']}/", {"end": day(2)}).json()
    assert shorter["verdict"] == "too_little"


def test_runs_go_in_more_turns_where_the_pool_is_too_small_for_all_at_once(owner):
    scenario = planned(owner, [{"name": "ablations", "spec": TRAINING, "runs": 16}])
    (stage,) = owner.plan_of(scenario)["result"]["stages"]
    request = filed(owner, scenario)["ablations"]
    assert (stage["gpus"], request["gpus"], request["runs"], request["verdict"]) == (128, 64, 16, "matches")
    assert hours(request) == math.ceil(24 * 2 * stage["plan"]["whole_run_days"])


@pytest.mark.parametrize(("max_gpus", "has_spares"), [(None, True), (32, False)])
def test_spare_nodes_are_booked_as_for_one_request_unless_max_gpus_has_no_room(owner, plan_for, max_gpus, has_spares):
    alone = owner.create("requests/", {"plan": plan_for(NEEDS_SPARES)["id"], "whole_run": True, "start": START})
    stage = filed(owner, planned(owner, [{"name": "a", "spec": NEEDS_SPARES}], max_gpus=max_gpus))["a"]
    assert alone["gpus"] == 32 + 8
    assert (stage["gpus"], stage["end"]) == (alone["gpus"] if has_spares else 32, alone["end"])
    assert stage["verdict"] == "matches"


def test_spares_never_put_off_a_stage_that_max_gpus_allows(owner, admin):
    admin.patch("pools/atlas/", {"gpus": 256})
    both = filed(owner, planned(owner, [{"name": name, "spec": NEEDS_SPARES} for name in "ab"], max_gpus=72))
    assert [(each["start"], each["gpus"]) for each in both.values()] == [(day(1), 40), (day(1), 32)]


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (service("x", 1, hardware="h200-sxm"), "No pool has h200-sxm"),
        (service("x", 1, gpus=128), "needs 128 GPUs at once, and at most 64 are ever free"),
        (service("x", 90, gpus=64), "never free for so long"),
        (service("x", 1, gpus=1, model="llama-3.1-405b"), "It does not fit."),
    ],
)
def test_a_stage_with_no_place_is_named_and_nothing_is_filed(owner, admin, stage, cause):
    booked(admin, gpus=8, start="2030-04-01", end=None, kind="inference")
    scenario = planned(owner, [service("fine", 1), stage, service("later", 1, "x")])
    offer = options(owner, scenario)
    assert (column(offer["stages"], "name"), offer["end"], offer["cost_usd"]) == (["fine"], None, None)
    assert cause in offer["unavailable"]["x"]
    assert offer["unavailable"]["later"] == "It is after 'x', which has no place."
    answer = owner.post(route(scenario), {"start": START, "submit": True})
    assert set(refusal(answer)) == {"plan"}
    assert f"Stage 'x': {offer['unavailable']['x']}" in answer.json()["detail"]
    assert (Request.objects.count(), Project.objects.count()) == (1, 0)


def test_bad_input_is_refused_by_its_field(owner, outsider, viewer, scenario):
    project = planned(owner, DIAMOND)
    assert "only a project has stages" in refusal(owner.post(route(scenario)))["plan"]
    assert f"POST /api/v1/{route(project)}" in refusal(owner.post("requests/", {"plan": project["plan"]["id"]}))["plan"]
    for field, value in (("team", "nobody"), ("start", "soon"), ("submit", "yes"), ("gpus", 8)):
        assert set(refusal(owner.post(route(project), {field: value}))) == {field}
    assert "Stage 'a'" in owner.post(route(project), {"start": "2099-12-30"}).json()["detail"]
    refusal(outsider.post(route(project), {"team": "pretraining"}), 403)
    refusal(viewer.post(route(project)), 403)
    refusal(owner.post("plans/999999/requests/"), 404)
    for query in ("runs=2", "contingency=0.1"):
        assert set(refusal(owner.get(f"scenarios/{project['id']}/options/?{query}"))) == {query.split("=")[0]}
    assert options(owner, project, "&end=2030-03-18")["unavailable"] == {
        "d": "In the pool atlas: It cannot end before 2030-03-19, which is too late."
    }
    assert not Request.objects.exists()


def test_a_retry_files_once_and_a_plan_need_not_be_done(owner):
    scenario = owner.save("Queued", {"kind": "project", "stages": DIAMOND}, team="pretraining")
    first, again = (owner.post(route(scenario), **{"Idempotency-Key": "once"}) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 201, first.json())
    assert Request.objects.count() == 4


def test_room_that_is_taken_while_it_is_placed_is_noticed_under_the_lock(owner, admin):
    plan = access_plan(owner.user, planned(owner, DIAMOND)["plan"]["id"])
    write = prepare_project(user=owner.user, plan=plan, fields=ProjectFiling.parse({"start": START}))
    booked(admin, gpus=56, start=day(12), end=day(13))  # It leaves room for either of b and c.
    with pytest.raises(Outdated):
        write()
    assert not Project.objects.exists()


def test_a_stage_can_take_another_plan_or_pool_and_keeps_its_place(owner, admin, plan_for):
    admin.create("pools/", H200)
    requests = filed(owner, planned(owner, DIAMOND), submit=False)
    address = f"requests/{requests['b']['id']}/"
    other = planned(owner, [service("z", 1)])["plan"]["id"]
    assert "the stage 'b', which plan" in refusal(owner.patch(address, {"plan": other}))["plan"]
    assert "replan" in refusal(owner.patch(address, {"pool": "hopper"}))["plan"]
    moved = owner.patch(address, {"pool": "hopper", "replan": True}).json()
    assert (moved["stage"], moved["after"], moved["pool"]) == ("b", ["a"], "hopper")
    assert owner.read(f"plans/{moved['plan']}/")["kind"] == "inference"


def test_deleting_the_plan_or_the_drafts_works_as_for_any_request(owner):
    scenario, kept = planned(owner, DIAMOND), planned(owner, DIAMOND[:1])
    drafts, submitted = filed(owner, scenario, submit=False), filed(owner, kept)
    assert f"request {submitted['a']['id']}" in refusal(owner.delete(f"scenarios/{kept['id']}/"), 409)[""]
    assert owner.delete(f"scenarios/{scenario['id']}/").status_code == 204
    unlinked = act(owner, drafts["d"], "withdraw")
    assert (unlinked["plan"], unlinked["verdict"], unlinked["after"]) == (None, "unchecked", ["b", "c"])
    for request in filed(owner, kept, submit=False).values():
        assert owner.delete(f"requests/{request['id']}/").status_code == 204
    assert (Project.objects.count(), Stage.objects.count()) == (2, 5)


def test_on_random_calendars_no_pool_is_overbooked_the_order_holds_and_no_stage_could_start_sooner(owner, admin):
    """Set beside a count of the GPUs in each day."""
    admin.create("pools/", H200 | {"gpus": 32})
    sizes, hardware = {"atlas": 64, "hopper": 32}, {"h100-sxm": "atlas", "h200-sxm": "hopper"}
    first = datetime(2030, 3, 1, tzinfo=UTC)
    for seed in range(3):
        chance, stages = random.Random(seed), []
        for number in range(9):
            after = [each["name"] for each in stages if chance.random() < 0.2]
            job = {"gpus": chance.choice([8, 32]), "hardware": chance.choice(list(hardware))}
            stages.append(service(f"s{number}", chance.randint(1, 6), *after, **job))
        max_gpus = [None, 40, 72][seed]
        scenario = planned(owner, chance.sample(stages, len(stages)), max_gpus=max_gpus)
        plan = access_plan(owner.user, scenario["plan"]["id"])
        for _ in range(2):
            with rolled_back():
                used = {pool: [0] * 200 for pool in (*sizes, "project")}
                sheet = ["team,pool,gpus,start,end"]
                for _ in range(25):
                    pool, gpus, start = chance.choice(list(sizes)), 8 * chance.randint(1, 4), chance.randrange(40)
                    days = range(start, start + chance.randint(1, 8))
                    if all(used[pool][each] + gpus <= sizes[pool] for each in days):
                        _add(used[pool], days, gpus)
                        dates = (f"{first + timedelta(each):%F}" for each in (days.start, days.stop))
                        sheet.append(",".join(["pretraining", pool, str(gpus), *dates]))
                assert admin.post("bookings/import/", "\n".join(sheet)).status_code == 200
                placed = {each.stage.name: each for each in place_project(plan, since=first, whole_run=True).stages}
            spans = {
                name: range((each.terms.start - first).days, (each.terms.end - first).days)
                for name, each in placed.items()
            }
            for stage in stages:
                for where in (hardware[stage["spec"]["hardware"]], "project"):
                    _add(used[where], spans[stage["name"]], stage["spec"]["gpus"])
            limits = sizes | {"project": max_gpus or math.inf}
            assert all(max(used[where]) <= most for where, most in limits.items())
            for stage in stages:
                span, pool, gpus = spans[stage["name"]], hardware[stage["spec"]["hardware"]], stage["spec"]["gpus"]
                ready = max((spans[name].stop for name in stage["after"]), default=0)
                assert (len(span), placed[stage["name"]].terms.gpus) == (stage["days"], gpus)
                assert span.start >= ready
                assert span.start == ready or any(
                    used[at][span.start - 1] + gpus > limits[at] for at in (pool, "project")
                )


def _add(gpus_by_day, days, gpus):
    for each in days:
        gpus_by_day[each] += gpus
