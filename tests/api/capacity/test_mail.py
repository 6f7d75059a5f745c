import pytest

from planner.accounts.users import ensure_user
from planner.capacity.models import Event
from planner.jobs.queue import enqueue
from planner.notifications.models import Notification
from tests.support.capacity import ASK, act, submitted
from tests.support.client import run_jobs
from tests.support.outbox import send_due, wait_out_the_retries
from tests.support.programs import free_port
from tests.support.projects import DIAMOND, filed, planned
from tests.support.specs import CHAIN


@pytest.fixture
def _mail(settings, owner, teammate, reviewer, outsider):
    settings.EMAIL_URL = "smtp://127.0.0.1"
    for api in (owner, teammate, reviewer, outsider):
        ensure_user(username=api.user.username, email=f"{api.user}@example.com")


@pytest.mark.usefixtures("_mail")
def test_reviewers_hear_of_a_submission_and_the_team_of_the_decision(owner, reviewer, mailoutbox):
    act(owner, owner.create("requests/", ASK), "withdraw")
    act(reviewer, submitted(owner), "reject", {"reason": "No room\nBcc: x@example.com"})
    send_due()
    assert [mail.recipients() for mail in mailoutbox] == [
        ["reviewer@example.com", "teammate@example.com"],
        ["owner@example.com", "teammate@example.com"],
    ]
    assert mailoutbox[1].subject.endswith("rejected")
    assert "Reason: No room" in mailoutbox[1].body


@pytest.mark.usefixtures("_mail")
def test_a_mail_server_that_is_down_loses_no_decision_and_no_mail(settings, owner, reviewer, admin, mailoutbox):
    working = settings.EMAIL_BACKEND
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    made = act(reviewer, submitted(owner), "approve")
    send_due()
    assert ["not sent" in each["attempts"][0]["error"] for each in admin.read("deliveries/")["results"]] == [True, True]
    assert owner.read(f"requests/{made['id']}/") == made
    settings.EMAIL_BACKEND = working
    wait_out_the_retries()
    send_due()
    assert [mail.subject.rpartition(" ")[2] for mail in mailoutbox] == ["submitted", "approved"]


@pytest.mark.usefixtures("_mail")
def test_mail_that_an_earlier_release_left_queued_is_still_sent(owner, mailoutbox):
    submitted(owner)
    Notification.objects.all().delete()
    Event.objects.filter(action="submit").update(mail=enqueue(kind="mail"))
    run_jobs()
    send_due()
    assert [mail.recipients() for mail in mailoutbox] == [["reviewer@example.com", "teammate@example.com"]]


@pytest.mark.usefixtures("_mail")
def test_only_a_plan_that_took_long_is_mailed_to_its_author(owner, clock, mailoutbox):
    owner.save("Slow\nBcc: x@example.com", CHAIN)
    clock("2030-01-01T00:10:00")
    owner.save("Quick", CHAIN)
    run_jobs()
    send_due()
    assert [(mail.subject, mail.recipients()) for mail in mailoutbox] == [
        ("The plan of Slow Bcc: x@example.com is done", ["owner@example.com"])
    ]


@pytest.mark.usefixtures("_mail")
def test_an_allocation_tells_of_no_order_that_held_only_halfway(owner, reviewer, admin, mailoutbox):
    filed(owner, planned(owner, DIAMOND))
    submitted(owner, gpus=64, priority="urgent")
    route = "pools/atlas/allocation/"
    assert reviewer.post(route, **{"If-Match": reviewer.get(route)["ETag"]}).status_code == 200
    send_due()
    assert ["out of order" in mail.body for mail in mailoutbox if mail.subject.endswith("approved")] == [False] * 5


def test_without_a_mail_server_nothing_is_queued(owner):
    submitted(owner)
    assert not Notification.objects.exists()
