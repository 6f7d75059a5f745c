"""The allocation's schedule on small random queues, against a count of every hour."""

import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from planner.capacity.allocation.schedule import Ask, Size, Standing, schedule
from planner.capacity.levels import Level

HOUR, HORIZON, POOL_GPUS = 3600, 120, 8
CASES = 150


def random_case(seed):
    """A pool with bookings and maintenance, and up to seven requests. Some may shrink, or be in a capped project."""
    dice = random.Random(seed)
    free = [POOL_GPUS] * HORIZON
    for _ in range(dice.randint(0, 3)):
        start, gpus = dice.randint(0, 10), dice.randint(1, 5)
        for hour in range(start, dice.choice([start + 3, start + 8, HORIZON])):
            free[hour] -= gpus
    asks = []
    for request in range(1, dice.randint(2, 8)):
        gpus, hours = dice.randint(1, POOL_GPUS + 1), dice.randint(1, 5)
        sizes = [Size(gpus, math.inf if dice.random() < 0.08 else hours * HOUR)]
        if sizes[0].duration_s < math.inf and gpus > 1 and dice.random() < 0.5:
            sizes.append(Size(gpus // 2, 2 * hours * HOUR))
        stages = [each.request for each in asks if each.project] if dice.random() < 0.4 else None
        project = {} if stages is None else {"project": 1, "after": dice.sample(stages, min(len(stages), 1))}
        asks.append(Ask(request, dice.randint(1, 3), dice.randint(0, 2), dice.randint(0, 8) * HOUR, sizes, **project))
    level = Level.of(
        [(hour * HOUR, (hour + 1) * HOUR if hour + 1 < HORIZON else math.inf, gpus) for hour, gpus in enumerate(free)]
    )
    cap = dice.randint(4, 12)
    shares, weights = ({team: dice.choice(values) for team in (1, 2, 3)} for values in ([0, 0, 10], [1, 1, 2]))
    return asks, Standing(level, shares, weights, {1: Level.of([(-math.inf, math.inf, cap)])}), free, cap


def hours_of(start_s, end_s):
    return range(int(start_s // HOUR), int(min(end_s / HOUR, HORIZON)))


def held(outcomes):
    gpus = Counter()
    for slot in (each.slot for each in outcomes if each.slot):
        gpus.update(dict.fromkeys(hours_of(slot.start_s, slot.end_s), slot.gpus))
    return gpus


def every_slot(ask, beside, free, cap, ends_s):
    """Each start and size at which it would fit beside these grants."""
    taken, in_project = held(beside), held(each for each in beside if each.ask.project)
    room = [
        min(free[hour] - taken[hour], cap - in_project[hour] if ask.project else math.inf) for hour in range(HORIZON)
    ]
    ready_s = max([ask.start_s, *(ends_s[each] for each in ask.after)])
    for start_s in range(0, (HORIZON - 15) * HOUR, HOUR):
        for gpus, duration_s in ask.sizes:
            if start_s >= ready_s and all(room[hour] >= gpus for hour in hours_of(start_s, start_s + duration_s)):
                yield start_s, start_s + duration_s, gpus


@pytest.fixture(scope="module")
def cases():
    return [(*case, schedule(*case[:2])) for case in map(random_case, range(CASES))]


def test_the_cases_have_every_outcome(cases):
    placed = [each for *_, outcomes in cases for each in outcomes]
    assert sum(each.slot is None for each in placed) > 20
    assert sum(bool(each.slot and each.slot.start_s > each.ready_s) for each in placed) > 20
    assert sum(bool(each.slot and each.slot.gpus < each.ask.sizes[0].gpus) for each in placed) > 20
    assert sum(each.is_capped for each in placed) > 5
    assert sum(each.priority > each.ask.priority for each in placed) > 5


def test_no_hour_is_overbooked_and_projects_keep_their_order_and_cap(cases):
    for _, _, free, cap, outcomes in cases:
        assert all(gpus <= free[hour] for hour, gpus in held(outcomes).items())
        assert all(gpus <= cap for gpus in held(each for each in outcomes if each.ask.project).values())
        slots = {each.ask.request: each.slot for each in outcomes}
        for each in outcomes:
            if each.slot:
                assert each.slot.start_s >= max([each.ask.start_s, *(slots[one].end_s for one in each.ask.after)])


def test_each_request_has_the_soonest_end_that_those_of_its_priority_or_higher_leave_it(cases):
    for _, _, free, cap, outcomes in cases:
        ends_s = {each.ask.request: each.slot.end_s if each.slot else math.inf for each in outcomes}
        for turn, each in enumerate(outcomes):
            assert all(earlier.priority >= each.priority for earlier in outcomes[:turn])
            slots = every_slot(each.ask, outcomes[:turn], free, cap, ends_s)
            assert each.slot == min(slots, key=lambda slot: (slot[1], -slot[2], slot[0]), default=None)


def test_taking_away_the_lower_priorities_changes_nothing_for_the_rest(cases):
    for asks, standing, _, _, outcomes in cases:
        for least in (1, 2):
            kept = {each.ask.request: each.slot for each in outcomes if each.priority >= least}
            alone = schedule([ask for ask in asks if ask.request in kept], standing)
            assert {each.ask.request: each.slot for each in alone} == kept


def turns(teams, *, shares=(), **weights):
    """The teams' turns, where each request takes the whole pool for an hour."""
    asks = [Ask(number, team, 1, 0, [Size(8, HOUR)]) for number, team in enumerate(teams)]
    standing = Standing(Level.of([(0, math.inf, 8)]), dict(shares), dict.fromkeys(teams, 1) | weights)
    return "".join(each.ask.team for each in schedule(asks, standing))


def test_teams_are_ranked_again_after_each_grant():
    assert turns("aaabbb") == "ababab"
    assert turns("aaabbb", shares={"a": 16}) == "bbabaa"
    # Three of b's hours weigh as one of a's, and a tie goes to the greater weight.
    assert turns("aaabbbbbb", b=3) == "babbbabba"


def test_a_stage_that_is_left_out_lends_no_priority():
    first = Ask(1, 1, 0, 0, [Size(8, HOUR)])
    asks = [first, replace(first, request=2, priority=1), replace(first, request=3, priority=2, after=[1])]
    standing = Standing(Level.of([(0, math.inf, 8)]), {}, {1: 1})
    assert [each.ask.request for each in schedule(asks, standing)] == [1, 3, 2]
    asks[2] = replace(asks[2], barred="No.")
    assert [each.ask.request for each in schedule(asks, standing)] == [2, 1, 3]
