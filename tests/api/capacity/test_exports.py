import pytest
import yaml
from icalendar import Calendar

from tests.support.capacity import POOL, act, booked
from tests.support.client import refusal


def events(response):
    assert response["Content-Type"].startswith("text/calendar")
    return Calendar.from_ical(response.content).events


def commands(api, query=""):
    return [line for line in api.get(f"exports/slurm/?{query}").text.splitlines() if line.startswith("TZ=UTC scontrol")]


def queues(api, query="at=2030-03-01"):
    response = api.get(f"exports/kueue/?{query}")
    assert response.status_code == 200, response.content
    return list(yaml.safe_load_all(response.text))


def amended(api, request, **changes):
    return act(api, act(api, request, "amend", changes | {"submit": True}), "approve")


def test_a_booking_is_a_slurm_reservation_of_whole_nodes(admin):
    admin.patch("teams/pretraining/", {"account": "pretrain"})
    admin.patch("pools/atlas/", {"partitions": ["h100"]})
    made = booked(admin)
    assert commands(admin) == [
        f"TZ=UTC scontrol create reservation ReservationName=cap-{made['id']:04} StartTime=2030-03-01T00:00:00 "
        "EndTime=2030-03-11T00:00:00 Accounts=pretrain PartitionName=h100 NodeCnt=4 Flags=IGNORE_JOBS,MAGNETIC"
    ]


def test_slurm_gets_now_for_a_past_start_and_a_size_for_part_of_a_node(admin):
    booked(admin, gpus=2, kind="inference", start="2029-01-01", end=None)
    booked(admin, start="2029-01-01", end="2029-02-01")
    (line,) = commands(admin)
    assert "StartTime=now EndTime=2100-01-01T00:00:00 Accounts=pretraining PartitionName=atlas TRES=gres/gpu=2 " in line


def test_what_was_given_up_leaves_slurm_before_the_rest_is_made(admin, clock):
    running, dropped = booked(admin), booked(admin)
    clock("2030-03-02")
    act(admin, dropped, "release")
    amended(admin, running, gpus=64, start="2030-03-05")
    lines = [line.split()[2:] for line in commands(admin)]
    assert lines[0] == ["delete", f"ReservationName=cap-{dropped['id']:04}"]
    assert lines[1] == ["update", f"ReservationName=cap-{running['id']:04}", "EndTime=2030-03-05T00:00:00"]
    assert [(line[0], line[4], line[-2]) for line in lines[2:]] == [
        ("create", "EndTime=2030-03-05T00:00:00", "NodeCnt=4"),
        ("create", "EndTime=2030-03-11T00:00:00", "NodeCnt=8"),
    ]


def test_no_text_that_could_be_a_command_or_a_list_reaches_slurm(admin):
    for text in ("$(date)", "a b", "a\nBOOKINGS", "-a", "a,b"):
        assert "account" in refusal(admin.patch("teams/pretraining/", {"account": text}))
        refusal(admin.patch("pools/atlas/", {"partitions": [text]}))
    admin.patch("pools/atlas/", {"name": "$(date)"})
    booked(admin, purpose="$(date)")
    assert "$(date)" not in admin.get("exports/slurm/").text


def test_kueue_gets_each_teams_quota_at_an_instant_and_zero_after_it(admin):
    admin.create("pools/", POOL | {"slug": "big_amd", "accelerator": "mi300x"})
    booked(admin)
    booked(admin, gpus=8)
    booked(admin, gpus=16, pool="big_amd")

    def quotas(at):
        queue, _ = queues(admin, f"at={at}")
        assert queue["spec"]["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "pretraining"}}
        assert queue["spec"]["preemption"] == {"reclaimWithinCohort": "Any"}
        (group,) = queue["spec"]["resourceGroups"]
        assert group["coveredResources"] == ["cpu", "memory", "amd.com/gpu", "nvidia.com/gpu"]
        return {
            flavor["name"]: [each["nominalQuota"] for each in flavor["resources"][2:]] for flavor in group["flavors"]
        }

    assert quotas("2030-03-01") == {"atlas": [0, 40], "big-amd": [16, 0]}
    assert quotas("2030-03-11") == {"atlas": [0, 0], "big-amd": [0, 0]}


def test_a_team_gets_a_local_queue_and_flavors_only_for_the_pools_that_it_booked(admin):
    admin.create("pools/", POOL | {"slug": "unused"})
    admin.patch("teams/pretraining/", {"account": "Pre_Training."})
    booked(admin)
    cluster_queue, local_queue = queues(admin)
    assert [flavor["name"] for flavor in cluster_queue["spec"]["resourceGroups"][0]["flavors"]] == ["atlas"]
    assert local_queue["kind"] == "LocalQueue"
    assert local_queue["metadata"] == {"name": "pre-training", "namespace": "pre-training"}
    assert local_queue["spec"]["clusterQueue"] == cluster_queue["metadata"]["name"] == "pre-training"
    assert queues(admin, "pool=unused") == []


def test_kueue_covers_each_further_resource_once_in_the_group_and_in_each_flavor(admin):
    booked(admin)
    (group,) = queues(admin, "at=2030-03-01&cover=rdma/ib,hugepages-2Mi&cover=rdma/ib,cpu")[0]["spec"]["resourceGroups"]
    resources = group["flavors"][0]["resources"]
    covered = ["cpu", "memory", "nvidia.com/gpu", "rdma/ib", "hugepages-2Mi"]
    assert group["coveredResources"] == [each["name"] for each in resources] == covered
    assert resources[-1]["nominalQuota"] == f"{32 * 64}Ti"
    assert "not a resource" in refusal(admin.get("exports/kueue/?cover=rdma ib"))["cover"]


@pytest.mark.parametrize("account", ["y", "1e3", "08", "no"])
def test_a_name_that_kubernetes_would_read_as_a_number_or_a_boolean_is_quoted(admin, account):
    admin.patch("teams/pretraining/", {"account": account})
    booked(admin)
    text = admin.get("exports/kueue/?at=2030-03-01").text
    assert f"namespace: '{account}'" in text
    assert "nominalQuota: 32\n" in text


def test_two_teams_with_one_kubernetes_name_are_refused_even_one_at_a_time(admin):
    for slug in ("a_b", "a.b"):
        admin.create("teams/", {"slug": slug, "name": slug})
        booked(admin, team=slug, gpus=8)
    booked(admin)
    assert "a_b would have no name" in refusal(admin.get("exports/kueue/?team=a_b"), 409)[""]
    assert len(queues(admin, "team=pretraining")) == 2


def test_an_event_shows_the_hours_held_and_its_sequence_rises_with_each_change(admin, clock):
    seen = []

    def shown():
        (event,) = events(admin.get("exports/ical/"))
        seen.append((event["UID"], event["SEQUENCE"]))
        return event["STATUS"], event.start.day, event.end.day, event["SUMMARY"].removeprefix("pretraining: ")

    first = booked(admin)
    as_granted = ("CONFIRMED", 1, 11, f"32 × Atlas, request {first['id']}")
    assert shown() == as_granted
    clock("2030-03-02")
    larger = amended(admin, first, gpus=64, start="2030-03-05", end="2030-03-20")
    assert shown() == ("CONFIRMED", 1, 20, f"32, then 64 × Atlas, request {larger['id']}")
    later = amended(admin, larger, start="2030-03-15")
    assert shown() == ("CONFIRMED", 1, 20, f"32, then 0, then 64 × Atlas, request {later['id']}")
    act(admin, later, "cancel")
    assert shown() == as_granted
    clock("2030-03-04")
    act(admin, first, "release")
    assert shown() == ("CONFIRMED", 1, 4, as_granted[3])
    clock("2030-04-01")
    act(admin, first, "void", {"reason": "Never asked for"})
    assert shown()[0] == "CANCELLED"
    uids, sequences = zip(*seen, strict=True)
    assert len(set(uids)) == 1
    assert list(sequences) == sorted(set(sequences))


def test_an_event_keeps_its_uid_through_amendment_and_cancellation(admin):
    made = booked(admin, purpose="a;b,c\nEND:VEVENT")
    (first,) = events(admin.get("exports/ical/"))
    longer = amended(admin, made, end="2030-03-20")
    (second,) = events(admin.get("exports/ical/"))
    act(admin, longer, "cancel")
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
