import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from planner.capacity.access import named_pools
from planner.capacity.models import Booking, Pool, UsageRecord
from planner.core.moments import parse_moment
from tests.support.capacity import ASK, booked, day, submitted, upload
from tests.support.capacity_pages import HTMX, as_shown, signed_in, text
from web.capacity import timeline

READ = [
    "/capacity/",
    "/requests/",
    "/requests/queue/",
    "/capacity/teams/",
    "/capacity/options/",
    "/capacity/chargeback/",
]
ADMINS = ["/capacity/new-pool/", "/capacity/import/usage/", "/capacity/import/bookings/"]
USAGE = "team,start,end,gpus\npretraining,2030-03-01,2030-03-05,8\n"
BOOKINGS = "team,pool,gpus,start,end\npretraining,atlas,16,2030-03-01,2030-03-02\n"


def send(site, url, table, **fields):
    return site.post(url, {"file": SimpleUploadedFile("table.csv", table.encode()), **fields}, headers=HTMX)


def test_a_new_installation_says_what_to_do_first(admin, outsider):
    for url in [*READ, *ADMINS, "/requests/new/"]:
        assert signed_in(admin).get(url).status_code == 200
        assert Client().get(url).url.startswith("/sign-in/")
    assert "Add a pool" in text(signed_in(admin).get("/capacity/"))
    assert "Ask an admin to add one" in text(signed_in(outsider).get("/capacity/"))


def test_everyone_reads_and_only_admins_manage(pool, viewer, owner, reviewer):
    for site in map(signed_in, (viewer, owner, reviewer)):
        assert {site.get(url).status_code for url in [*READ, "/pools/atlas/"]} == {200}
        managing = [*ADMINS, "/pools/atlas/edit/"]
        assert {site.get(url).status_code for url in managing} == {403}
        assert {site.post(url).status_code for url in [*managing, "/pools/atlas/delete/"]} == {403}


def test_the_overview_warns_of_demand_and_then_of_overbooking(pool, team, admin, clock):
    clock("2030-03-02")
    booked(admin, gpus=48)
    site = signed_in(admin)
    assert "GPUs 64 Booked now 48 Free now 16 There is room" in text(site.get("/capacity/"))
    submitted(admin, start="2030-03-06")
    assert "Demand exceeds supply from 2030-03-06" in text(site.get("/capacity/"))
    admin.patch("pools/atlas/", {"size_changes": [{"gpus": -24, "start": "2030-03-08"}]})
    assert "Overbooked from 2030-03-08" in text(site.get("/capacity/"))
    assert "Active Short by 8" in text(site.get("/pools/atlas/"))


def test_the_overview_lists_only_what_waits_for_this_user(pool, owner, outsider, viewer, reviewer, admin, clock):
    clock("2030-03-05")
    owner.create("requests/", ASK | {"purpose": "Draft"})
    submitted(owner, purpose="Asked")
    booked(admin, purpose="Held")
    upload(admin, USAGE)

    def waiting(api):
        return re.findall(
            r"(?:Review|Finish|Use or release): (Draft|Asked|Held)", text(signed_in(api).get("/capacity/"))
        )

    assert [waiting(api) for api in (owner, reviewer, outsider, viewer)] == [
        ["Draft", "Held"],
        ["Asked", "Held"],
        [],
        [],
    ]


def steps(first, last):
    return timeline.timelines(named_pools([]), parse_moment(day(first)), parse_moment(day(last)))[0].steps()


def test_the_timeline_steps_at_every_change(pool, team, admin, monkeypatch):
    booked(admin, gpus=16, end="2030-03-05")
    submitted(admin, gpus=8, start="2030-03-03", end="2030-03-07")
    admin.patch("pools/atlas/", {"size_changes": [{"gpus": -32, "start": "2030-03-04", "end": "2030-03-05"}]})
    figures = [
        [each[name] for name in ("From", "Size", "Booked", "Asked for", "Free")] for each in steps(2, 8).records()
    ]
    assert figures == [
        ["2030-03-02", 64, 16, 0, 48],
        ["2030-03-03", 64, 16, 8, 48],
        ["2030-03-04", 32, 16, 8, 16],
        ["2030-03-05", 64, 0, 8, 64],
        ["2030-03-07", 64, 0, 0, 64],
    ]
    monkeypatch.setattr(timeline, "MAX_STEPS", 4)
    assert steps(2, 8).booked.tolist() == [16, 8, 0]


def test_teams_beyond_the_colours_share_a_band_and_namesakes_do_not(pool, admin):
    for gpus in range(1, 9):
        admin.create("teams/", {"slug": f"t{gpus}", "name": "Same"})
        booked(admin, team=f"t{gpus}", gpus=gpus)
    bands = {band.label: gpus.tolist() for band, gpus in steps(2, 8).bands.items()}
    assert bands == {f"Same (t{gpus})": [gpus] for gpus in range(3, 9)} | {"Other teams": [1 + 2]}


def test_used_hours_are_set_against_only_the_time_with_usage(pool, team, admin, clock):
    clock("2030-03-05")
    admin.patch("teams/pretraining/", {"budget_gpu_hours": 7000})
    booked(admin)
    upload(admin, USAGE)
    site = signed_in(admin)
    # 32 GPUs are booked for 240 hours, and 8 of them ran for the 96 that are known.
    assert "Pretraining 7,680 0 768 0 $15,360.00 25%" in text(site.get("/capacity/teams/"))
    assert "7,000 7,680 0 680 over 0 110%" in text(site.get("/capacity/teams/"))
    assert "32 – 7,680 768 25% so far $15,360.00 at $2.00 Active Idle" in text(site.get("/pools/atlas/"))


@pytest.mark.parametrize("query", ["start=soon", "start=2030-03-02&end=2030-03-01", "start=2001-01-01&end=2099-01-01"])
def test_a_window_that_makes_no_sense_is_marked(pool, viewer, query):
    for url in ("/pools/atlas/", "/capacity/teams/"):
        response = signed_in(viewer).get(f"{url}?{query}")
        assert response.status_code == 400
        assert set(response.context["form"].errors) in ({"start"}, {"end"})


def test_every_download_works_with_the_session(pool, viewer, admin):
    booked(admin)
    site = signed_in(viewer)
    pages = [site.get(url).content.decode() for url in ("/pools/atlas/", "/capacity/teams/", "/requests/")]
    links = [html.unescape(link) for page in pages for link in re.findall(r'href="(/api/v1/\w+/\w+/.*?)"', page)]
    assert [site.get(link).status_code for link in links] == [200] * 13


@pytest.mark.parametrize(
    ("subject", "table", "model", "hours"), [("usage", USAGE, UsageRecord, 768), ("bookings", BOOKINGS, Booking, 384)]
)
def test_a_file_is_tried_first_and_imported_once(pool, team, admin, subject, table, model, hours):
    site, url = signed_in(admin), f"/capacity/import/{subject}/"
    assert f"GPU-hours added {hours}" in text(send(site, url, table, pool="atlas"))
    assert not model.objects.exists()
    assert "Unknown time zone" in text(send(site, url, table, pool="atlas", timezone="Mars", **{"import": "yes"}))
    assert "Nothing was imported" in text(send(site, url, table.replace("2030-03-01", "soon"), pool="atlas"))
    assert "Imported." in text(send(site, url, table, pool="atlas", **{"import": "yes"}))
    assert "would change nothing" in text(send(site, url, table, pool="atlas"))
    assert model.objects.count() == 1


def test_an_admin_adds_changes_and_deletes_a_pool(admin):
    site, url = signed_in(admin), "/capacity/new-pool/"
    typed = as_shown(site.get(url)) | {"name": "US East", "accelerator": "dgx-h100", "gpus": "1,024"}
    typed |= {"partitions": "a, b", "change_gpus_1": "+64", "change_start_1": "2030-03-02T00:00"}
    assert list(site.post(url, typed | {"change_end_1": "2030-03-01"}).context["form"].errors) == ["change_end_1"]
    assert site.post(url, typed).url == "/pools/us-east/"
    made, url = admin.read("pools/us-east/"), "/pools/us-east/edit/"
    assert (made["gpus"], made["accelerator"], made["partitions"]) == (1024, "dgx-h100", ["a", "b"])
    assert made["size_changes"] == [{"gpus": 64, "start": day(2), "end": None, "reason": ""}]

    untouched = as_shown(site.get(url))
    assert site.post(url, untouched).status_code == 302
    assert admin.read("pools/us-east/") | {"updated_at": ""} == made | {"updated_at": ""}
    assert site.post(url, untouched).status_code == 409
    site.post(url, as_shown(site.get(url)) | {"change_gpus_0": "", "change_start_0": ""})
    assert admin.read("pools/us-east/")["size_changes"] == []
    site.post("/pools/us-east/delete/")
    assert not Pool.objects.exists()


def test_a_pool_with_requests_is_not_deleted(pool, owner, admin):
    submitted(owner)
    assert "has requests" in text(signed_in(admin).post("/pools/atlas/delete/"), 409)
