"""A company's last year, at any size, and the addresses that show it.

Each team works in two or three pools. Most of its jobs run inside its bookings, and some outside.
"""

from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from itertools import cycle, islice

import numpy as np
import pandas as pd
from django.test import Client

from planner.accounts.credentials import create_token
from planner.accounts.models import Team, User
from planner.accounts.users import ensure_user
from planner.capacity.imports.bookings import import_bookings
from planner.capacity.models import Import, Pool, Project, Request, Stage, Status
from planner.capacity.usage.importing import import_usage
from planner.core.moments import DAY, midnight, now
from planner.jobs.models import Job
from planner.scenarios.models import Plan, Scenario, Tag
from planner.sweeps.models import Sweep
from tests.support.capacity import act
from tests.support.client import Api, run_jobs
from tests.support.routes import discover, methods_of, path_of
from tests.support.specs import SERVING, TRAINING

YEAR_DAYS, DAYS_AHEAD, DAY_S = 365, 90, 86_400
INSIDE_BOOKINGS = 0.85
MOST_STAGES = 8
MATMUL = {"kind": "matmul", "hardware": "h100-sxm", "m": 64, "n": 4096, "k": 4096}


@dataclass(frozen=True)
class Size:
    scenarios: int
    requests: int
    pools: int
    teams: int
    usage_rows: int
    sweep_points: int
    exports_a_pool: int = 4


def fill(size):
    random, admin = np.random.default_rng(0), Api(ensure_user(username="admin", role="admin"))
    _teams_and_pools(admin, size)
    plan = _scenarios(admin, size)
    places = [
        (f"t{team}", f"p{(team + step) % size.pools}")
        for team in range(size.teams)
        for step in range(min(2 + team % 2, size.pools))
    ]
    filed = max(1, size.requests // 50)
    bookings = _bookings(places, size.requests - 5 * filed, random)
    import_bookings(user=admin.user, source=bookings.to_csv(index=False).encode())
    _requests(admin, places, filed, plan)
    _projects(admin, size)
    for pool in Pool.objects.all():
        jobs = _jobs(bookings[bookings["pool"] == pool.slug], size.usage_rows // size.pools, random)
        for rows in np.array_split(jobs.index, size.exports_a_pool):
            import_usage(user=admin.user, pool=pool, source=jobs.loc[rows].to_csv(sep="|", index=False).encode())


def _teams_and_pools(admin, size):
    for team in range(size.teams):
        members = [ensure_user(username=f"user{team}-{each}").username for each in range(3)]
        budgets = {"budget_gpu_hours": 2e5, "budget_usd": 5e5, "cost_centre": f"CC-{team // 4}"}
        admin.create("teams/", {"slug": f"t{team}", "name": f"Team {team}", "members": members, **budgets})
    today = midnight(now())
    changes = [
        {"gpus": 256, "start": str(today - 100 * DAY), "reason": "Delivery"},
        {"gpus": -64, "start": str(today + 10 * DAY), "end": str(today + 12 * DAY), "reason": "Maintenance"},
    ]
    for pool in range(size.pools):
        hardware = {"accelerator": "h100-sxm", "gpus": 2048, "usd_per_gpu_hour": 2 + pool / 100}
        admin.create("pools/", {"slug": f"p{pool}", "name": f"Pool {pool}", "size_changes": changes, **hardware})


def _scenarios(admin, size):
    """Plans three scenarios and a sweep, and copies all the rest but the project. Returns a plan for training."""
    saved = [admin.save(f"First {spec['kind']}", spec, team="t0") for spec in (TRAINING, SERVING, MATMUL)]
    admin.create("sweeps/", {"scenario": saved[2]["id"], "vary": {"m": list(range(1, size.sweep_points + 1))}})
    run_jobs()
    originals = list(islice(cycle(Plan.objects.order_by("id")), size.scenarios - len(saved) - 1))
    owners = cycle(Team.members.through.objects.values_list("user", "team"))
    scenarios = Scenario.objects.bulk_create(
        _copy(plan.scenario, name=f"Scenario {number}", plan_id=None, author_id=user, team_id=team)
        for number, (plan, (user, team)) in enumerate(zip(originals, owners, strict=False))
    )
    jobs = Job.objects.bulk_create(_copy(plan.job) for plan in originals)
    for scenario, plan, job in zip(scenarios, originals, jobs, strict=True):
        scenario.plan = _copy(plan, scenario_id=scenario.pk, job_id=job.pk)
    Plan.objects.bulk_create((scenario.plan for scenario in scenarios), batch_size=500)
    Scenario.objects.bulk_update(scenarios, ["plan"], batch_size=500)
    Tag.objects.bulk_create(Tag(scenario=each, name=f"project-{each.team_id}") for each in scenarios)
    return saved[0]["plan"]["id"]


def _copy(row, **changes):
    values = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    return type(row)(**values | {"id": None} | changes)


def _bookings(places, count, random):
    """Each team's bookings in a pool follow one another with gaps, from a year ago to some months ahead."""
    first_day, turns, rows = midnight(now()) - YEAR_DAYS * DAY, -(-count // len(places)), []
    turn_days = (YEAR_DAYS + DAYS_AHEAD) / turns
    for number, (team, pool) in enumerate(islice(cycle(places), count)):
        start = first_day + timedelta(days=int((number // len(places) + random.uniform(0, 0.3)) * turn_days))
        end = start + timedelta(days=int(random.uniform(0.4, 0.7) * turn_days))
        rows.append((team, pool, 8 * random.integers(1, 17), start, end, f"Run {number}"))
    return pd.DataFrame(rows, columns=["team", "pool", "gpus", "start", "end", "purpose"])


def _requests(admin, places, count, plan):
    """Files `count` times five: a running booking and its amendment, a cancelled one, and two that wait."""
    today = midnight(now())

    def submitted(place, first_day, last_day):
        window = {"start": str(today + first_day * DAY), "end": str(today + last_day * DAY)}
        body = {"team": place[0], "pool": place[1], "gpus": 8, "plan": plan, "submit": True, **window}
        return admin.create("requests/", body)

    for place in islice(cycle(places), 0, 7 * count, 7):
        running = act(admin, submitted(place, -5, 40), "approve")
        act(
            admin, act(admin, running, "amend", {"gpus": 16, "start": str(today + 20 * DAY), "submit": True}), "approve"
        )
        act(admin, act(admin, submitted(place, 10, 20), "approve"), "cancel")
        submitted(place, 5, 30)
        waiting = submitted(place, 30, 60)
    # Most real requests have a plan, which an imported one lacks.
    workload = Request.objects.get(pk=waiting["id"]).workload
    Request.objects.filter(plan=None).exclude(purpose__endswith="0").update(plan=plan, workload=workload)


def _projects(admin, size):
    """Files one for each pool, with more stages for more teams. Each has a booking, a refusal, and stages that wait."""
    stages = [
        {"name": f"s{number}", "spec": SERVING, "days": 2, "after": [f"s{number - 1}"][:number]}
        for number in range(min(size.teams + 2, MOST_STAGES))
    ]
    plan = admin.save("Project", {"kind": "project", "stages": stages}, team="t0")["plan"]["id"]
    run_jobs()
    for _ in range(size.pools):
        first, second, *_ = admin.create(f"plans/{plan}/requests/", {"submit": True})
        act(admin, first, "reject")
        act(admin, second, "approve")


def _jobs(bookings, count, random):
    """A pool's `sacct` export of the year."""
    last_s = int(midnight(now()).timestamp())
    held = bookings[bookings["start"] < midnight(now())].sample(count, replace=True, random_state=random)
    from_s, to_s = (held[edge].map(pd.Timestamp.timestamp).to_numpy(int) for edge in ("start", "end"))
    is_inside = random.random(count) < INSIDE_BOOKINGS
    from_s = np.where(is_inside, from_s, last_s - YEAR_DAYS * DAY_S)
    to_s = np.where(is_inside, np.minimum(to_s, last_s), last_s)
    start_s = random.integers(from_s, to_s)
    busy_s = np.minimum(random.integers(60, DAY_S // 2, count), to_s - start_s)
    gpus = random.integers(1, held["gpus"].to_numpy() // 2 + 1)
    start, end = (time_s.astype("datetime64[s]").astype(str) for time_s in (start_s, start_s + busy_s))
    columns = {
        "JobIDRaw": np.arange(count) + 1,
        "Account": held["team"].to_numpy(),
        "Submit": start,
        "Start": start,
        "End": end,
        "Elapsed": [f"{each // 3600:02}:{each // 60 % 60:02}:{each % 60:02}" for each in busy_s],
        "AllocTRES": [f"cpu={12 * each},gres/gpu={each},node={-(-each // 8)}" for each in gpus],
    }
    return pd.DataFrame(columns).sort_values("Start")


def admins_client():
    """A client that both the pages and the API let in."""
    admin = User.objects.get(username="admin")
    client = Client(headers={"Authorization": f"Bearer {create_token(user=admin)}", "Host": "localhost"})
    client.force_login(admin)
    return client


# The queries with which a route is asked, where none would be refused or would leave out its heaviest use.
QUERIES = {
    "/": ["", "search=h100+scenario"],
    "/compare/": ["scenarios={compared}"],
    "/sweeps/new/": ["scenario={scenarios}"],
    "/sweeps/new/preview/": ["scenario={scenarios}"],
    "/capacity/options/": ["scenario={scenarios}"],
    "/capacity/": ["", "{year_of_a_page}"],
    "/capacity/teams/": ["", "{year_of_a_page}"],
    "/pools/*/": ["", "{year_of_a_page}"],
    "/requests/new/": ["", "plan={plans}"],
    "/api/v1/plans/": ["", "limit=1000"],
    "/api/v1/scenarios/": ["", "limit=1000"],
    "/api/v1/requests/": ["", "limit=1000"],
    "/api/v1/sweeps/*/points/": ["", "format=csv", "format=xlsx"],
    "/api/v1/reports/plans/": ["", "format=csv", "format=xlsx"],
    "/api/v1/reports/comparison/": ["scenarios={compared}"],
    "/api/v1/reports/requests/": ["", "format=xlsx"],
    "/api/v1/reports/bookings/": ["", "format=xlsx"],
    "/api/v1/reports/utilization/": ["{year}&pool=p0", "{year}&step=week", "{year}&step=month&by=team"],
    "/api/v1/reports/chargeback/": ["{year}&step=month", "{year}&step=month&format=xlsx"],
}
# These show nothing that grows, and need a secret or an object that the fleet lacks.
LEFT_OUT = ("/sign-", "/welcome/", "/calibration/*", "/fits/", "/charts/", "/account/catalog/*/*", "/account/tokens/*")
LEFT_OUT += tuple(f"/api/v1/{name}/*" for name in ("calendar-feed", "calibrations", "clusters", "prices", "replays"))
LEFT_OUT += ("/api/v1/runs/*", "/api/v1/schema/", "/api/v1/pools/*/prometheus/", "/api/v1/requests/*/progress/")
LEFT_OUT += ("/api/v1/webhooks/*", "/api/v1/deliveries/*", "/account/webhooks/*")
# The answers of actions, and of forms that the chosen request's status rules out.
NOT_READABLE = (HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.CONFLICT)


def addresses():
    """Every address that can be read, by a name that is the same at any size."""
    first = Scenario.objects.earliest("id")
    next_month = (midnight(now()).replace(day=1) + 31 * DAY).replace(day=1).date()
    year_before = next_month.replace(year=next_month.year - 1)
    parameters = {
        "scenarios": first.pk,
        "plans": first.plan_id,
        "compared": ",".join(map(str, Scenario.objects.order_by("id").values_list("id", flat=True)[:20])),
        "sweeps": Sweep.objects.get().pk,
        "requests": Request.objects.filter(status=Status.SUBMITTED).earliest("id").pk,
        "projects": Project.objects.earliest("id").pk,
        "stages": Stage.objects.earliest("id").pk,
        "imports": Import.objects.values_list("id", flat=True).first() or 0,
        "users": first.author_id,
        "teams": "t0",
        "pools": "p0",
        "year": f"from={year_before}&to={next_month}",
        "year_of_a_page": f"start={year_before}&end={next_month}",
        "catalog": "accelerators",
        "models": TRAINING["model"],
        **dict.fromkeys(("accelerators", "hardware"), "h100-sxm"),
        **dict.fromkeys(("new", "edit", "estimate"), "training"),
    }
    return {
        f"{route}?{query}".rstrip("?"): f"{path_of(route, parameters)}?{query.format_map(parameters)}"
        for route, view in discover()
        if "GET" in methods_of(view) and not route.startswith(LEFT_OUT)
        for query in QUERIES.get(route, [""])
    }
