"""Any chain of bookings, amendments, corrections, prices, imports and undoing leaves the ledger as the hour model does.

Everything goes through the API. After each step the reports must agree with the model, and at the end of each chain
the pages, workbooks and exports too.
"""

import copy
import io
import re
from collections import Counter, defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import count
from urllib.parse import urlencode

import pytest
import yaml
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from icalendar import Calendar
from openpyxl import load_workbook

from tests.ledger.hour_model import HOURS, POOL_GPUS, HourModel, SheetRow, UsageFile
from tests.support.capacity import POOL, act
from tests.support.capacity_pages import signed_in, text
from tests.support.locks import rolled_back

FIRST_HOUR = datetime(2030, 3, 30, tzinfo=UTC)
"""Two days before a month and a quarter end."""
TEAMS = ("Ants", "Bees")
FIGURES = (
    *("booked_gpu_hours", "used_gpu_hours", "idle_gpu_hours", "unbooked_gpu_hours", "unmeasured_gpu_hours"),
    *("booked_usd", "idle_usd", "unbooked_usd", "charged_usd"),
)
JOBS = {f"job-{n}": (TEAMS[n % 2], range(7 * n, 7 * n + 5 + 4 * (n % 5))) for n in range(10)}

teams, gpu_counts, choices = st.sampled_from(TEAMS), st.integers(1, 5), st.integers(0, 20)
offsets, lengths = st.integers(-6, 24), st.integers(1, 36)
endings = st.sampled_from(["void", "cancel", "release"])


def at(hour):
    return FIRST_HOUR + timedelta(hours=hour)


def iso(hour):
    return f"{at(hour):%Y-%m-%dT%H:%M:%SZ}"


def hour_of(moment):
    return (moment - FIRST_HOUR) // timedelta(hours=1)


def window(hours):
    return {"start": iso(hours.start), "end": iso(hours.stop)}


def amendable(model):
    return [
        request
        for request, held in model.bookings.items()
        if held.status == "approved" and max(held.hours) >= model.now
    ]


def pick(things, choice):
    """Counts from the newest, so that the simplest choices make the longest chains."""
    return list(things)[-1 - choice % len(things)]


class Ledger(RuleBasedStateMachine):
    def __init__(self, admin, clock, seen):
        super().__init__()
        self.chain = ExitStack()
        self.chain.enter_context(rolled_back())
        self.api, self.clock, self.seen, self.model, self.serials = admin, clock, seen, HourModel(), count()
        self.names = {team: [team.lower()] for team in TEAMS}
        self.sheet_ids = {}
        clock(iso(self.model.now))
        admin.create("pools/", POOL | {"gpus": POOL_GPUS})
        for team in TEAMS:
            admin.create("teams/", {"slug": self.slug(team), "name": team, "budget_usd": 500, "budget_period": "year"})

    def teardown(self):
        with self.chain:
            self.pages_agree()
            self.workbooks_agree()
            self.exports_agree()

    def slug(self, team):
        return self.names[team][-1]

    def hours_from_now(self, offset, length):
        start = min(max(self.model.now + offset, 0), len(HOURS) - 1)
        return range(start, min(start + length, len(HOURS)))

    def both(self, name, response, change):
        """Makes a change in the model too, which must allow it exactly if the API did."""
        changed = copy.deepcopy(self.model)
        is_allowed = change(changed)
        assert response.status_code == (200 if is_allowed else 409), response.content
        self.seen[name, is_allowed] += 1
        if is_allowed:
            self.model = changed
        return is_allowed

    def decide(self, name, request, change):
        if not self.both(name, self.api.post(f"requests/{request['id']}/approve/"), change):
            act(self.api, request, "withdraw")

    @initialize(teams=st.tuples(teams, teams), gpus=st.integers(1, 3), length=lengths)
    def start_with_bookings(self, teams, gpus, length):
        """So that amending, correcting and ending are open to a chain from its first step."""
        self.import_a_booking(teams[0], 1, -1, length + 1)
        self.book(teams[1], gpus, 0, length)

    @rule(hours=st.integers(1, 12))
    def wait(self, hours):
        self.model.now = min(self.model.now + hours, len(HOURS) - 2)
        self.clock(iso(self.model.now))

    @rule(team=teams, gpus=gpu_counts, offset=st.integers(0, 6), length=lengths, then=st.none() | endings)
    def book(self, team, gpus, offset, length, then=None):
        hours = self.hours_from_now(offset, length + 12)
        asked = {"team": self.slug(team), "pool": "atlas", "gpus": gpus, "submit": True} | window(hours)
        request = self.api.create("requests/", asked)
        self.decide("book", request, lambda m: m.book(request["id"], team, gpus, hours, m.rates[m.now]))
        if then:
            self.end(0, then)

    @precondition(lambda self: amendable(self.model))
    @rule(
        choice=choices,
        terms=st.lists(st.tuples(gpu_counts, offsets, lengths), min_size=1, max_size=3),
        then=st.none() | endings,
    )
    def amend(self, choice, terms, then):
        """Amends and may end at once, since few chains would get that far by single steps."""
        for gpus, offset, length in terms:
            old, hours = pick(amendable(self.model), choice), self.hours_from_now(offset, length + 6)
            request = act(self.api, {"id": old}, "amend", {"gpus": gpus, "submit": True} | window(hours))
            is_postponed = self.model.bookings[old].starts_after(self.model.now) and self.follows_a_running_one(old)
            name = "move an amendment" if is_postponed else "amend"
            self.decide(name, request, lambda m: m.amend(old, request["id"], gpus, hours))  # noqa: B023
        if then:
            self.end(0, then)

    def follows_a_running_one(self, request):
        series, now = self.model.bookings[request].series, self.model.now
        others = (held for other, held in self.model.bookings.items() if other != request)
        return any(held.series == series and held.runs_at(now) for held in others)

    @precondition(lambda self: self.model.bookings)
    @rule(choice=choices, action=endings)
    def end(self, choice, action):
        request = pick(self.model.bookings, choice)
        response = self.api.post(f"requests/{request}/{action}/", {"reason": "Plans changed"})
        name = "void" if action == "void" else "cancel"
        label = "call off an amendment" if self.follows_a_running_one(request) else name
        self.both(label, response, lambda m: getattr(m, name)(request))

    @rule(rate=st.sampled_from([0.25, 2.0, 3.5, 12.34]))
    def change_the_price(self, rate):
        assert self.api.patch("pools/atlas/", {"usd_per_gpu_hour": rate}).status_code == 200
        self.model.set_rate(rate)

    @rule(team=teams)
    def rename(self, team):
        slug = f"{team.lower()}-{next(self.serials)}"
        assert self.api.patch(f"teams/{self.slug(team)}/", {"slug": slug}).status_code == 200
        self.names[team].append(slug)

    @rule(
        gpus=st.dictionaries(st.sampled_from(list(JOBS)), gpu_counts, min_size=1, max_size=5),
        start=st.integers(0, 60),
        length=lengths,
        choice=choices,
        zone=st.sampled_from([("UTC", 0), ("Asia/Tokyo", 9)]),
        then_undo=st.booleans(),
    )
    def import_usage(self, gpus, start, length, choice, zone, then_undo):
        """The same jobs come again and again, with other GPUs, in another time zone and under a former name."""
        jobs, covered = {name: (*JOBS[name], each) for name, each in gpus.items()}, range(start, start + length)
        rows = [
            f"{name},{pick(self.names[team], choice)},{iso(hours.start + zone[1])[:-1]},"
            f"{iso(hours.stop + zone[1])[:-1]},{each}"
            for name, (team, hours, each) in jobs.items()
        ]
        query = urlencode({"timezone": zone[0], "from": iso(covered.start), "to": iso(covered.stop)})
        response = self.api.post(f"pools/atlas/usage/?{query}", "\n".join(["id,team,start,end,gpus", *rows]))
        assert response.status_code == 200, response.content
        self.model.files[response.json()["id"]] = UsageFile(covered, jobs)
        if then_undo:
            self.undo_usage(choice)

    @precondition(lambda self: self.model.files)
    @rule(choice=choices)
    def undo_usage(self, choice):
        record = pick(self.model.files, choice)
        self.both("undo usage", self.api.post(f"imports/{record}/undo/"), lambda m: bool(m.files.pop(record)))

    def send_sheet(self, sheet_id, team, gpus, hours):
        row = f"{sheet_id},{self.slug(team)},atlas,{gpus},{iso(hours.start)},{iso(hours.stop)}"
        return self.api.post("bookings/import/", f"id,team,pool,gpus,start,end\n{row}")

    def is_booked_already(self, team, gpus, hours):
        """Such a row would be taken for that booking."""
        return any((held.team, held.gpus, held.granted) == (team, gpus, hours) for held in self.model.bookings.values())

    @rule(team=teams, gpus=gpu_counts, offset=st.integers(-24, 6), length=lengths)
    def import_a_booking(self, team, gpus, offset, length):
        hours, sheet_id = self.hours_from_now(offset, length), f"B-{next(self.serials)}"
        if self.is_booked_already(team, gpus, hours):
            return
        response = self.send_sheet(sheet_id, team, gpus, hours)
        request = max((row["request_id"] for row in self.api.read("reports/requests/")), default=0)
        made = request if response.status_code == 200 else -1
        if self.both("import a booking", response, lambda m: m.book(made, team, gpus, hours, m.rates[hours.start])):
            self.model.sheets[response.json()["id"]], self.sheet_ids[made] = SheetRow(made, None), sheet_id

    def correctable(self):
        return [request for request in self.sheet_ids if self.model.bookings[request].status == "approved"]

    @precondition(correctable)
    @rule(choice=choices, gpus=gpu_counts, offset=st.integers(-24, 6), length=lengths, then_undo=st.booleans())
    def correct_a_booking(self, choice, gpus, offset, length, then_undo):
        request, hours = pick(self.correctable(), choice), self.hours_from_now(offset, length)
        held = self.model.bookings[request]
        if self.is_booked_already(held.team, gpus, hours):
            return
        response = self.send_sheet(self.sheet_ids[request], held.team, gpus, hours)
        if self.both("correct a booking", response, lambda m: m.correct(request, gpus, hours)):
            self.model.sheets[response.json()["id"]] = SheetRow(request, (held.gpus, held.granted))
        if then_undo:
            self.undo_a_sheet(choice)

    @precondition(lambda self: self.model.sheets)
    @rule(choice=choices)
    def undo_a_sheet(self, choice):
        record = pick(self.model.sheets, choice)
        self.both("undo a sheet", self.api.post(f"imports/{record}/undo/"), lambda m: m.undo_sheet(record))

    def sums(self, key):
        """The model's figures, summed by `key(hour, team)`. Keys with no hours are left out."""
        sums = defaultdict(Counter)
        for (hour, team), figures in self.model.entries()[0].items():
            if any(figures.values()):
                sums[key(hour, team)].update(figures)
        return sums

    @invariant()
    def chargeback_agrees(self):
        rows = self.api.read(f"reports/chargeback/?from={iso(0)}&to={iso(len(HOURS))}&step=day")
        expected = self.sums(lambda hour, team: (iso(hour // 24 * 24), self.slug(team)))
        assert {(row["time"], row["team"]) for row in rows} == set(expected)
        for row in rows:
            figures = expected[row["time"], row["team"]]
            assert [row[name] for name in FIGURES] == pytest.approx([figures[name] for name in FIGURES], abs=0.0051)

    @invariant()
    def bookings_agree(self):
        rows, usage = self.api.read("reports/bookings/"), self.model.entries()[1]
        assert {row["request_id"] for row in rows} == set(self.model.bookings)
        for row in rows:
            held, used = self.model.bookings[row["request_id"]], usage[row["request_id"]]
            start, end = (hour_of(datetime.fromisoformat(row[edge])) for edge in ("start", "end"))
            assert (row["status"], row["gpus"], set(range(start, end))) == (held.status, held.gpus, held.hours)
            assert [row["cost_usd"], row["measured_gpu_hours"], row["used_gpu_hours"]] == pytest.approx(
                [held.gpus * len(held.hours) * held.rate, used["measured_gpu_hours"], used["used_gpu_hours"]], abs=1e-4
            )

    @invariant()
    def budgets_and_utilization_agree(self):
        by_team, by_hour = self.sums(lambda _, team: team), self.sums(lambda hour, _: hour)
        for row in self.api.read("reports/teams/"):
            assert row["left_usd"] == pytest.approx(500 - by_team[row["name"]]["charged_usd"])
        rows = self.api.read(f"reports/utilization/?from={iso(0)}&to={iso(len(HOURS))}&step=hour")
        for name in ("booked_gpu_hours", "used_gpu_hours"):
            assert [row[name] for row in rows] == pytest.approx([by_hour[hour][name] for hour in HOURS])

    def pages_agree(self):
        site, by_team = signed_in(self.api), self.sums(lambda _, team: team)
        statement = text(site.get("/capacity/chargeback/?start=2030-03&end=2030-04"))
        charged = sum(figures["charged_usd"] for figures in by_team.values())
        assert (f"Charged ${charged:,.2f}" if by_team else "Nothing to charge") in statement
        teams_page = text(site.get("/capacity/teams/?start=2030-03-01&end=2030-05-01"))
        for team, figures in by_team.items():
            hours = [figures["booked_gpu_hours"], 0, figures["used_gpu_hours"], figures["unbooked_gpu_hours"]]
            assert f"{team} {' '.join(f'{each:,}' for each in hours)} ${figures['charged_usd']:,.2f}" in teams_page
        for request, held in self.model.bookings.items():
            if held.hours:
                cost = held.gpus * len(held.hours) * held.rate
                assert f"Cost ${cost:,.2f} at" in text(site.get(f"/requests/{request}/"))

    def workbooks_agree(self):
        expected = self.sums(lambda hour, team: (self.slug(team), at(hour).month))
        charged = {key: pytest.approx(figures["charged_usd"]) for key, figures in expected.items()}
        report = self.api.get("reports/chargeback/?from=2030-03-01&to=2030-05-01&format=xlsx")
        names, *cells = load_workbook(io.BytesIO(report.content)).active.values
        rows = [dict(zip(names, row, strict=True)) for row in cells]
        assert {(row["team"], row["time"].month): row["charged_usd"] for row in rows} == charged
        statement = signed_in(self.api).get("/capacity/chargeback/?start=2030-03&end=2030-04&format=xlsx")
        detail = load_workbook(io.BytesIO(statement.content))["Detail"].values
        assert {(row[2], row[0].month): row[-1] for row in detail if isinstance(row[0], datetime)} == charged

    def exports_agree(self):
        now, bookings = self.model.now, self.model.bookings
        creates = re.findall(
            r"^TZ=UTC scontrol create reservation ReservationName=cap-(\d+) StartTime=(\S+) EndTime=(\S+) .*gpu=(\d)",
            self.api.get("exports/slurm/").text,
            re.MULTILINE,
        )
        assert {int(request): (start, end, int(gpus)) for request, start, end, gpus in creates} == {
            request: (iso(min(left))[:-1] if min(left) > now else "now", iso(max(left) + 1)[:-1], held.gpus)
            for request, held in bookings.items()
            if (left := [hour for hour in held.hours if hour >= now])
        }

        queues = [
            each for each in yaml.safe_load_all(self.api.get("exports/kueue/").text) if "cohortName" in each["spec"]
        ]
        quotas = {
            queue["metadata"]["name"]: queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][2]["nominalQuota"]
            for queue in queues
        }
        running = self.sums(lambda hour, team: (hour, team))
        for team in TEAMS:
            assert quotas.get(self.slug(team), 0) == running[now, team]["booked_gpu_hours"]

        by_series = defaultdict(set)
        for held in bookings.values():
            by_series[held.series] |= held.hours
        assert {
            int(event["uid"].split("-")[1]): (hour_of(event.start), hour_of(event.end))
            for event in Calendar.from_ical(self.api.get("exports/ical/").content).events
            if event["status"] == "CONFIRMED"
        } == {series: (min(hours), max(hours) + 1) for series, hours in by_series.items() if hours}


@pytest.mark.long
def test_the_ledger_agrees_with_the_hour_model(admin, clock):
    seen = Counter()
    run_state_machine_as_test(
        lambda: Ledger(admin, clock, seen),
        settings=settings(
            max_examples=40,
            stateful_step_count=30,
            deadline=None,
            derandomize=True,
            suppress_health_check=list(HealthCheck),
        ),
    )
    rare = ("move an amendment", "call off an amendment", "void", "correct a booking", "undo a sheet", "undo usage")
    assert all(seen[name, True] for name in rare), seen
