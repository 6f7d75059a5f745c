"""A job counts once however its files spell it, and separate jobs stay separate."""

import pytest

from tests.support.capacity import column, upload
from tests.support.client import refusal

USAGE = "pools/atlas/usage/"
JOB = {
    "Cluster": "c1",
    "JobIDRaw": "7",
    "Account": "pretrain",
    "Partition": "gpu",
    "Submit": "2026-11-02T07:41:13",
    "Start": "2026-11-02T08:00:30",
    "End": "2026-11-02T18:00:30",
    "Elapsed": "10:00:00",
    "AllocTRES": "cpu=8,gres/gpu=4",
}
ROW = {"id": "7", "team": "pretraining", "start": JOB["Start"], "end": JOB["End"], "gpus": "4"}
"""The same 40 GPU-hours as a plain row."""


def table(first, *others, without=()):
    names = [name for name in first if name not in without]
    return "\n".join(["|".join(names), *("|".join((first | row)[name] for name in names) for row in ({}, *others))])


def on(day, times=JOB):
    return {name: value.replace("11-02", f"11-{day:02}") for name, value in times.items()}


def daily(api):
    return column(api.read("reports/utilization/?from=2026-11-01&to=2026-11-06"), "used_gpu_hours")


@pytest.fixture(autouse=True)
def _account(admin):
    admin.patch("teams/pretraining/", {"account": "pretrain"})


SPELLINGS = {
    "in full": table(JOB),
    "no Cluster": table(JOB, without=["Cluster"]),
    "no Submit": table(JOB, without=["Submit"]),
    "plain, by slug": table(ROW),
    "plain, by account": table(ROW | {"team": "PRETRAIN"}),
    "no seconds": table(ROW | {"start": "2026-11-02 08:00", "end": "2026-11-02 18:00"}),
    "no id": table(ROW, without=["id"]),
    "a decimal id": table(ROW | {"id": "7.0"}),
    "with offsets": table(ROW | {"start": "2026-11-02T09:00:30+01:00", "end": "2026-11-02T19:00:30+01:00"}),
}


@pytest.mark.parametrize("first", SPELLINGS)
def test_no_spelling_of_a_job_adds_to_any_other(admin, first):
    assert upload(admin, SPELLINGS[first])["added_gpu_hours"] == 40
    again = {name: upload(admin, text, f"{USAGE}?dry_run=true") for name, text in SPELLINGS.items()}
    assert {name: (each["new_jobs"], each["added_gpu_hours"]) for name, each in again.items()} == dict.fromkeys(
        SPELLINGS, (0, 0)
    )


def test_an_array_task_is_one_job_by_either_of_slurms_ids(admin):
    upload(admin, table(JOB))
    assert upload(admin, table(JOB | {"JobIDRaw": "5_2"}).replace("JobIDRaw", "JobID"))["added_gpu_hours"] == 0


@pytest.mark.parametrize("export", ["in full", "no Submit", "no seconds", "no id"])
def test_a_file_sent_again_with_another_time_zone_moves_its_jobs_and_its_window(admin, export):
    upload(admin, SPELLINGS[export])
    moved = upload(admin, SPELLINGS[export], f"{USAGE}?timezone=Pacific/Honolulu")
    assert (moved["new_jobs"], moved["changed_jobs"], moved["added_gpu_hours"]) == (0, 1, 0)
    assert daily(admin) == pytest.approx([0, 24, 16, 0, 0], abs=0.04)  # From 18:00 to 04:00 in UTC.
    assert admin.read("reports/pools/")[0]["usage_until"].startswith("2026-11-03T04:00")


def test_an_export_made_again_on_a_host_in_another_zone_adds_nothing(admin):
    upload(admin, table(JOB))
    in_paris = {"Submit": "2026-11-02T08:41:13", "Start": "2026-11-02T09:00:30", "End": "2026-11-02T19:00:30"}
    for route in (f"{USAGE}?timezone=Europe/Paris", USAGE):
        assert upload(admin, table(JOB | in_paris), route)["added_gpu_hours"] == 0


@pytest.mark.parametrize(
    ("first", "other"),
    [
        (JOB, {"JobIDRaw": "8"}),
        (JOB, {"Cluster": "c2"}),
        (JOB, on(4)),
        (JOB, {"Submit": "2026-11-02T18:00:41", "Start": "2026-11-02T18:02:07", "End": "2026-11-03T04:02:07"}),
        (ROW | {"id": "trainer-0"}, {"id": "trainer-1"}),
        (ROW | {"id": "nightly"}, {"start": "2026-11-03T08:00:30", "end": "2026-11-03T18:00:30"}),
        (ROW | {"id": ""}, {"team": "evals"}),
    ],
    ids=["id", "cluster", "an id used again", "requeued", "pod", "a pod's name used again", "team"],
)
def test_jobs_that_only_look_alike_both_count_in_one_file_or_two(admin, first, other):
    assert upload(admin, table(first, other), f"{USAGE}?dry_run=true")["added_gpu_hours"] == 80
    assert [upload(admin, table(job))["added_gpu_hours"] for job in (first, first | other)] == [40, 40]
    assert upload(admin, table(first, other))["added_gpu_hours"] == 0


def test_a_correction_is_previewed_as_a_change_and_replaces_the_job(admin):
    upload(admin, table(ROW))
    preview = upload(admin, table(ROW | {"gpus": "2"}), f"{USAGE}?dry_run=true")
    [change] = preview["changes"]
    assert (preview["new_jobs"], preview["changed_jobs"], preview["added_gpu_hours"]) == (0, 1, -20)
    assert (change["line"], change["job"], change["before"]["gpu_hours"], change["after"]["gpu_hours"]) == (
        2,
        "7",
        40,
        20,
    )
    assert sum(daily(admin)) == 40
    upload(admin, table(ROW | {"gpus": "2"}))
    assert sum(daily(admin)) == 20


def test_an_older_export_never_shortens_a_job_and_says_so(admin):
    upload(admin, table(ROW))
    older = upload(admin, table(ROW | {"end": "2026-11-02T12:00:30"}))
    assert (older["changed_jobs"], sum(daily(admin))) == (0, 40)
    assert "running for longer were left as they are: 1, from row 2" in older["warnings"][0]


def test_two_exports_joined_in_one_file_count_a_job_at_its_longest(admin):
    taken = upload(admin, table(ROW | {"end": "2026-11-02T12:00:30"}, ROW))
    assert (taken["jobs"], taken["gpu_hours"]) == (1, 40)
    assert "Left out: 1, from row 2" in taken["warnings"][0]


def test_a_row_without_an_id_that_may_be_a_correction_is_warned_of(admin):
    upload(admin, table(ROW, without=["id"]))
    assert "so both count: 1, from row 2" in upload(admin, table(ROW | {"gpus": "2"}, without=["id"]))["warnings"][0]


def test_use_beyond_the_pools_size_is_flagged_when_files_add_up_to_it(admin):
    assert upload(admin, table(ROW | {"gpus": "40"}))["warnings"] == []
    assert "80 against 64" in upload(admin, table(ROW | {"id": "8", "gpus": "40"}))["warnings"][0]


def test_setting_partitions_and_sending_the_file_again_takes_out_the_others_hours(admin):
    export = table(JOB, {"JobIDRaw": "8", "Partition": "debug", "AllocTRES": "gres/gpu=1"})
    upload(admin, export)
    admin.patch("pools/atlas/", {"partitions": ["gpu"]})
    taken = upload(admin, export)
    assert (taken["removed_jobs"], taken["added_gpu_hours"], taken["changes"][0]["after"]) == (1, -10, None)
    assert sum(daily(admin)) == 40
    admin.post(f"imports/{taken['id']}/undo/")
    assert sum(daily(admin)) == 50


def test_a_rows_own_time_zone_is_read(admin):
    upload(admin, table(ROW | {"Timezone": "Pacific/Honolulu"}, on(4, ROW) | {"id": "8", "Timezone": ""}))
    assert daily(admin) == pytest.approx([0, 24, 16, 40, 0], abs=0.04)
    assert "Row 2, column Timezone" in refusal(admin.post(USAGE, table(ROW | {"Timezone": "Mars"})))[""]


def test_columns_that_were_not_read_are_named(admin):
    taken = upload(admin, table(ROW | {"Nodes": "2"}))
    assert taken["unread_columns"] == ["Nodes"]
    assert "Nodes" in taken["warnings"][0]


def test_mig_slices_count_as_their_share_and_shards_are_warned_of(admin):
    slices = [{"JobIDRaw": str(100 + n), "AllocTRES": "gres/gpu:h100_1g.10gb=1,gres/gpu=1"} for n in range(14)]
    shared = [{"JobIDRaw": "1", "AllocTRES": "gres/shard=12"}, {"JobIDRaw": "2", "AllocTRES": "gres/mps=50"}]
    taken = upload(admin, table(JOB, *shared, *slices))
    assert taken["gpu_hours"] == 40 + 14 / 7 * 10
    assert "gres/mps were not counted" in taken["warnings"][0]
    assert "2, from row 3" in taken["warnings"][0]


def test_ids_that_became_decimals_are_refused_by_name(admin):
    message = refusal(admin.post(USAGE, table(JOB | {"JobIDRaw": "41001.0"}, {"JobIDRaw": "41002.0"})))[""]
    assert "'41001.0'" in message
    assert "whole numbers" in message
