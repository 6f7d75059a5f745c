import json
import logging

import pytest

from planner.core.logs import json_formatter
from planner.jobs.queue import enqueue
from planner.jobs.runner import run_job


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(json_formatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_line_has_the_documented_fields_and_none_of_djangos_extras(lines, caplog):
    record = {"name": "django", "levelno": logging.ERROR, "levelname": "ERROR", "created": 86_400.25}
    caplog.handler.handle(logging.makeLogRecord(record | {"msg": "%d lost", "args": (2,), "request": "/sign-in/hush"}))
    assert lines() == [
        {"time": "1970-01-02T00:00:00.250+00:00", "level": "error", "logger": "django", "message": "2 lost"}
    ]


def test_a_jobs_crash_is_logged_with_its_id_and_traceback_and_later_lines_are_not(db, lines, monkeypatch):
    monkeypatch.setattr("planner.scenarios.plans.compute_plan", lambda *_: 1 / 0)
    job = enqueue(kind="plan")
    run_job(job.id)
    logging.getLogger("django").error("Afterwards")
    crash, after = lines()[0], lines()[-1]
    assert (crash["job_id"], crash["kind"]) == (job.id, "plan")
    assert crash["exception"].endswith("ZeroDivisionError: division by zero")
    assert "job_id" not in after
