import pytest

from planner.files import tables
from tests.support.capacity import SACCT, column, upload
from tests.support.client import refusal

HEADER, *LINES = SACCT.splitlines()
PLAIN = "team,start,end,gpus\n"
# By hand: 64 × 54.5 + 16 × 13; 8 × 36; 16 + 1.5 + 0.5 + 7 × 1/7 + 6; 8 × 2 + 6.
HOURS = {"pretrain": 3696, "serving": 288, "evals": 25, "rl": 22}
NOVEMBER = "reports/utilization/?from=2026-11-01&to=2026-11-11"


def used(api, route=NOVEMBER):
    return column(api.read(route), "used_gpu_hours")


def job(start="2026-11-02T00:00:00", end="2026-11-02T04:00:00", elapsed="04:00:00", tres="gres/gpu=2"):
    return f"{HEADER}\natlas|1|1|rl|u|h100||COMPLETED|2026-10-01T00:00:00|{start}|{end}|{elapsed}|{tres}\n"


def test_an_export_gives_each_team_its_hours_and_keeps_the_rest_as_unassigned(admin):
    admin.patch("teams/pretraining/", {"account": "Pretrain"})
    taken = upload(admin, SACCT)
    assert taken["gpu_hours"] == sum(HOURS.values()) == pytest.approx(sum(used(admin)))
    assert taken["gpu_hours_by_team"] == {"pretraining": 3696, "(unassigned)": 288 + 25 + 22}
    assert used(admin, f"{NOVEMBER}&team=pretraining")[:5] == [0, 64 * 24, 64 * 24, 64 * 6.5, 16 * 13]
    admin.create("teams/", {"slug": "evals", "name": "Made later"})
    by_team = admin.read(f"{NOVEMBER}&by=team&step=month")
    assert {row["team"]: row["used_gpu_hours"] for row in by_team} == {
        "evals": 25,
        "pretraining": 3696,
        "(unassigned)": 310,
    }


def test_other_gpu_types_are_warned_of_unless_partitions_leave_them_out(admin):
    assert "'1g.10gb', 'a100'" in upload(admin, SACCT, "pools/atlas/usage/?dry_run=true")["warnings"][-1]
    assert sum(used(admin)) == 0
    admin.patch("pools/atlas/", {"partitions": ["H100"]})
    taken = upload(admin, SACCT)
    assert taken["gpu_hours"] == 3696 + 288 + 16
    assert not any("GPU types" in warning for warning in taken["warnings"])


@pytest.mark.parametrize("chunk_rows", [3, 1000])
def test_a_job_counts_once_however_often_it_is_sent(admin, monkeypatch, chunk_rows):
    monkeypatch.setattr(tables, "CHUNK_ROWS", chunk_rows)
    upload(admin, "\n".join([HEADER, *LINES[:9]]))
    assert upload(admin, SACCT + SACCT)["gpu_hours"] == 4031
    before, again = used(admin), upload(admin, SACCT)
    assert (again["gpu_hours"], again["added_gpu_hours"], again["new_jobs"], again["changed_jobs"]) == (4031, 0, 0, 0)
    assert used(admin) == before
    assert sum(before) == 4031


def test_a_running_job_grows_with_a_later_export_and_not_back_with_an_earlier_one(admin):
    early = job(end="Unknown", elapsed="01:00:00")
    assert [upload(admin, export)["added_gpu_hours"] for export in (early, job(), early)] == [2, 6, 0]
    assert sum(used(admin)) == 8


@pytest.mark.parametrize(
    ("changes", "hours"),
    [
        ({"elapsed": "30:00"}, 1),
        ({"elapsed": "1-02:00:00", "end": "2026-11-05T00:00:00"}, 52),
        ({"tres": "gres/gpu:h100=2,gres/gpu:a100=1"}, 12),
        ({"tres": "gres/gpu=2,gres/gpumem=80G,gres/gpuutil=99"}, 8),
    ],
)
def test_elapsed_and_gpus_are_read_in_each_of_their_forms(admin, changes, hours):
    assert upload(admin, job(**changes))["gpu_hours"] == hours == pytest.approx(sum(used(admin)))


@pytest.mark.parametrize(
    "saved",
    [
        SACCT.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeffGPU usage\n\n" + SACCT.upper()).encode(),
        SACCT.replace("\n", "|\n").encode(),
        SACCT.replace("|", ";").replace("41001.0", "41001").encode(),
        "\n".join("|".join(reversed(line.split("|"))) for line in SACCT.splitlines()).encode(),
    ],
    ids=["utf-16", "title and capitals", "trailing bars", "from a spreadsheet", "other order"],
)
def test_an_export_as_people_save_it_is_the_same_jobs(admin, saved):
    upload(admin, SACCT)
    taken = upload(admin, saved)
    assert (taken["gpu_hours"], taken["new_jobs"], taken["changed_jobs"]) == (4031, 0, 0)


def test_local_times_move_by_their_zone_and_a_wrong_import_can_be_cleared(admin, owner):
    upload(admin, job(), "pools/atlas/usage/?timezone=asia/tokyo")
    assert used(admin)[:2] == [8, 0]
    route = "pools/atlas/usage/?from=2026-11-01&to=2026-11-02"
    refusal(owner.delete(route), 403)
    assert admin.delete(route).json() == {"removed_gpu_hours": 8}
    assert sum(used(admin)) == 0
    assert "Europe/Paris" in refusal(admin.post("pools/atlas/usage/?timezone=Europe/Pari", job()))["timezone"]


def test_a_job_through_the_night_the_clocks_go_back_keeps_its_hours(admin):
    export = job("2026-11-01T00:00:00", "2026-11-01T01:30:00", "02:30:00")
    assert "timezone" in refusal(admin.post("pools/atlas/usage/", export))[""]
    assert upload(admin, export, "pools/atlas/usage/?timezone=America/New_York")["gpu_hours"] == 5


def test_a_plain_table_counts_like_rows_apart_and_imports_once(admin):
    table = PLAIN + "Pretraining,2026-11-02 22:00,2026-11-03 02:00,8\n" * 2 + "rl,2026-11-03,2026-11-04,0.5\n"
    assert [upload(admin, table)["added_gpu_hours"] for _ in range(2)] == [76, 0]
    assert used(admin)[1:3] == [32, 44]


def test_a_team_is_known_by_its_name_however_the_accents_are_encoded(admin):
    admin.patch("teams/pretraining/", {"name": "Évals"})
    assert upload(admin, f"{PLAIN}e\u0301vals,2026-11-03,2026-11-04,1")["gpu_hours_by_team"] == {"pretraining": 24}


def test_a_file_with_no_gpus_is_warned_of(admin):
    assert "no GPUs" in upload(admin, job(tres="cpu=8"))["warnings"][0]


@pytest.mark.parametrize(
    ("export", "cause"),
    [
        ("", "empty"),
        ("hello\nworld\n", "start"),
        (SACCT + "atlas|9|9|rl\n", "Row 22"),
        (SACCT + job(elapsed="soon").split("\n")[1], "Row 22, column Elapsed"),
        (job(tres="gres/gpu=two"), "AllocTRES"),
        (job(tres="billing=7+"), "cuts nothing short"),
        (job(start="yesterday"), "column Start"),
        (job(end="2026-11-01T00:00:00"), "before the start"),
        ("JobID|Start|End|Account\n1|2026-11-01|2026-11-02|rl\n", "sacct -a"),
        (PLAIN + "rl,2026-11-03,2026-11-02,8\n", "before the start"),
        (PLAIN + "rl,2026-11-03,,8\n", "Give an end"),
        (PLAIN + "rl,2026-11-03,2026-11-04,\n", "column gpus"),
        (PLAIN + "rl,2026-11-03,2026-11-04,-8\n", "column gpus"),
        (PLAIN + "rl,1970-01-01,2026-11-04,8\n", "column start"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_malformed_export_names_the_cause_and_changes_nothing(admin, monkeypatch, export, cause):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 5)
    assert cause in refusal(admin.post("pools/atlas/usage/", export))[""]
    assert admin.read("reports/pools/")[0]["usage_until"] is None
    assert upload(admin, SACCT)["added_gpu_hours"] == 4031


def test_only_an_admin_imports(owner, teammate, outsider, viewer, reviewer):
    for api in (owner, teammate, outsider, viewer, reviewer):
        refusal(api.post("pools/atlas/usage/", SACCT), 403)
        refusal(api.post("bookings/import/", "team,pool,gpus,start,end\n"), 403)
