"""Over ten days the full pool lacks 16 GPUs throughout, 32 more for five days, and 64 more for one."""

import random

import numpy as np
import pytest

from planner.capacity.procurement import Shortage
from tests.support.capacity import booked, submitted
from tests.support.client import refusal

ROUTE = "reports/procurement/?pool=atlas&from=2030-03-01&to=2030-03-11"
SHORT_GPU_HOURS = 16 * 240 + 32 * 120 + 64 * 24


@pytest.fixture(autouse=True)
def _demand(admin):
    booked(admin, gpus=64)
    for gpus, end in ((16, "2030-03-11"), (32, "2030-03-06"), (64, "2030-03-02")):
        submitted(admin, gpus=gpus, end=end)


@pytest.mark.parametrize(
    ("reserved_usd", "gpus", "rented"),
    [
        (0.2, 112, 0),
        (1, 48, 64 * 24),
        (2, 16, 32 * 120 + 64 * 24),  # The next 32 would only break even.
        (3, 16, 32 * 120 + 64 * 24),
        (4, 0, SHORT_GPU_HOURS),
        (9, 0, SHORT_GPU_HOURS),
    ],
)
def test_a_gpu_is_reserved_if_it_is_busy_beyond_the_break_even(viewer, reserved_usd, gpus, rented):
    [row] = viewer.read(f"{ROUTE}&reserved_usd={reserved_usd}&on_demand_usd=4")
    assert (row["reserve_gpus"], row["on_demand_gpu_hours"], row["note"]) == (gpus, rented, None)
    assert row["cost_usd"] == pytest.approx(gpus * 240 * reserved_usd + rented * 4)
    assert (row["all_on_demand_usd"], row["peak_short_gpus"]) == (4 * SHORT_GPU_HOURS, 112)
    assert (row["break_even_share"], row["break_even_hours"]) == pytest.approx((reserved_usd / 4, 60 * reserved_usd))


def test_no_other_number_of_gpus_costs_less():
    for seed in range(100):
        dice = random.Random(seed)
        hourly = [dice.choice([0, dice.randint(1, 20)]) for _ in range(30)]
        reserved, on_demand = dice.randint(0, 5), dice.randint(0, 5)
        costs = [30 * k * reserved + on_demand * sum(max(each - k, 0) for each in hourly) for k in range(21)]
        shortage = Shortage(*np.unique(np.array(hourly, float), return_counts=True))
        assert shortage.gpus_to_reserve(reserved, on_demand) == costs.index(min(costs))


def test_prices_come_from_the_catalog_and_a_stand_in_is_named(admin):
    listed = admin.post(
        "estimates/", {"kind": "training", "model": "llama-3.2-1b", "hardware": "h100-sxm", "tokens": 1e9, "gpus": 1}
    )
    [row] = admin.read(ROUTE)
    assert (row["on_demand_usd"], row["reserved_usd"]) == (listed.json()["hardware"]["usd_per_gpu_hour"], 2)
    assert "the pool's own rate stands in" in row["note"]
    admin.create("prices/", {"key": "deal", "accelerator": "h100-sxm", "usd_per_gpu_hour": 1.5, "basis": "reserved"})
    [row] = admin.read(ROUTE)
    assert (row["reserved_usd"], row["note"]) == (1.5, None)


def test_without_prices_the_shortage_is_given_and_no_advice(admin):
    admin.create("accelerators/", {"key": "ours", "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 900})
    admin.create("pools/", {"slug": "lab", "name": "Lab", "accelerator": "ours", "gpus": 0, "gpus_per_node": 8})
    submitted(admin, pool="lab", gpus=8)
    [row] = admin.read(ROUTE.replace("atlas", "lab"))
    assert (row["short_gpu_hours"], row["reserve_gpus"], row["cost_usd"], row["all_on_demand_usd"]) == (
        1920,
        *[None] * 3,
    )
    assert "no on-demand price" in row["note"]


def test_the_window_is_ninety_days_and_demand_past_it_is_named(admin):
    [row] = admin.read("reports/procurement/")
    assert (row["start"], row["end"], row["short_gpu_hours"]) == (
        "2030-01-01T00:00:00Z",
        "2030-04-01T00:00:00Z",
        SHORT_GPU_HOURS,
    )
    [row] = admin.read("reports/procurement/?to=2030-02-01")
    assert (row["reserve_gpus"], row["cost_usd"]) == (0, 0)
    assert row["note"] == "After 2030-02-01 the pool is short by up to 112, which is not counted."


@pytest.mark.parametrize(
    "query",
    ["reserved_usd=-1", "reserved_usd=nan", "on_demand_usd=cheap", "to=2020-01-01", "from=1900-01-01", "pool=x"],
)
def test_bad_input_is_named(admin, query):
    assert query.partition("=")[0] in refusal(admin.get(f"reports/procurement/?{query}"))
