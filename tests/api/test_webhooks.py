"""Every message here goes to a receiver that the test starts on loopback."""

import socket
import ssl
import subprocess
import time
from datetime import datetime

import pytest
from django.db import transaction
from django.utils import timezone
from django.utils.http import http_date
from standardwebhooks import Webhook as Verifier

from planner.notifications import channels
from planner.notifications.channels import Outcome
from planner.notifications.deliveries import RETRY_AFTER_S, claim_due, record_attempt
from planner.notifications.models import Delivery, Notification
from planner.notifications.sender import Sender
from tests.support.capacity import ASK, act, booked, column, submitted
from tests.support.client import refusal, run_jobs
from tests.support.outbox import run_periodic, send_due, wait_out_the_retries
from tests.support.programs import find, wait_for
from tests.support.receiver import receiving
from tests.support.specs import EVERY_KIND


@pytest.fixture
def hook(admin, receiver, team, pool):
    return admin.create("webhooks/", {"url": f"{receiver.url}/in?key=1"})


def log(admin):
    return admin.read("deliveries/")["results"][::-1]


def waits_s(delivery):
    return (datetime.fromisoformat(delivery["next_attempt_at"]) - timezone.now()).total_seconds()


def test_a_decision_arrives_signed_as_the_standards_own_library_verifies_it(admin, owner, receiver, hook, settings):
    settings.PUBLIC_URL = "https://ridgeline.example.com"
    request = act(admin, submitted(owner, purpose="Größe ☃"), "approve", {"gpus": 16})
    send_due()
    _, approved = (Verifier(hook["secret"]).verify(post.body, post.headers) for post in receiver.posts)
    assert (approved["type"], receiver.posts[1].path) == ("request.approved", "/in?key=1")
    wanted = {"request": request["id"], "team": "pretraining", "gpus": 16, "start": ASK["start"] + "T00:00:00Z"}
    assert approved["data"].items() >= (wanted | {"purpose": "Größe ☃", "actor": "admin"}).items()
    assert approved["data"]["url"] == f"https://ridgeline.example.com/requests/{request['id']}/"
    assert [(each["status"], column(each["attempts"], "http_status")) for each in log(admin)] == [
        ("delivered", [200])
    ] * 2
    assert admin.read(f"webhooks/{hook['id']}/") == hook | {"secret": None}


def test_an_event_is_written_with_its_change_or_not_at_all(admin, owner, hook):
    booked(admin, gpus=64)
    crowded, before = submitted(owner), Notification.objects.count()
    refusal(admin.post(f"requests/{crowded['id']}/approve/"), 409)
    with transaction.atomic():
        act(admin, crowded, "reject")
        assert Notification.objects.count() == before + 1
        transaction.set_rollback(True)
    assert Notification.objects.count() == before


def test_a_webhook_hears_only_of_its_events_and_its_team(admin, receiver, team, pool):
    admin.create("teams/", {"slug": "evals", "name": "Evals"})
    admin.create("webhooks/", {"url": receiver.url, "team": "evals", "events": ["request.rejected", "plan.done"]})
    for slug in ("pretraining", "evals"):
        act(admin, submitted(admin, team=slug), "reject")
    admin.save("No team", EVERY_KIND[2])
    run_jobs()
    send_due()
    assert [(post.json["type"], post.json["data"]["team"]) for post in receiver.posts] == [
        ("request.rejected", "evals")
    ]


def test_a_plan_of_any_kind_is_told_of_with_its_answer(owner, receiver, hook):
    plans = [owner.save(spec["kind"], spec)["plan"]["id"] for spec in EVERY_KIND]
    run_jobs()
    send_due()
    assert [(post.json["type"], post.json["data"]["plan"]) for post in receiver.posts] == [
        ("plan.done", each) for each in plans
    ]
    assert "days" in receiver.posts[0].json["data"]["text"]


def test_users_text_stays_text_in_slack_which_gets_a_message_a_second(admin, owner, receiver, team, pool):
    admin.create("webhooks/", {"url": receiver.url, "format": "Slack"})
    act(admin, submitted(owner, purpose="<!channel> <https://example.com|R&D> *now*"), "reject")
    send_due()
    [post] = receiver.posts
    assert "Purpose: &lt;!channel&gt; &lt;https://example.com|R&amp;D&gt; *now*" in post.json["text"]
    assert (post.json["mrkdwn"], post.headers["Content-Type"]) == (False, "application/json")
    wait_out_the_retries()
    send_due()
    assert len(receiver.posts) == 2


def test_a_failing_receiver_is_retried_for_days_with_one_id_and_then_waits_for_an_admin(admin, owner, receiver, hook):
    receiver.answer_with(500)
    submitted(owner)
    for wait_s in RETRY_AFTER_S:
        send_due()
        assert waits_s(log(admin)[0]) == pytest.approx(wait_s, abs=4)
        wait_out_the_retries()
    send_due()
    [failed] = log(admin)
    assert (failed["status"], failed["next_attempt_at"], len(failed["attempts"])) == ("failed", None, 12)
    receiver.answer_with(204)
    assert admin.post(f"deliveries/{failed['id']}/retry/").json()["status"] == "pending"
    send_due()
    assert admin.post(f"deliveries/{failed['id']}/retry/").json()["status"] == "delivered"
    assert len({(post.headers["webhook-id"], post.body) for post in receiver.posts}) == 1


@pytest.mark.parametrize(
    ("retry_after", "wait_s"),
    [(lambda: "600", 600), (lambda: http_date(time.time() + 900), 900), (lambda: "9" * 400, 86400)],
    ids=["seconds", "a date", "too long"],
)
def test_retry_after_holds_back_all_that_the_receiver_is_due(admin, owner, receiver, hook, retry_after, wait_s):
    receiver.answer_with(429, Retry_After=retry_after())
    submitted(owner), submitted(owner)
    send_due()
    assert len(receiver.posts) == 1
    assert list(map(waits_s, log(admin))) == pytest.approx([wait_s] * 2, abs=10)


def test_a_redirect_is_not_followed(admin, owner, receiver, hook):
    receiver.answer_with(307, Location=f"{receiver.url}/elsewhere")
    submitted(owner)
    send_due()
    assert (len(receiver.posts), log(admin)[0]["status"]) == (1, "pending")


def test_a_410_switches_it_off_and_what_it_missed_comes_once_it_is_on(admin, owner, receiver, hook):
    receiver.answer_with(410)
    request = submitted(owner)
    send_due()
    act(admin, request, "reject")
    wait_out_the_retries()
    send_due()
    assert (len(receiver.posts), admin.read(f"webhooks/{hook['id']}/")["is_active"]) == (1, False)
    refusal(admin.post(f"webhooks/{hook['id']}/test/"), 409)
    receiver.answer_with(200)
    admin.patch(f"webhooks/{hook['id']}/", {"is_active": True})
    send_due()
    assert (receiver.events, column(log(admin), "status")) == (["request.submitted"] * 2, ["delivered"])


def test_a_receiver_that_hangs_holds_up_no_other_and_times_out(admin, owner, receiver, hook, monkeypatch):
    receiver.hang()
    with receiving() as other:
        admin.create("webhooks/", {"url": other.url})
        submitted(owner), submitted(owner)
        sender = Sender()
        wait_for(lambda: sender.step(wait_s=0.01) or Delivery.objects.filter(status="delivered").count() == 2)
    assert (len(receiver.posts), log(admin)[0]["attempts"]) == (1, [])
    monkeypatch.setattr(channels, "TIMEOUT_S", 0.05)
    stuck = Delivery.objects.filter(webhook=hook["id"]).first()
    assert channels.send(stuck) == Outcome("127.0.0.1 did not answer in time.")


def test_one_worker_holds_a_webhook_at_a_time_and_one_that_lost_its_lease_cannot_write(admin, owner, hook):
    submitted(owner), submitted(owner)
    [slow] = claim_due()
    assert claim_due() == []
    wait_out_the_retries()
    [current] = claim_due()
    record_attempt(current, Outcome(http_status=200))
    record_attempt(slow, Outcome("Too late.", 500))
    assert (current.pk, log(admin)[0]["status"], len(log(admin)[0]["attempts"])) == (slow.pk, "delivered", 1)


@pytest.fixture
def lookups(monkeypatch):
    """Makes hooks.test a name for loopback, with no DNS, and gives the list of its lookups."""
    made, look_up = [], socket.getaddrinfo

    def ours(host, *others, flags=0, **options):
        if host == "hooks.test" and not flags:
            made.append(host)
            host = "127.0.0.1"
        return look_up(host, *others, flags=flags, **options)

    monkeypatch.setattr(socket, "getaddrinfo", ours)
    return made


def test_a_private_address_is_refused_when_it_is_given_and_again_as_it_is_used(admin, receiver, settings, lookups):
    settings.ALLOW_PRIVATE_WEBHOOKS = False
    assert "RIDGELINE_ALLOW_PRIVATE_WEBHOOKS" in refusal(admin.post("webhooks/", {"url": receiver.url}))["url"]
    hook = admin.create("webhooks/", {"url": receiver.url.replace("127.0.0.1", "hooks.test")})
    admin.create(f"webhooks/{hook['id']}/test/", None)
    send_due()
    assert (receiver.posts, "not a public address" in log(admin)[0]["attempts"][0]["error"]) == ([], True)


def test_tls_is_checked_against_the_name_though_the_checked_address_is_what_is_dialled(
    admin, settings, lookups, tmp_path, monkeypatch
):
    settings.ALLOW_PRIVATE_WEBHOOKS, pem = True, tmp_path / "both.pem"
    names = ["-subj", "/CN=hooks.test", "-addext", "subjectAltName=DNS:hooks.test"]
    made = subprocess.run(
        [find("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "-", *names],
        check=True,
        capture_output=True,
    )
    pem.write_bytes(made.stdout)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with receiving(tls) as receiver:
        hook = admin.create("webhooks/", {"url": f"https://hooks.test:{receiver.server_port}/"})
        admin.create(f"webhooks/{hook['id']}/test/", None)
        send_due()
        assert "certificate" in log(admin)[0]["attempts"][0]["error"]
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        wait_out_the_retries()
        send_due()
    assert [post.headers["Host"] for post in receiver.posts] == [f"hooks.test:{receiver.server_port}"]
    assert len(lookups) == 2


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("url", url) for url in ("", "example.com", "ftp://example.com", "https://", "https://a b", "http://a:0", 7)),
        ("url", "https://example.com:99999"),
        ("url", "https://example.com/\nHost: other"),
        ("url", "http://[::1"),
        ("events", ["request.eaten"]),
        ("format", "xml"),
        ("team", "nobody"),
    ],
)
def test_bad_input_is_named(admin, field, value):
    [named] = refusal(admin.post("webhooks/", {"url": "https://hooks.example.com", field: value}))
    assert (named.partition(".")[0], admin.read("webhooks/")["count"]) == (field, 0)


def test_a_webhook_is_edited_under_its_etag_and_keeps_its_team_from_being_deleted(admin, hook):
    route = f"webhooks/{hook['id']}/"
    etag = {"If-Match": admin.get(route)["ETag"]}
    assert admin.send("PUT", route, hook | {"team": "pretraining"}, **etag).json()["team"] == "pretraining"
    refusal(admin.delete(route, **etag), 412)
    assert "key=1" not in refusal(admin.delete("teams/pretraining/"), 409)[""]
    assert admin.delete(route).status_code == 204


def test_only_old_messages_that_arrived_are_cleared_out(admin, owner, receiver, hook, clock):
    clock("2030-01-01")
    request = submitted(owner)
    send_due()
    act(admin, request, "reject")
    clock("2030-03-30")
    run_periodic("outbox")
    assert len(log(admin)) == 2
    clock("2030-04-02")
    run_periodic("outbox")
    assert (column(log(admin), "event"), Notification.objects.count()) == (["request.rejected"], 1)
