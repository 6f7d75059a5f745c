"""A project against its stages' own plans, and its schedule against brute force."""

import json
import math
import random
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import pytest

import costmodel
from costmodel import SpecError
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import KINDS, prepare
from costmodel.projects.schedule import Task, critical_path, length_days, schedule
from costmodel.projects.spec import MAX_STAGES
from planner.files.documents import read_spec
from tests.support.specs import CHAIN, OFFLINE, SERVING, SIZED, TRAINING

SHORT = TRAINING | {"tokens": "100B"}
TOO_BIG = TRAINING | {"model": "llama-3.1-70b", "gpus": 1, "layout": None}
TOTALS = ("gpu_hours", "cost_usd", "whole_run_gpu_hours", "whole_run_cost_usd")


@cache
def _estimate(text):
    return costmodel.estimate(json.loads(text))


def alone(spec):
    return _estimate(json.dumps(spec))


def stage(name, spec=TRAINING, **keys):
    return {"name": name, "spec": spec, **keys}


def project(*stages, **keys):
    return alone({"kind": "project", "stages": stages, **keys})


def by_name(result):
    return {each["name"]: each for each in result["stages"]}


def errors(*stages, **keys):
    with pytest.raises(SpecError) as refusal:
        project(*stages, **keys)
    return {error["field"]: error["message"] for error in refusal.value.errors}


DIAMOND = (
    stage("ablations", SHORT, runs=3),
    stage("pre-train", after="ablations", contingency=0.25),
    stage("sft", SHORT, after=["ablations"], runs=2),
    stage("evaluation", OFFLINE, after=["pre-train", "sft"]),
)


@pytest.mark.parametrize("name", TOTALS)
def test_totals_and_the_ends_of_their_ranges_are_the_sums_of_the_stages_own(name):
    """An offline job has no whole run, so its steady figure stands for one."""
    parts = [
        (5, alone(SHORT), name),
        (1.25, alone(TRAINING), name),
        (1, alone(OFFLINE), name.removeprefix("whole_run_")),
    ]
    result = project(*DIAMOND)
    assert result[name] == pytest.approx(sum(times * plan[own] for times, plan, own in parts))
    assert result[name] == pytest.approx(sum(each[name] for each in result["stages"]))
    for end in ("low", "high"):
        assert result["ranges"][name][end] == pytest.approx(sum(n * plan["ranges"][own][end] for n, plan, own in parts))


@pytest.mark.parametrize("name", ["days", "whole_run_days"])
def test_the_time_and_its_range_are_those_of_the_longest_chain(name):
    chain = [(1, alone(SHORT), name), (1.25, alone(TRAINING), name), (1, alone(OFFLINE), "days")]
    result = project(*DIAMOND)
    assert result[name] == pytest.approx(sum(times * plan[own] for times, plan, own in chain))
    for end in ("low", "high"):
        assert result["ranges"][name][end] == pytest.approx(sum(n * plan["ranges"][own][end] for n, plan, own in chain))


def test_without_a_cap_every_run_starts_as_soon_as_after_allows():
    result, short_days, long_days = project(*DIAMOND), alone(SHORT)["days"], 1.25 * alone(TRAINING)["days"]
    starts = [0, short_days, short_days, short_days + long_days]
    assert [each["start_day"] for each in result["stages"]] == pytest.approx(starts)
    assert [each["gpus"] for each in result["stages"]] == [24, 8, 16, 1]
    assert (result["peak_gpus"], result["critical_path"]) == (24, ["ablations", "pre-train", "evaluation"])
    breakdown = {"training": short_days + long_days, "inference": alone(OFFLINE)["days"]}
    assert result["days_breakdown"] == pytest.approx(breakdown)


def test_a_cap_makes_runs_take_turns_and_leaves_the_cost():
    capped, free = project(*DIAMOND, max_gpus=8), project(*DIAMOND)
    in_turn = 5 * alone(SHORT)["days"] + 1.25 * alone(TRAINING)["days"] + alone(OFFLINE)["days"]
    assert (capped["days"], capped["peak_gpus"]) == (pytest.approx(in_turn), 8)
    assert set(capped["critical_path"]) == by_name(capped).keys()
    assert [capped[name] for name in TOTALS] == [free[name] for name in TOTALS]


def test_a_cap_that_does_not_bind_changes_no_stage():
    assert project(*DIAMOND, max_gpus=24)["stages"] == project(*DIAMOND)["stages"]


def test_each_stage_is_priced_on_its_own_hardware():
    on = {
        name: SHORT | {"hardware": {"accelerator": name, "usd_per_gpu_hour": usd}}
        for name, usd in (("h100-sxm", 2), ("h200-sxm", 5))
    }
    result = project(stage("a", on["h100-sxm"], runs=2), stage("b", on["h200-sxm"]))
    first, second = 2 * alone(on["h100-sxm"])["gpu_hours"], alone(on["h200-sxm"])["gpu_hours"]
    assert (result["cost_usd"], result["peak_gpus"]) == (pytest.approx(2 * first + 5 * second), 24)
    used = [(each["accelerator"], each["peak_gpus"], each["gpu_hours"]) for each in result["by_hardware"]]
    assert used == [("h100-sxm", 16, pytest.approx(first)), ("h200-sxm", 8, pytest.approx(second))]


def test_one_unpriced_stage_leaves_no_total_cost_and_is_named():
    catalog = builtin_catalog().model_copy(update={"prices": {}})
    priced = SHORT | {"hardware": {"accelerator": "h100-sxm", "usd_per_gpu_hour": 2}}
    result = prepare({"kind": "project", "stages": [stage("a", priced), stage("b", SHORT)]}, catalog).run()
    assert (result["cost_usd"], result["whole_run_cost_usd"], "cost_usd" in result["ranges"]) == (None, None, False)
    assert [each["cost_usd"] for each in result["stages"]] == [pytest.approx(2 * alone(SHORT)["gpu_hours"]), None]
    assert any(each.startswith("In stage 'b': The hardware has no price") for each in result["warnings"])


def test_a_service_lasts_its_days_and_its_contingency_adds_gpus():
    result, plan = project(stage("api", SIZED, days=30, contingency=0.5)), alone(SIZED)
    gpus = math.ceil(1.5 * plan["gpus"])
    assert (result["days"], result["whole_run_days"], result["peak_gpus"]) == (30, 30, gpus)
    assert result["cost_usd"] == pytest.approx(gpus * 30 * 24 * plan["hardware"]["usd_per_gpu_hour"])
    assert result["ranges"]["days"] == {"low": 30, "high": 30}
    assert result["ranges"]["gpu_hours"]["high"] == pytest.approx(
        720 * gpus * plan["ranges"]["gpus"]["high"] / plan["gpus"]
    )


def test_a_growing_service_holds_the_gpus_of_the_last_month_that_it_reaches():
    growing = SIZED | {"traffic": {"monthly_growth": 1, "months": 4}}
    months = [month["gpus"] for month in alone(growing)["forecast"]]
    result = project(stage("a month", growing, days=30), stage("into the third", growing, days=62))
    assert [each["gpus"] for each in result["stages"]] == [months[0], months[2]]
    assert months[0] < months[2] < months[3]


def test_a_service_that_outlasts_its_forecast_is_warned_of():
    growing = SIZED | {"traffic": {"monthly_growth": 1, "months": 4}}
    result = project(stage("within", growing, days=121), stage("beyond", growing, days=122))
    assert [each for each in result["warnings"] if "forecast" in each] == [
        "In stage 'beyond': The service outlasts its forecast, and is not sized for growth after month 4. "
        "Raise traffic.months."
    ]


@pytest.mark.parametrize(
    ("stages", "field", "message"),
    [
        ([], "stages", "one or more stages"),
        ([stage("a", after="a")], "stages.0.after", "'a' is after 'a'"),
        (
            [stage("a"), stage("b", after="c"), stage("c", after="b")],
            "stages.1.after",
            "'b' is after 'c', which is after 'b'",
        ),
        (
            [stage("sft"), stage("rl", after="stf")],
            "stages.1.after",
            "In stage 'rl': Unknown stage 'stf'. Did you mean 'sft'?",
        ),
        ([stage("a"), stage(" a ")], "stages.1.name", "Two stages are called 'a'"),
        ([stage("a", runs=0)], "stages.0.runs", "In stage 'a': Give at least 1"),
        ([stage("a", run=2)], "stages.0.run", "In stage 'a': Unknown key. Did you mean 'runs'?"),
        ([stage("")], "stages.0.name", "Give the stage a name"),
        ([{"name": "a"}], "stages.0.spec", "In stage 'a': This is required"),
        ([stage("a"), stage("b", TRAINING | {"model": "lama"})], "stages.1.spec.model", "In stage 'b': Unknown model"),
        ([stage("a", CHAIN)], "stages.0.spec.kind", "In stage 'a': A chain spec needs no GPUs"),
        ([stage("a", {"kind": "project"})], "stages.0.spec.kind", "In stage 'a': A stage cannot be a project"),
        ([stage("a", SERVING)], "stages.0.days", "In stage 'a': A service has no end"),
        ([stage("a", SERVING, days=1, runs=2)], "stages.0.runs", "In stage 'a': A service has no runs"),
        ([stage("a", days=1)], "stages.0.days", "In stage 'a': This is only for a service"),
        ([stage(n) for n in range(MAX_STAGES + 1)], "stages", "at most 200 stages"),
    ],
)
def test_bad_input_is_named_by_its_stage(stages, field, message):
    assert message in errors(*stages)[field]


@pytest.mark.parametrize(
    "big",
    [TOO_BIG, OFFLINE | {"model": "llama-3.1-405b"}, SERVING | {"model": "llama-3.1-405b"}],
    ids=["run", "offline", "service"],
)
def test_a_stage_that_does_not_fit_is_named_with_its_own_reason(big):
    days = None if "load" in big or big is TOO_BIG else 1
    result = project(stage("small", SHORT), stage("big", big, after="small", days=days))
    assert (result["fits"], result["reason"]) == (False, f"Stage 'big' does not fit. {alone(big)['reason']}")
    assert [each["fits"] for each in result["stages"]] == [True, False]
    json.dumps(result, allow_nan=False)


def test_a_run_wider_than_the_cap_does_not_fit():
    result = project(stage("narrow", OFFLINE), stage("wide", SHORT), max_gpus=4)
    assert result["fits"] is False
    assert result["reason"].startswith("Stage 'wide' needs 8 GPUs at once, and max_gpus is 4.")


def test_a_stage_that_misses_its_deadline_is_named():
    result = project(stage("late", TRAINING | {"deadline_days": 1}), stage("other", SHORT))
    assert (result["fits"], result["meets_target"]) == (True, False)
    assert result["reason"].startswith("Stage 'late' misses its target.")


def test_seconds_keep_their_length_after_ten_thousand_runs_of_months():
    blink = OFFLINE | {"load": {"requests": 1}}
    result = project(stage("long", runs=10_000), stage("blink", blink, after="long"), max_gpus=24)
    assert by_name(result)["long"]["runs_at_once"] == 3
    assert by_name(result)["long"]["days"] == pytest.approx(3334 * alone(TRAINING)["days"])
    assert by_name(result)["blink"]["days"] == pytest.approx(alone(blink)["days"], rel=1e-12, abs=0)
    assert result["critical_path"] == ["long", "blink"]


def test_the_most_stages_are_planned_in_their_order():
    stages = [stage(n, SHORT, after=[n - 1] if n else []) for n in reversed(range(MAX_STAGES))]
    result = project(*stages, max_gpus=8)
    assert result["days"] == pytest.approx(MAX_STAGES * alone(SHORT)["days"])
    assert result["critical_path"] == [str(n) for n in range(MAX_STAGES)]
    jobs = KINDS["project"].stages({"Stages": stages}, result)
    assert [(job.name, job.spec) for job in jobs] == [(str(n), SHORT) for n in range(MAX_STAGES)]


def random_tasks(rng, count, most_runs, days):
    return [
        Task(
            str(n),
            [str(m) for m in range(n) if rng.random() < 1.2 / count],
            rng.randint(1, most_runs),
            rng.randint(1, 4),
            days(),
        )
        for n in range(count)
    ]


def most_held(stretches):
    return max(sum(gpus for start, end, gpus in stretches if start <= day < end) for day, _, _ in stretches)


def shortest_by_brute_force(tasks, max_gpus):
    """Every whole start day and every number of runs at once, for each length in turn."""

    def can_end_by(last_day, placed):
        if len(placed) == len(tasks):
            return True
        task = tasks[len(placed)]
        ready = max((placed[int(name)][1] for name in task.after), default=0)
        for at_once, start in product(range(1, task.runs + 1), range(ready, last_day)):
            end = start + math.ceil(task.runs / at_once) * task.days_per_run
            tried = [*placed, (start, end, at_once * task.gpus_per_run)]
            if end <= last_day and most_held(tried) <= max_gpus and can_end_by(last_day, tried):
                return True
        return False

    return next(last_day for last_day in range(1, 100) if can_end_by(last_day, []))


def test_a_small_schedule_is_as_short_as_brute_force_finds():
    rng = random.Random(1)
    for _ in range(80):
        tasks, max_gpus = random_tasks(rng, 4, 3, lambda: rng.randint(1, 3)), rng.randint(4, 9)
        slots, is_shortest = schedule(tasks, max_gpus)
        assert (length_days(slots), is_shortest) == (shortest_by_brute_force(tasks, max_gpus), True), (tasks, max_gpus)


def test_a_higher_cap_never_lengthens_a_small_project():
    rng = random.Random(2)
    for _ in range(40):
        tasks = random_tasks(rng, 5, 3, lambda: rng.uniform(0.1, 10))
        lengths = [length_days(schedule(tasks, max_gpus).slots) for max_gpus in (*range(4, 16), None)]
        assert all(later <= earlier * (1 + 1e-8) for earlier, later in pairwise(lengths)), tasks


@pytest.mark.parametrize("count", [3, 8, 30])
def test_any_schedule_keeps_its_cap_and_its_order_and_has_a_path_without_gaps(count):
    rng = random.Random(count)
    for _ in range(12):
        tasks, max_gpus = random_tasks(rng, count, 30, lambda: 10 ** rng.uniform(-5, 2)), rng.randint(4, 60)
        slots = schedule(tasks, max_gpus).slots
        assert most_held([(slot.start_day, slot.end_day, slot.gpus) for slot in slots.values()]) <= max_gpus
        assert all(slots[task.name].start_day >= slots[name].end_day for task in tasks for name in task.after)
        assert sum(slots[name].days for name in critical_path(slots)) == pytest.approx(length_days(slots))


def test_a_schedule_that_may_not_be_the_shortest_says_so():
    many = [stage(n, SHORT, runs=1 + n % 5, contingency=n / 37) for n in range(20)]
    doubt = "a shorter one may exist"
    assert doubt in " ".join(project(*many, max_gpus=56)["assumptions"])
    assert doubt not in " ".join(project(*DIAMOND, max_gpus=16)["assumptions"])


def test_the_manuals_example_goes_as_the_manual_says():
    page = (Path(__file__).parents[2] / "docs" / "projects.md").read_text(encoding="utf-8")
    result = costmodel.estimate(read_spec(page.split("```yaml")[1].split("```")[0]))
    assert (result["fits"], result["peak_gpus"], result["stages"][0]["runs_at_once"]) == (True, 512, 6)
    assert result["critical_path"] == ["ablations", "pre-train", "service"]
