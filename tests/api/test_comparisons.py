"""The comparison's findings, as the report gives them."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.client import refusal, run_jobs
from tests.support.specs import CHAIN, SERVING, TRAINING


def priced(usd, spec=TRAINING, accelerator="h100-sxm"):
    return spec | {"hardware": {"accelerator": accelerator, "usd_per_gpu_hour": usd}}


def compared(api, *specs, baseline=None):
    ids = [api.save(f"Option {place}", spec)["id"] for place, spec in enumerate(specs)]
    run_jobs()
    chosen = "" if baseline is None else f"&baseline={ids[baseline]}"
    return api.read(f"reports/comparison/?scenarios={','.join(map(str, ids))}{chosen}")


def test_ratios_are_over_the_chosen_baseline_and_other_kinds_keep_their_own(owner):
    rows = compared(owner, priced(1), priced(4), SERVING, baseline=1)
    assert [row["cost_usd_ratio"] for row in rows] == [pytest.approx(0.25), 1, None]
    assert [row["baseline_plan_id"] for row in rows] == [rows[1]["plan_id"], rows[1]["plan_id"], rows[2]["plan_id"]]
    assert [row["changed_inputs"] for row in rows] == ["hardware.usd_per_gpu_hour 1", None, None]


def test_an_input_typed_another_way_is_no_difference(owner):
    retyped = {key.upper(): value for key, value in TRAINING.items()} | {
        **{"TOKENS": 1e12, "SEQ_LEN": "2k", "HARDWARE": {"accelerator": "H100-SXM"}, "MODEL": "Llama-3.2-1B"},
        **{"precision": "BF16", "stack": "other", "reliability": {"restart_s": 600}, "budget_usd": None},
    }
    assert compared(owner, TRAINING, retyped)[1]["changed_inputs"] is None


def test_a_serving_default_written_out_is_no_difference(owner):
    rows = compared(owner, SERVING, SERVING | {"load": {"saturated": True}}, SERVING | {"load": {"batch": 4}})
    assert [row["changed_inputs"] for row in rows] == [None, None, "load batch: 4"]


def test_pools_and_speculation_are_differences_even_with_no_keys_of_their_own(owner):
    two = SERVING | {"gpus": 2}
    rows = compared(owner, two, two | {"prefill": {}}, two | {"kind": "serving", "speculative": {"drafter": "mtp"}})
    assert [row["changed_inputs"] for row in rows] == [None, "prefill on", "speculative drafter: mtp"]
    assert [row["prefill_gpus"] for row in rows] == [None, 1, None]


def test_two_plans_of_one_scenario_show_the_catalog_figure_that_changed(admin):
    sheet = {"key": "ours", "memory_gb": 80, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 400}
    admin.create("accelerators/", sheet)
    first = admin.save("Ours", TRAINING | {"hardware": "ours"})
    admin.patch("accelerators/ours/", {"bf16_tflops": 800, "notes": "Measured again"})
    second = admin.post(f"scenarios/{first['id']}/rerun/").json()
    run_jobs()
    _, after = admin.read(f"reports/comparison/?plans={first['plan']['id']},{second['plan']['id']}")
    assert after["changed_inputs"] == "accelerators.ours.bf16_tflops 800"
    assert after["days_ratio"] < 1


def test_the_time_is_explained_by_the_part_that_was_changed(owner):
    fragile = TRAINING | {"reliability": {"failures_per_gpu_day": 0.1, "restart_s": 20_000}}
    recomputed = TRAINING | {"layout": TRAINING["layout"] | {"recompute": "full"}}
    rows = compared(owner, TRAINING, fragile, recomputed)
    assert [row["time_explained_by"] for row in rows] == [None, "failures", "recompute"]


def test_only_what_is_both_slower_and_dearer_is_beaten(owner):
    slower = TRAINING | {"gpus": 4}
    unmet = priced(0.01, TRAINING | {"gpus": 16, "deadline_days": 0.001})
    rows = compared(owner, priced(2), priced(5, slower), priced(1, slower), priced(3), unmet)
    assert [row["beaten_by_plan_id"] for row in rows] == [None, rows[0]["plan_id"], None, None, None]


def test_a_small_change_of_speed_is_uncertain_and_a_small_change_of_price_is_not(owner):
    rows = compared(
        owner, priced(2), priced(2, TRAINING | {"global_batch": 72}), priced(2.02), priced(2, TRAINING | {"gpus": 1})
    )
    assert [row["cost_usd_within_uncertainty"] for row in rows[:3]] == [False, True, False]
    assert [row["days_within_uncertainty"] for row in rows] == [False, True, False, False]


def test_a_job_that_does_not_fit_is_neither_the_baseline_nor_given_ratios(owner):
    rows = compared(owner, TRAINING | {"model": "llama-3.1-405b"}, TRAINING)
    assert [(row["fits"], row["days_ratio"]) for row in rows] == [(False, None), (True, 1)]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("scenarios={id}&plans={id}", "scenarios"),
        ("plans=999999", "plans"),
        ("scenarios={id}&baseline=999999", "baseline"),
        ("scenarios={id}&baseline={id},{id}", "baseline"),
    ],
)
def test_a_bad_choice_names_its_parameter(owner, scenario, query, field):
    assert field in refusal(owner.get(f"reports/comparison/?{query.format(id=scenario['id'])}"))


def test_a_comparison_makes_as_many_queries_for_many_rows_as_for_two(owner, team):
    def queries(count):
        ids = ",".join(str(owner.save("Any", CHAIN, team=team.slug)["id"]) for _ in range(count))
        run_jobs()
        with CaptureQueriesContext(connection) as captured:
            owner.read(f"reports/comparison/?scenarios={ids}")
        return len(captured)

    assert queries(2) == queries(6)
