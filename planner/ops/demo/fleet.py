"""Builds the demo fleet through the services that users go through."""

import csv
import io
import random
from collections.abc import Iterator
from datetime import datetime

from django.db import transaction

from planner.accounts.models import Team, User
from planner.accounts.teams import TeamFields, create_team
from planner.accounts.users import ensure_user
from planner.capacity import decisions
from planner.capacity.filing import Filing, file_request
from planner.capacity.models import Booking, Pool, Request
from planner.capacity.pools import PoolFields, create_pool
from planner.capacity.terms import whole_nodes
from planner.capacity.usage.importing import import_usage
from planner.core.moments import DAY, midnight, now
from planner.jobs.models import Job
from planner.ops.demo import story
from planner.ops.demo.marks import is_first_time, mark
from planner.ops.demo.scenarios import plan_at_once
from planner.scenarios.models import Scenario
from planner.scenarios.services import ScenarioFields, create_scenario

JOB_PREFIX = "ridgeline-demo-"
"""Of the ids in the demo's usage, which tells it from a user's in the same pool."""
NOTICE = 4 * DAY
"""How long before its start a past request was filed."""


def seed_fleet() -> None:
    """The first time only, and never beside real pools, whose reports it would distort."""
    with transaction.atomic():
        if not is_first_time("capacity.pool", "examples") or _is_in_use():
            return
        today, users = midnight(now()), {name: _user(name, role) for name, role in story.ROLES.items()}
        admin = users[story.ADMIN]
        for slug, fields in story.TEAMS.items():
            mark(create_team(user=admin, fields=TeamFields(slug=slug, **fields)))
        pools = [_pool(admin, slug, today) for slug in story.POOLS]
        scenarios = {name: _scenario(users, name) for name in story.SCENARIOS}
        filed = [(ask, _request(users, ask, scenarios, today)) for ask in story.ASKS]
        # Real reviewers get no mail about made-up requests.
        Job.objects.filter(event__request__in=[request for _, request in filed]).delete()
        for pool in pools:
            booked = [(ask, each.booking) for ask, each in filed if each.pool == pool and ask.outcome == "approve"]
            import_usage(user=admin, pool=pool, source=_usage(booked, today))
    plan_at_once(list(scenarios.values()))


def _is_in_use() -> bool:
    teams, users = Team.objects.filter(slug__in=story.TEAMS), User.objects.filter(username__in=story.ROLES)
    return Pool.objects.exists() or teams.exists() or users.exists()


def _user(name: str, role: str) -> User:
    user = ensure_user(username=name, role=role)
    user.is_active = False
    user.save()
    mark(user)
    return user


def _member(users: dict[str, User], team: str) -> User:
    return users[story.TEAMS[team]["members"][0]]


def _day(today: datetime, number: int | None) -> datetime | None:
    return None if number is None else today + number * DAY


def _pool(admin: User, slug: str, today: datetime) -> Pool:
    changes = [
        {"gpus": gpus, "start": _day(today, first), "end": _day(today, last), "reason": reason}
        for gpus, first, last, reason in story.SIZE_CHANGES.get(slug, [])
    ]
    pool = create_pool(user=admin, fields=PoolFields.parse(story.POOLS[slug] | {"slug": slug, "size_changes": changes}))
    mark(pool)
    return pool


def _scenario(users: dict[str, User], name: str) -> Scenario:
    team, spec = story.SCENARIOS[name]
    scenario = create_scenario(user=_member(users, team), fields=ScenarioFields(name=name, spec=spec, team=team))
    mark(scenario)
    return scenario


def _request(users: dict[str, User], ask: story.Ask, scenarios: dict[str, Scenario], today: datetime) -> Request:
    fields: dict[str, object] = {
        "team": ask.team,
        "pool": ask.pool,
        "purpose": ask.purpose,
        "submit": ask.outcome != "draft",
    }
    fields |= {"start": _day(today, ask.start_day), "end": _day(today, ask.end_day)}
    if ask.scenario:
        fields |= {"plan": scenarios[ask.scenario].plan_id, "contingency": story.USUAL_CONTINGENCY}
    request = file_request(user=_member(users, ask.team), fields=Filing.parse(fields | ask.others))
    reviewer = users[story.REVIEWER]
    if ask.outcome == "approve":
        decisions.approve(user=reviewer, request=request, approval=decisions.Approval())
    elif ask.outcome not in ("draft", "submit"):
        decisions.move(user=reviewer, request=request, action=ask.outcome, reason=ask.reason)
    if request.start < today:
        request.events.update(at=request.start - NOTICE)
        Request.objects.filter(pk=request.pk).update(created_at=request.start - NOTICE)
    mark(request)
    return request


def _usage(booked: list[tuple[story.Ask, Booking]], today: datetime) -> bytes:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["id", "team", "start", "end", "gpus"])
    for ask, booking in booked:
        writer.writerows(_daily_jobs(ask, booking, today))
    return table.getvalue().encode()


def _daily_jobs(ask: story.Ask, booking: Booking, today: datetime) -> Iterator[list[object]]:
    chance, start, until = random.Random(ask.purpose), booking.start, min(booking.end or today, today)
    while start < until:
        share = min(ask.busy * chance.uniform(0.9, 1.1), 1)
        gpus = whole_nodes(round(booking.gpus * share), booking.pool.gpus_per_node)
        end = min(start + DAY, until)
        yield [f"{JOB_PREFIX}{booking.request_id}", ask.team, start.isoformat(), end.isoformat(), gpus]
        start = end
