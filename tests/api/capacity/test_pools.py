import pytest

from tests.support.capacity import POOL, SACCT, booked, column, day, submitted, upload
from tests.support.client import refusal, run_jobs


def test_a_pool_takes_its_nodes_from_its_accelerator_or_its_cluster(admin, pool):
    assert (pool["gpus_per_node"], pool["node_network_gbit_per_gpu"]) == (8, 400)
    nodes = {"gpus_per_node": 4, "node_network_gbit_per_gpu": 50}
    admin.create("clusters/", {"key": "ours", "accelerator": "h100-sxm", **nodes})
    ours = admin.create("pools/", POOL | {"slug": "b", "accelerator": "Ours"})
    assert {name: ours[name] for name in ("accelerator", *nodes)} == {"accelerator": "ours", **nodes}


@pytest.mark.parametrize(
    ("changes", "field", "cause"),
    [
        ({"accelerator": "h100-sx"}, "accelerator", "h100-sxm"),
        ({"slug": "atlas"}, "slug", "exists"),
        ({"partitions": ["-gpu"]}, "partitions.0", "no dot or dash"),
        ({"price": "absent", "usd_per_gpu_hour": None}, "price", "Unknown price"),
        ({"size_changes": [{"gpus": -65, "start": "2030-02-01"}]}, "size_changes", "2030-02-01"),
        ({"size_changes": [{"gpus": 8, "start": "2030-02-01", "end": "2030-01-01"}]}, "size_changes.0.end", "after"),
    ],
)
def test_a_bad_pool_is_refused_by_field(admin, changes, field, cause):
    assert cause in refusal(admin.post("pools/", POOL | {"slug": "b"} | changes))[field]
    assert admin.read("pools/")["count"] == 1


def test_a_delivery_makes_room_from_its_date(admin):
    admin.patch("pools/atlas/", {"size_changes": [{"gpus": 64, "start": "2030-03-05", "reason": "Delivery"}]})
    response = admin.post(f"requests/{submitted(admin, gpus=128)['id']}/approve/")
    assert response.json()["earliest_fit"] == {"start": day(5), "end": day(15)}


def test_lost_hardware_is_recorded_and_flags_only_the_bookings_that_it_leaves_short(admin):
    booked(admin, gpus=56)
    booked(admin, gpus=56, start="2030-03-11", end="2030-03-12")
    lost = {"gpus": -16, "start": "2030-03-04", "end": "2030-03-11"}
    assert admin.patch("pools/atlas/", {"size_changes": [lost]}).status_code == 200
    assert column(admin.read("reports/bookings/"), "short_gpus") == [8, 0]
    assert admin.read("reports/pools/")[0]["overbooked_at"] == day(4)


def test_a_pool_in_use_keeps_its_accelerator_and_cannot_be_deleted(admin):
    upload(admin, SACCT)
    assert "usage" in refusal(admin.delete("pools/atlas/"), 409)[""]
    submitted(admin)
    assert "new pool" in refusal(admin.patch("pools/atlas/", {"accelerator": "b200"}), 409)[""]


def test_open_requests_are_checked_again_when_the_nodes_change(admin, scenario):
    run_jobs()
    route = f"requests/{submitted(admin, plan=scenario['plan']['id'])['id']}/check/"
    before = admin.read(route)["planned_days"]
    admin.patch("pools/atlas/", {"node_network_gbit_per_gpu": 1})
    assert admin.read(route)["planned_days"] > before


@pytest.mark.parametrize("account", ["-root", "a,b", "$(reboot)", "a b"])
def test_an_account_that_slurm_or_a_shell_would_misread_is_refused(admin, account):
    assert "account" in refusal(admin.patch("teams/pretraining/", {"account": account}))


def test_two_teams_cannot_share_an_account(admin):
    assert (
        "pretraining" in refusal(admin.post("teams/", {"slug": "b", "name": "B", "account": "Pretraining"}))["account"]
    )
