import pytest

from planner.accounts.models import Team, User
from planner.accounts.users import ensure_user
from planner.capacity.models import Pool, Project, Request, UsageDay, UsageRecord
from planner.jobs.models import Job
from planner.notifications.models import Notification
from planner.ops.demo.fleet import seed_fleet
from planner.ops.demo.removal import remove_examples
from planner.ops.demo.scenarios import seed_examples
from planner.scenarios.models import Scenario
from tests.support.capacity import act, column, upload
from tests.support.capacity_pages import signed_in, text
from tests.support.specs import TRAINING


def seed(admin):
    seed_fleet()
    seed_examples(author=admin.user)


def test_the_demo_shows_each_case_and_leaves_no_trace(admin, settings, clock):
    settings.EMAIL_URL = "smtp://127.0.0.1"
    clock("2031-08-20T15:00")
    ensure_user(username="admin", email="admin@example.com")
    admin.create("webhooks/", {"url": "https://hooks.example.com", "events": ["request.submitted", "request.approved"]})
    seed(admin)
    assert not Notification.objects.exists()
    requests, site = admin.read("reports/requests/"), signed_in(admin)
    assert set(column(requests, "status")) == {"draft", "submitted", "changes_requested", "approved", "rejected"}
    assert set(column(requests, "verdict")) == {"matches", "too_much", "too_little", "unchecked"}
    queue = site.get("/requests/queue/").context["rows"]
    assert sorted(bool(short) for asked, short in queue if not asked.stage) == [False, False, True]
    stages = [(asked.workload["verdict"], short) for asked, short in queue if asked.stage]
    assert stages == [("matches", 0)] * 6
    assert "There is room for every stage" in text(site.get(f"/projects/{Project.objects.get().pk}/"))
    assert column(admin.read("reports/bookings/"), "idle").count(True) == 1
    charges = admin.read("reports/chargeback/")
    assert all(any(column(charges, name)) for name in ("idle_usd", "unbooked_usd", "cost_centre"))
    assert set(column(admin.read("reports/bookings/?pool=demo-h100"), "usd_per_gpu_hour")) == {2.45, 2.2}
    assert set(Job.objects.values_list("kind", "status")) == {("plan", "done")}
    assert list(User.objects.filter(is_active=True)) == [admin.user]
    for request in requests:
        assert "are made up" in text(site.get(f"/requests/{request['request_id']}/"))

    act(admin, {"id": next(row["request_id"] for row in requests if row["status"] == "submitted")}, "approve")
    assert remove_examples().kept == []
    seed(admin)
    assert not any(
        model.objects.exists() for model in (Request, Project, Pool, Team, Scenario, Job, UsageRecord, UsageDay)
    )
    assert list(User.objects.all()) == [admin.user]
    assert "are made up" not in text(site.get("/capacity/"))


def test_removal_keeps_what_users_made_or_changed_with_all_that_it_needs(admin):
    seed(admin)
    backing, renamed = Scenario.objects.get(name__contains="8B ablation"), Scenario.objects.first()
    own = admin.save("Mine", TRAINING)
    request = admin.create("requests/", {"plan": backing.plan_id})
    admin.patch(f"scenarios/{renamed.pk}/", {"name": "Ours now"})
    upload(admin, "team,start,end,gpus\nops,2020-01-01,2020-01-02,1\n", "pools/demo-a100/usage/")

    kept = " ".join(remove_examples().kept)
    assert set(Scenario.objects.values_list("pk", flat=True)) == {backing.pk, renamed.pk, own["id"]}
    assert column(admin.read("reports/requests/"), "request_id") == [request["id"]]
    assert column(admin.read("reports/pools/"), "pool") == ["demo-a100", "demo-h100"]
    assert UsageRecord.objects.get().account == "ops"
    assert "the pool “demo-h100”, which is still needed by 1 request." in kept
    assert "“Ours now”, since someone has changed it" in kept

    admin.delete(f"requests/{request['id']}/")
    assert remove_examples().removed == {"scenario": 1, "pool": 1, "team": 1, "user": 1}
    assert set(Scenario.objects.values_list("name", flat=True)) == {"Ours now", "Mine"}


@pytest.mark.usefixtures("pool")
def test_a_real_fleet_gets_no_demo_beside_it():
    seed_fleet()
    assert (Pool.objects.count(), Team.objects.count()) == (1, 0)
