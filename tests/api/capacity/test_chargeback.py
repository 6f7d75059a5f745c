"""Hours and dollars in the ledger, and that the past keeps them. The pool costs $2 a GPU-hour."""

import pytest

from tests.support.capacity import POOL, act, booked, column, day, submitted, upload
from tests.support.client import refusal

HOURS = ("booked_gpu_hours", "used_gpu_hours", "idle_gpu_hours", "unbooked_gpu_hours")
USD = ("booked_usd", "idle_usd", "unbooked_usd", "charged_usd")
SPRING = "reports/chargeback/?from=2030-01-01&to=2030-07-01"


def ran(admin, *jobs, pool="atlas"):
    upload(admin, "\n".join(["team,start,end,gpus", *jobs]), f"pools/{pool}/usage/")


def figures(row):
    return [row[name] for name in (*HOURS, *USD)]


def charged(api, query=""):
    return {(row["team"], row["pool"]): row["charged_usd"] for row in api.read(SPRING + query)}


def test_use_within_above_and_after_a_booking(admin):
    booked(admin)
    ran(admin, "pretraining,2030-03-01,2030-03-05,16", "pretraining,2030-03-10,2030-03-12,40")
    (row,) = admin.read(SPRING)
    assert (row["time"], row["team"], row["pool"]) == (day(1), "pretraining", "atlas")
    within, unbooked = 16 * 96 + 32 * 24, 8 * 24 + 40 * 24
    idle = 7680 - within
    assert figures(row) == [
        7680,
        within + unbooked,
        idle,
        unbooked,
        15360,
        2 * idle,
        2 * unbooked,
        15360 + 2 * unbooked,
    ]


def test_months_split_a_booking_and_hours_with_no_import_are_charged_but_not_idle(admin):
    admin.patch("teams/pretraining/", {"cost_centre": "R&D 4410"})
    booked(admin, gpus=8, start="2030-03-30", end="2030-04-04")
    ran(admin, "pretraining,2030-03-31,2030-04-02,2")
    march, april = admin.read(SPRING)
    assert figures(march) == [384, 48, 144, 0, 768, 288, 0, 768]
    assert figures(april) == [576, 48, 144, 0, 1152, 288, 0, 1152]
    assert column([march, april], "unmeasured_gpu_hours") == [192, 384]
    assert march["cost_centre"] == "R&D 4410"


def test_a_window_may_cut_an_hour(admin):
    booked(admin, gpus=8)
    ran(admin, "pretraining,2030-03-01,2030-03-03,12")
    (row,) = admin.read("reports/chargeback/?from=2030-03-01T22:30&to=2030-03-02T01:15")
    assert figures(row) == [22, 33, 0, 11, 44, 0, 22, 66]


def test_usage_that_no_team_has_is_charged_apart(admin):
    ran(admin, "visitors,2030-03-01,2030-03-02,1", "pretraining,2030-03-01,2030-03-02,2")
    assert charged(admin) == {("(unassigned)", "atlas"): 48, ("pretraining", "atlas"): 96}
    assert charged(admin, "&team=pretraining") == {("pretraining", "atlas"): 96}


def test_dollars_are_whole_cents_that_add_up(admin):
    admin.patch("pools/atlas/", {"usd_per_gpu_hour": 1.005})
    booked(admin, gpus=1, end="2030-03-01T01:00")
    ran(admin, "pretraining,2030-03-01T01:00,2030-03-01T02:00,1")
    assert figures(admin.read(SPRING)[0])[4:] == [1.01, 0, 1.01, 2.02]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("step=fortnight", "step"),
        ("from=2030-03-02&to=2030-03-01", "to"),
        ("team=x", "team"),
        ("from=1999-01-01", "from"),
    ],
)
def test_a_bad_question_is_named(admin, query, field):
    assert field in refusal(admin.get(f"reports/chargeback/?{query}"))


def test_the_default_windows_work_however_many_rows_they_have(admin, settings):
    settings.REPORT_MAX_ROWS = 200
    admin.create("teams/", {"slug": "evals", "name": "Evals"})
    assert len(admin.read("reports/utilization/?by=team")) == 2 * 120
    refusal(admin.get("reports/utilization/?by=team&from=2030-01-01&to=2030-07-01"))


def test_the_past_keeps_its_rate(admin, clock):
    old = booked(admin)
    ran(admin, "pretraining,2030-03-11,2030-03-12,1")
    clock(day(20))
    rates = admin.patch("pools/atlas/", {"usd_per_gpu_hour": 3}).json()["rates"]
    assert [(rate["start"], rate["usd_per_gpu_hour"]) for rate in rates] == [(None, 2), (day(20), 3)]
    assert charged(admin) == {("pretraining", "atlas"): (7680 + 24) * 2}
    booked(admin, gpus=8, start=day(21), end=day(22))
    ran(admin, "pretraining,2030-03-22,2030-03-23,1")
    assert charged(admin) == {("pretraining", "atlas"): (7680 + 24) * 2 + (192 + 24) * 3}
    assert column(admin.read("reports/bookings/"), "cost_usd") == [15360, 576]
    assert admin.read(f"requests/{old['id']}/check/")["cost_usd"] == 15360


def test_a_rate_can_be_dated_ahead_or_back_and_bookings_keep_theirs(admin, clock):
    booked(admin)
    ran(admin, "pretraining,2030-03-11,2030-03-13,1")
    admin.patch("pools/atlas/", {"usd_per_gpu_hour": 5, "rate_from": "2030-04-01"})
    admin.patch("pools/atlas/", {"name": "Atlas 2"})
    assert admin.read("reports/pools/")[0]["usd_per_gpu_hour"] == 2
    booked(admin, gpus=1, start="2030-04-01", end="2030-04-02")
    clock(day(20))
    admin.patch("pools/atlas/", {"usd_per_gpu_hour": 4, "rate_from": day(12)})
    assert column(admin.read(SPRING), "charged_usd") == [15360 + 24 * 2 + 24 * 4, 24 * 5]


def test_a_pool_follows_its_catalog_price_from_the_day_that_it_changes(admin, clock):
    admin.create("prices/", {"key": "deal", "accelerator": "h100-sxm", "usd_per_gpu_hour": 1.5, "basis": "reserved"})
    admin.create("pools/", POOL | {"slug": "rented", "usd_per_gpu_hour": None, "price": "deal"})
    booked(admin, pool="rented")
    ran(admin, "pretraining,2030-03-11,2030-03-12,1", pool="rented")
    clock(day(20))
    admin.patch("prices/deal/", {"usd_per_gpu_hour": 9})
    assert charged(admin) == {("pretraining", "rented"): (7680 + 24) * 1.5}
    assert admin.read("reports/pools/?pool=rented")[0]["usd_per_gpu_hour"] == 9


def test_other_quotes_do_not_move_the_past_of_a_pool_at_list_price(admin, clock):
    admin.create("pools/", POOL | {"slug": "listed", "usd_per_gpu_hour": None})
    booked(admin, pool="listed")
    ran(admin, "pretraining,2030-03-11,2030-03-12,1", pool="listed")
    clock(day(20))
    before, rate = charged(admin), admin.read("reports/pools/?pool=listed")[0]["usd_per_gpu_hour"]
    quotes = "".join(f"quote-{n},h100-sxm,50,on_demand,cloud-{n}\n" for n in range(30))
    upload(admin, f"key,accelerator,usd_per_gpu_hour,basis,provider\n{quotes}", "catalog/import/")
    assert admin.read("reports/pools/?pool=listed")[0]["usd_per_gpu_hour"] == 50 > rate
    assert charged(admin) == before


def test_a_pool_with_no_price_has_no_dollars_until_it_gets_one(admin):
    sheet = admin.read("accelerators/h100-sxm/") | {"key": "prototype"}
    admin.create("accelerators/", sheet)
    admin.create("pools/", POOL | {"slug": "lab", "accelerator": "prototype", "usd_per_gpu_hour": None})
    booked(admin, pool="lab")
    assert figures(admin.read(SPRING)[0]) == [7680, 0, 0, 0, None, None, None, None]
    admin.patch("pools/lab/", {"usd_per_gpu_hour": 1})
    assert charged(admin) == {("pretraining", "lab"): 7680}


def test_a_booking_released_after_an_hour_costs_an_hour(admin, clock):
    made = booked(admin)
    clock("2030-03-01T01:00")
    act(admin, made, "release")
    check, (request,), (booking,) = map(
        admin.read, (f"requests/{made['id']}/check/", "reports/requests/", "reports/bookings/")
    )
    assert [check["cost_usd"], request["cost_usd"], booking["cost_usd"], *charged(admin).values()] == [64] * 4


def test_a_team_keeps_its_hours_under_each_new_slug_and_account(admin, clock):
    booked(admin, gpus=8, end=day(3))
    ran(admin, "pretraining,2030-03-01,2030-03-02,8")
    admin.patch("teams/pretraining/", {"slug": "base", "name": "Base", "account": "acct-1"})
    ran(admin, "acct-1,2030-03-02,2030-03-03,8")
    assert admin.patch("teams/base/", {"account": "acct-2"}).json()["former_names"] == ["pretraining", "acct-1"]
    assert column(admin.read("reports/bookings/"), "used_share") == [1]
    assert admin.read("reports/teams/")[0]["used_gpu_hours"] == 384


def test_an_account_that_passes_to_another_team_leaves_its_past_behind(admin, clock):
    admin.patch("teams/pretraining/", {"account": "gpu"})
    clock(day(3))
    admin.patch("teams/pretraining/", {"account": ""})
    clock(day(5))
    admin.create("teams/", {"slug": "evals", "name": "Evals", "account": "gpu"})
    ran(admin, "gpu,2030-03-01,2030-03-11,1")
    assert charged(admin) == {("pretraining", "atlas"): 4 * 48, ("evals", "atlas"): 6 * 48}
    assert charged(admin, "&team=evals") == {("evals", "atlas"): 6 * 48}
    used = admin.read("reports/utilization/?by=team&step=month&from=2030-03-01&to=2030-04-01")
    assert column(used, "used_gpu_hours") == [6 * 24, 4 * 24]
    assert "former_names" in refusal(admin.patch("teams/evals/", {"former_names": ["pretraining"]}))
    admin.patch("teams/pretraining/", {"former_names": []})
    assert charged(admin) == {("evals", "atlas"): 10 * 48}


def test_unbooked_use_draws_on_both_budgets(admin):
    admin.patch("teams/pretraining/", {"budget_usd": "20k", "budget_gpu_hours": 20_000})
    booked(admin)
    ran(admin, "pretraining,2030-02-01,2030-02-11,4")
    (team,) = admin.read("reports/teams/")
    assert (team["charged_usd"], team["left_usd"], team["left_gpu_hours"]) == (17_280, 2720, 20_000 - 7680 - 960)
    check = admin.read(f"requests/{submitted(admin, gpus=8)['id']}/check/")
    assert [(each["asked_usd"], each["left_usd"]) for each in check["budget"]] == [(3840, -1120)]
    assert "It puts the team $1,120.00 over budget in the quarter from 2030-01-01." in check["concerns"]


def test_an_amendment_is_set_against_the_budget_in_place_of_the_hours_that_it_replaces(admin, clock):
    admin.patch("teams/pretraining/", {"budget_usd": 20_000})
    made = booked(admin)
    clock(day(2))
    admin.patch("pools/atlas/", {"usd_per_gpu_hour": 3})
    amendment = act(admin, made, "amend", {"gpus": 8, "start": day(6), "submit": True})
    left_usd = 20_000 - 32 * 120 * 2 - 8 * 120 * 3
    assert column(admin.read(f"requests/{amendment['id']}/check/")["budget"], "left_usd") == [left_usd]
    act(admin, amendment, "approve")
    assert column(admin.read(f"requests/{made['id']}/check/")["budget"], "left_usd") == [left_usd]
    assert admin.read("reports/teams/")[0]["left_usd"] == left_usd
