import pytest

from planner.accounts.users import ensure_user
from planner.jobs.models import Job
from tests.support.capacity import ASK, act, submitted
from tests.support.client import run_jobs
from tests.support.programs import free_port


@pytest.fixture
def _mail(settings, owner, teammate, reviewer, outsider):
    settings.EMAIL_URL = "smtp://127.0.0.1"
    for api in (owner, teammate, reviewer, outsider):
        ensure_user(username=api.user.username, email=f"{api.user}@example.com")


@pytest.mark.usefixtures("_mail")
def test_reviewers_hear_of_a_submission_and_the_team_of_the_decision(owner, reviewer, mailoutbox):
    act(owner, owner.create("requests/", ASK), "withdraw")
    act(reviewer, submitted(owner), "reject", {"reason": "No room\nBcc: x@example.com"})
    run_jobs()
    assert [mail.recipients() for mail in mailoutbox] == [
        ["reviewer@example.com", "teammate@example.com"],
        ["owner@example.com", "teammate@example.com"],
    ]
    assert mailoutbox[1].subject.endswith("rejected")
    assert "Reason: No room" in mailoutbox[1].body


@pytest.mark.usefixtures("_mail")
def test_a_mail_server_that_is_down_loses_no_decision(settings, owner, reviewer):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    made = act(reviewer, submitted(owner), "approve")
    run_jobs()
    assert ["not sent" in job.error for job in Job.objects.all()] == [True, True]
    assert owner.read(f"requests/{made['id']}/") == made


def test_without_a_mail_server_nothing_is_queued(owner):
    submitted(owner)
    assert not Job.objects.exists()
