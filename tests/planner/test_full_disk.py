import errno
import sqlite3
from contextlib import closing

import psycopg
import pytest
import typer
from django.db import OperationalError

from planner.cli.startup import django_started
from planner.jobs.queue import enqueue
from planner.jobs.runner import run_job
from tests.support.client import refusal
from tests.support.forms import chosen, signed_in

PRICES = "key,accelerator,usd_per_gpu_hour\nours,h100-sxm,2"


def fill_sqlite(*_, **__):
    with closing(sqlite3.connect(":memory:")) as small:
        small.execute("PRAGMA max_page_count = 1")
        try:
            small.execute("CREATE TABLE rows (cell)")
        except sqlite3.Error as error:
            raise OperationalError(*error.args) from error


def fill_postgresql(*_, **__):
    raise OperationalError("konnte Datei nicht erweitern") from psycopg.errors.DiskFull()


def fill_folder(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(params=[fill_sqlite, fill_postgresql, fill_folder])
def fill(request):
    return request.param


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": "once"}])
def test_an_import_through_the_api_names_the_cause_and_saves_nothing(admin, monkeypatch, fill, headers):
    monkeypatch.setattr("hardware_catalog.services._announce_prices", fill)  # After the rows are written.
    assert "disk is full" in refusal(admin.post("catalog/import/", PRICES, **headers), 507)[""]
    assert admin.get("prices/ours/").status_code == 404


def test_an_upload_on_a_page_names_the_cause(admin, monkeypatch, fill):
    monkeypatch.setattr("django.core.files.uploadhandler.MemoryFileUploadHandler.receive_data_chunk", fill)
    site = signed_in(admin)
    site.raise_request_exception = False
    page = site.post("/import/catalog/", {"file": chosen("prices.csv", PRICES)})
    assert page.status_code == 507
    assert "disk is full" in page.text


def test_a_job_fails_with_the_cause(db, monkeypatch, fill):
    monkeypatch.setattr("planner.scenarios.plans.compute_plan", lambda _: fill)
    job = enqueue(kind="plan")
    run_job(job.id)
    job.refresh_from_db()
    assert job.status == "failed"
    assert "disk is full" in job.error


def test_a_command_names_the_cause_in_one_line(capsys, monkeypatch, fill):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    monkeypatch.setattr("django.setup", lambda: None)
    with pytest.raises(typer.Exit), django_started():
        fill()
    [line] = capsys.readouterr().err.splitlines()
    assert "disk is full" in line
    assert "DATABASE_URL" not in line
