import yaml
from icalendar import Calendar

from tests.support.capacity import POOL, act, booked
from tests.support.client import refusal


def events(response):
    assert response["Content-Type"].startswith("text/calendar")
    return Calendar.from_ical(response.content).events


def test_a_booking_is_a_slurm_reservation_of_whole_nodes(admin):
    admin.patch("teams/pretraining/", {"account": "pretrain"})
    admin.patch("pools/atlas/", {"partitions": ["h100"]})
    made = booked(admin)
    assert admin.get("exports/slurm/").text == (
        f"TZ=UTC scontrol create reservation ReservationName=cap-{made['id']:04} StartTime=2030-03-01T00:00:00 "
        "EndTime=2030-03-11T00:00:00 Accounts=pretrain PartitionName=h100 NodeCnt=4\n"
    )


def test_slurm_gets_now_for_a_past_start_and_a_size_for_part_of_a_node(admin):
    booked(admin, gpus=2, kind="inference", start="2029-01-01", end=None)
    booked(admin, start="2029-01-01", end="2029-02-01")
    (line,) = admin.get("exports/slurm/").text.splitlines()
    assert line.endswith("StartTime=now Duration=infinite Accounts=pretraining PartitionName=atlas TRES=gres/gpu=2")


def test_what_was_given_up_leaves_slurm_before_the_rest_is_made(admin, clock):
    running, dropped = booked(admin), booked(admin)
    clock("2030-03-02")
    act(admin, dropped, "release")
    act(admin, act(admin, running, "amend", {"gpus": 64, "start": "2030-03-05", "submit": True}), "approve")
    lines = [line.split()[2:] for line in admin.get("exports/slurm/").text.splitlines()]
    assert lines[0] == ["delete", f"ReservationName=cap-{dropped['id']:04}"]
    assert lines[1] == ["update", f"ReservationName=cap-{running['id']:04}", "EndTime=2030-03-05T00:00:00"]
    assert (lines[2][0], lines[2][-1]) == ("create", "NodeCnt=8")


def test_kueue_gets_each_teams_quota_at_an_instant_and_zero_after_it(admin):
    admin.create("pools/", POOL | {"slug": "big_amd", "accelerator": "mi300x"})
    booked(admin)
    booked(admin, gpus=8)
    booked(admin, gpus=16, pool="big_amd")

    def quotas(at):
        (queue,) = yaml.safe_load_all(admin.get(f"exports/kueue/?at={at}").text)
        assert queue["spec"]["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "pretraining"}}
        assert queue["spec"]["preemption"] == {"reclaimWithinCohort": "Any"}
        (group,) = queue["spec"]["resourceGroups"]
        assert group["coveredResources"] == ["cpu", "memory", "amd.com/gpu", "nvidia.com/gpu"]
        return {
            flavor["name"]: [each["nominalQuota"] for each in flavor["resources"][2:]] for flavor in group["flavors"]
        }

    assert quotas("2030-03-01") == {"atlas": [0, 40], "big-amd": [16, 0]}
    assert quotas("2030-03-11") == {"atlas": [0, 0], "big-amd": [0, 0]}


def test_an_event_keeps_its_uid_through_amendment_and_cancellation(admin):
    made = booked(admin, purpose="a;b,c\nEND:VEVENT")
    (first,) = events(admin.get("exports/ical/"))
    amended = act(admin, act(admin, made, "amend", {"end": "2030-03-20", "submit": True}), "approve")
    (second,) = events(admin.get("exports/ical/"))
    act(admin, amended, "cancel")
    (third,) = events(admin.get("exports/ical/"))
    assert first["UID"] == second["UID"] == third["UID"]
    assert [(event["SEQUENCE"], event["STATUS"], event.end.day) for event in (first, second, third)] == [
        (0, "CONFIRMED", 11),
        (1, "CONFIRMED", 20),
        (2, "CANCELLED", 20),
    ]
    assert first["DESCRIPTION"].endswith("a;b,c\nEND:VEVENT")


def test_a_feed_needs_only_its_secret_until_that_is_replaced_or_revoked(admin, viewer, client):
    booked(admin)
    old, url = (viewer.create("calendar-feed/", None)["url"] for _ in range(2))
    assert len(events(client.get(f"{url}?pool=atlas"))) == 1
    refusal(client.get(old), 404)
    viewer.delete("calendar-feed/")
    refusal(client.get(url), 404)
