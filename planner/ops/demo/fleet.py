"""Builds the demo fleet through the services that users go through."""

import csv
import io
import random
from collections.abc import Iterator
from datetime import datetime

from django.db import transaction

from costmodel.kinds.booking import whole_nodes
from planner.accounts.models import Team, User
from planner.accounts.teams import TeamFields, create_team
from planner.accounts.users import ensure_user
from planner.capacity import decisions
from planner.capacity.access import access_request
from planner.capacity.announcements import page_of
from planner.capacity.filing import Filing, file_request
from planner.capacity.models import Booking, Pool, Request
from planner.capacity.pools import PoolFields, create_pool, update_pool
from planner.capacity.progress.fields import ProgressFields, Reading
from planner.capacity.progress.reports import prepare_progress
from planner.capacity.projects.filing import ProjectFiling, prepare_project
from planner.capacity.usage.importing import import_usage
from planner.capacity.workload.planned import requested_job
from planner.core.moments import DAY, midnight, now
from planner.notifications.models import Notification
from planner.ops.demo import story
from planner.ops.demo.marks import is_first_time, mark
from planner.ops.demo.scenarios import compute_plans_now
from planner.scenarios.access import access_plan
from planner.scenarios.models import Scenario
from planner.scenarios.services import ScenarioFields, create_scenario

JOB_PREFIX = "ridgeline-demo-"
"""Starts the id of each job in the demo's usage, to tell it from a user's jobs in the same pool."""
NOTICE = 4 * DAY
"""How long before its start a past request was filed."""


def seed_fleet() -> None:
    """Adds the demo's teams, pools and requests, once. Never beside real pools, whose reports it would distort."""
    with transaction.atomic():
        if not is_first_time("capacity.pool", "examples") or _is_in_use():
            return
        today, users = midnight(now()), {name: _user(name, role) for name, role in story.ROLES.items()}
        admin = users[story.ADMIN]
        for slug, fields in story.TEAMS.items():
            mark(create_team(user=admin, fields=TeamFields(slug=slug, **fields)))
        pools = [_pool(admin, slug, today) for slug in story.POOLS]
        scenarios = {name: _scenario(users, name) for name in story.SCENARIOS}
        # A booking keeps the rate at which it was granted, so the earlier ones are granted before the prices change.
        earlier = [demo for demo in story.REQUESTS if demo.start_day < story.REPRICING_DAY]
        filed = [(demo, _request(users, demo, scenarios, today)) for demo in earlier]
        pools = [_repriced(admin, pool, today) for pool in pools]
        filed += [(demo, _request(users, demo, scenarios, today)) for demo in story.REQUESTS if demo not in earlier]
        _drop_notifications([request for _, request in filed])
        for pool in pools:
            booked = [(demo, each.booking) for demo, each in filed if each.pool == pool and demo.outcome == "approve"]
            import_usage(user=admin, pool=pool, source=_usage(pool, booked, today), file_name=f"{pool.slug}.csv")
    compute_plans_now(list(scenarios.values()))
    _file_project(_member(users, story.PRETRAINING), scenarios[story.PROJECT], today)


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


def _pool_fields(slug: str, today: datetime, **others: object) -> PoolFields:
    changes = [
        {"gpus": gpus, "start": _day(today, first), "end": _day(today, last), "reason": reason}
        for gpus, first, last, reason in story.SIZE_CHANGES.get(slug, [])
    ]
    return PoolFields.parse(story.POOLS[slug] | {"slug": slug, "size_changes": changes} | others)


def _pool(admin: User, slug: str, today: datetime) -> Pool:
    price = story.EARLIER_PRICES.get(slug, story.POOLS[slug]["usd_per_gpu_hour"])
    return create_pool(user=admin, fields=_pool_fields(slug, today, usd_per_gpu_hour=price))


def _repriced(admin: User, pool: Pool, today: datetime) -> Pool:
    start = today + story.REPRICING_DAY * DAY
    pool = update_pool(user=admin, pool=pool, fields=_pool_fields(pool.slug, today, rate_from=start))
    pool.rates.update(recorded_at=start - NOTICE)
    mark(pool)
    return pool


def _scenario(users: dict[str, User], name: str) -> Scenario:
    team, spec = story.SCENARIOS[name]
    scenario = create_scenario(user=_member(users, team), fields=ScenarioFields(name=name, spec=spec, team=team))
    mark(scenario)
    return scenario


def _request(
    users: dict[str, User], demo: story.DemoRequest, scenarios: dict[str, Scenario], today: datetime
) -> Request:
    fields: dict[str, object] = {
        "team": demo.team,
        "pool": demo.pool,
        "purpose": demo.purpose,
        "submit": demo.outcome != "draft",
    }
    fields |= {"start": _day(today, demo.start_day), "end": _day(today, demo.end_day)}
    if demo.scenario:
        fields |= {"plan": scenarios[demo.scenario].plan_id, "contingency": story.USUAL_CONTINGENCY}
    request = file_request(user=_member(users, demo.team), fields=Filing.parse(fields | demo.others))
    reviewer = users[story.REVIEWER]
    if demo.outcome == "approve":
        decisions.approve(user=reviewer, request=request, approval=decisions.Approval())
    elif demo.outcome not in ("draft", "submit"):
        decisions.move(user=reviewer, request=request, action=demo.outcome, reason=demo.reason)
    if request.start < today:
        request.events.update(at=request.start - NOTICE)
        Request.objects.filter(pk=request.pk).update(created_at=request.start - NOTICE)
    if demo.speed:
        _report(_member(users, demo.team), request, demo.speed * demo.busy, demo.speed)
    mark(request)
    return request


def _report(user: User, request: Request, pace: float, speed: float) -> None:
    """`pace` is the share of its planned steps that the run has done so far."""
    planned = requested_job(request)
    assert planned is not None
    step_time_s = planned.result["step_time_s"]
    steps_done = round(pace * (now() - request.start).total_seconds() / step_time_s)
    fields = ProgressFields(steps_done=steps_done, step_time_s=step_time_s / speed)
    prepare_progress(user=user, request=access_request(user, request.pk), reading=Reading(fields))()


def _file_project(user: User, scenario: Scenario, today: datetime) -> None:
    fields = ProjectFiling.parse({"start": _day(today, story.PROJECT_START_DAY), "submit": True})
    write = prepare_project(user=user, plan=access_plan(user, scenario.plan_id or 0), fields=fields)
    with transaction.atomic():
        requests = write()
        _drop_notifications(requests)
        for request in requests:
            mark(request)


def _drop_notifications(requests: list[Request]) -> None:
    """Nobody is told of made-up requests."""
    Notification.objects.filter(path__in=[page_of(request) for request in requests]).delete()


def _usage(pool: Pool, booked: list[tuple[story.DemoRequest, Booking]], today: datetime) -> bytes:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["id", "team", "start", "end", "gpus"])
    for demo, booking in booked:
        writer.writerows(_daily_jobs(demo, booking, today))
    for account, gpus, *days in story.UNBOOKED.get(pool.slug, []):
        writer.writerow([f"{JOB_PREFIX}{account}", account, *((today + day * DAY).isoformat() for day in days), gpus])
    return table.getvalue().encode()


def _daily_jobs(demo: story.DemoRequest, booking: Booking, today: datetime) -> Iterator[list[object]]:
    chance, start, until = random.Random(demo.purpose), booking.start, min(booking.end or today, today)
    while start < until:
        share = min(demo.busy * chance.uniform(0.9, 1.1), 1)
        gpus = whole_nodes(round(booking.gpus * share), booking.pool.gpus_per_node)
        end = min(start + DAY, until)
        yield [f"{JOB_PREFIX}{booking.request_id}", demo.team, start.isoformat(), end.isoformat(), gpus]
        start = end
