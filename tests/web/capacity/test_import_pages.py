import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from planner.capacity.imports import jobs
from planner.capacity.models import Booking, Import
from planner.jobs.models import Job
from planner.uploads import staging
from planner.uploads.models import StagedChunk, StagedFile
from tests.support.capacity import booked, upload
from tests.support.capacity_pages import HTMX, signed_in, text
from tests.support.client import run_jobs

URL, USAGE_URL = "/capacity/import/bookings/", "/capacity/import/usage/"
SHEET = "team,pool,gpus,start,end,Colour\npretraining,atlas,16,2030-03-01,2030-03-11,red\n"
USAGE = "id,team,start,end,gpus\n1,pretraining,2030-03-02,2030-03-05,8\n"
IMPORT = {"import": "yes"}


@pytest.fixture
def site(admin, team, pool, clock):
    clock("2030-06-01")
    return signed_in(admin)


@pytest.fixture
def large(monkeypatch):
    """Any file counts as large, and takes several chunks."""
    monkeypatch.setattr(jobs, "AT_ONCE_BYTES", 0)
    monkeypatch.setattr(staging, "CHUNK_BYTES", 30)


def send(site, table, url=URL, **fields):
    return site.post(url, {"file": SimpleUploadedFile("<b>q1.csv", table.encode()), **fields}, headers=HTMX)


def press(site, shown, url=URL, **fields):
    staged = re.search(r'name="staged" value="(\d+)"', shown.text)[1]
    return site.post(url, {"staged": staged, **fields}, headers=HTMX)


def test_a_large_file_is_previewed_and_imported_by_jobs_and_then_deleted(site, large):
    sent = send(site, SHEET)
    address = sent["HX-Replace-Url"]
    assert "Waiting for a worker" in text(site.get(address))
    assert "<b>q1.csv is being read" in text(site.get("/capacity/imports/"))
    assert StagedChunk.objects.count() == 3
    run_jobs()
    assert "GPU-hours added 3,840 These columns were not read: 'Colour'" in text(site.get(address))
    assert not Booking.objects.exists()
    for _ in range(2):
        press(site, sent, **IMPORT)
    run_jobs()
    assert "Imported." in text(press(site, sent, **IMPORT))
    assert (Import.objects.get().file_name, Job.objects.count(), StagedChunk.objects.count()) == ("<b>q1.csv", 2, 0)


def test_a_failed_job_gives_its_cause_and_its_file_can_be_discarded(site, admin, large):
    booked(admin, gpus=64)
    sent = send(site, SHEET)
    run_jobs()
    assert "Nothing was imported. The pool atlas would be short by 16" in text(site.get(sent["HX-Replace-Url"]))
    press(site, sent, discard="yes")
    assert not StagedChunk.objects.exists()
    assert "Choose it again" in text(site.get(sent["HX-Replace-Url"]))


def test_only_what_was_previewed_is_imported(site, admin):
    sent = send(site, SHEET)
    assert "Preview." in text(press(site, sent, timezone="Asia/Tokyo", **IMPORT))
    sent = send(site, SHEET, staged=StagedFile.objects.get().pk, **IMPORT)
    assert "Preview." in text(sent)
    upload(admin, SHEET.replace("16", "8"), "bookings/import/")
    moved = text(press(site, sent, **IMPORT))
    assert "changed since your preview" in moved
    assert "GPUs 8 → 16" in moved
    assert Booking.objects.get().gpus == 8
    press(site, sent, **IMPORT)
    assert (Booking.objects.get().gpus, StagedFile.objects.count()) == (16, 1)


def test_a_file_left_waiting_is_dropped_after_a_day(site, clock):
    send(site, SHEET)
    clock("2030-06-02T00:01")
    send(site, SHEET)
    assert StagedChunk.objects.count() == 1


def test_usage_shows_its_changes_and_a_wider_window_is_a_change(site, admin):
    upload(admin, USAGE)
    assert "GPU-hours 576 → 288" in text(send(site, USAGE.replace(",8", ",4"), USAGE_URL, pool="atlas"))
    sent = send(site, USAGE, USAGE_URL, pool="atlas")
    assert "would change nothing" in text(sent)
    window = {"pool": "atlas", "start": "2030-03-01T00:00", "end": "2030-04-01T00:00"}
    assert "must come after" in text(press(site, sent, USAGE_URL, **window | {"end": "2030-02-01T00:00"}))
    wider = press(site, sent, USAGE_URL, **window)
    assert "from 2030-03-01 to 2030-04-01 count as measured" in text(wider)
    assert 'name="import"' in wider.text
    assert "Imported." in text(press(site, sent, USAGE_URL, **window, **IMPORT))


def test_imports_are_listed_and_an_admin_undoes_one(site, admin, viewer):
    first = upload(admin, SHEET, "bookings/import/?name=q1.csv")["id"]
    second = upload(admin, SHEET.replace("16", "8"), "bookings/import/")["id"]
    listed = signed_in(viewer).get("/capacity/imports/")
    assert "1 new booking 3,840 GPU-hours" in text(listed)
    assert "data-confirm" not in listed.text
    assert "GPUs 16 → 8" in text(site.get(f"/capacity/imports/{second}/"))
    assert f"undo import {second} first" in text(site.post(f"/capacity/imports/{first}/"), 409)
    for _ in range(2):
        assert "Undone by admin" in text(site.post(f"/capacity/imports/{second}/", follow=True))
    assert Booking.objects.get().gpus == 16
