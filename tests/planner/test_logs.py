import json
import logging

import pytest
from django.db import OperationalError, connection

from planner.core.logs import json_formatter
from planner.core.redaction import redacted
from planner.jobs.queue import enqueue
from planner.jobs.runner import run_job


@pytest.fixture
def lines(caplog, monkeypatch):
    monkeypatch.setattr(caplog.handler, "formatter", json_formatter())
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


SECRET = "0123456789abcdef" * 2 + "fedcba98"


@pytest.mark.parametrize("path", ["/sign-in/{}/", "/welcome/{}/", "/api/v1/calendar-feed/{}.ics"])
def test_an_address_is_logged_without_its_secret_while_the_database_is_down(db, client, caplog, path):
    def down(*_):
        raise OperationalError("connection refused")

    client.raise_request_exception = False
    with connection.execute_wrapper(down):
        assert client.get(path.format(SECRET)).status_code == 503
    assert f"Service Unavailable: {path.format('SECRET')}" in caplog.text
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "Referer checking failed - https://example.com/welcome/{}/ does not match",
        "GET //Sign-In//{} HTTP/1.1",
        "GET /sign-in/?next=%2Fwelcome%2F{}%2F HTTP/1.1",
        "GET /sign-on/callback/?state={0}&code={0} HTTP/1.1",
        "Not Found: /api/v1/rl_1a2b3c4d{}",
        "Invalid HTTP Header: 'Authorization : Basic {}'",
        "Invalid HTTP Header: 'Cookie : sessionid={}; theme=dark'",
        """Error retrieving access token: b'{{"id_token": "{0}", "refresh_token":"{0}"}}'""",
        "Cannot connect to redis://:{}@cache:6379/0",
    ],
)
def test_a_secret_is_in_no_message_traceback_or_extra_whatever_the_handler(caplog, text):
    told, kept = text.format(SECRET), text.format("SECRET")
    logging.getLogger("gunicorn.access").error("%(line)s", {"line": told}, exc_info=ValueError(told))
    assert caplog.text.count(kept) == 2
    [record] = caplog.records
    record.path = told
    line = json.loads(json_formatter().format(record))
    assert (line["message"], line["path"], line["exception"]) == (kept, kept, f"ValueError: {kept}")


@pytest.mark.parametrize(
    "text", ["GET /sign-in/?next=/plans/7/", "exit code=1", "http://127.0.0.1:8000/a@b", "The token rl_1a2b3c4d"]
)
def test_what_is_no_secret_is_logged_as_it_is(caplog, text):
    logging.getLogger("django").error(text)
    assert caplog.messages == [text]


@pytest.mark.parametrize("text", ["whsec_s3cret+/s3cret=", "https://hooks.slack.com/services/T0/B0/s3cret"])
def test_a_webhooks_secret_and_a_slack_address_are_left_out(text):
    assert "s3cret" not in redacted(f"Sending with {text} failed")
