"""A made-up cluster is slower than the built-in constants in a known way, and the fit must find that."""

from functools import cache

import numpy as np
import pytest

from costmodel import __version__, estimate
from costmodel.calibration.fit_cluster import calibrate
from costmodel.calibration.measurements import Run
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.calibration import Calibration, Corrections
from costmodel.catalog.corrections import cluster_figures
from costmodel.core.constants import PARTS, builtin_constants, corrected
from costmodel.inference.simulation import Requests
from costmodel.kinds import prepare, prepare_replay
from tests.support.measured import CLUSTER, LAYOUT, collective, serving, training

SPEED = "tokens_per_s_per_gpu"
NEAR = training(24)
FAR = training(2048, model="mixtral-8x22b", stack="megatron", precision="fp8", layout=LAYOUT | {"tp": 8, "ep": 8})


def catalog_with(corrections, fitted_by=__version__):
    figures = cluster_figures(builtin_catalog(), CLUSTER)
    stored = {"cluster": CLUSTER, "version": 4, "hardware": figures, "corrections": corrections}
    calibration = Calibration(**stored, **({"cost_model_version": fitted_by} if fitted_by else {}))
    return builtin_catalog() | Catalog(calibrations={CLUSTER: calibration})


def with_factors(kind, **factors):
    return catalog_with({kind: Corrections(factors=factors, evidence=[])})


def fitted(measurements):
    runs = {number: Run("", "", spec, measured) for number, (spec, measured) in enumerate(measurements, start=1)}
    corrections, report = calibrate(runs, builtin_catalog())
    return catalog_with(corrections), report


@cache
def slowed(*slowdowns):
    specs = [training(gpus) for gpus in (8, 16, 32, 40, 48, 56, 64, 72)]
    return fitted((spec, {SPEED: estimate(spec)[SPEED] / by}) for spec, by in zip(specs, slowdowns, strict=False))


def plan(spec, catalog):
    return prepare(spec, catalog).run()


def change(spec, catalog, figure="step_time_s"):
    return plan(spec, catalog)[figure] / estimate(spec)[figure]


def width(result, figure=SPEED):
    return np.log(result["ranges"][figure]["high"] / result["ranges"][figure]["low"])


@pytest.mark.parametrize("slowdown", [0.9, 1.3, 3])
def test_three_runs_that_agree_teach_a_clusters_speed(slowdown):
    catalog, report = slowed(*[slowdown] * 3)
    [error] = report["errors"]
    assert change(NEAR, catalog) == pytest.approx(slowdown, rel=0.025)
    assert error["before"] == pytest.approx(abs(slowdown - 1))
    assert error["after"] < 0.03
    assert any("times as long" in warning for warning in report["warnings"]) == (slowdown == 3)


def test_one_odd_run_among_three_is_named_and_changes_little():
    catalog, report = slowed(1.3, 1.3, 5)
    assert change(NEAR, catalog) == pytest.approx(1.3, rel=0.04)
    assert report["warnings"][-1].endswith("counted for little: 3.")


def test_a_lone_odd_run_hardly_moves_a_plan_and_widens_the_slow_end_of_its_range():
    catalog, report = slowed(5)
    result, usual = plan(NEAR, catalog), estimate(NEAR)
    assert 1 < change(NEAR, catalog) < 1.1
    assert result["ranges"]["days"]["high"] > 1.3 * usual["ranges"]["days"]["high"]
    assert result["ranges"]["days"]["low"] > usual["ranges"]["days"]["low"]
    assert "under 3 different training runs" in report["warnings"][0]


def test_repeats_of_a_job_count_once_and_are_left_out_together():
    speed = estimate(NEAR)[SPEED]
    catalog, report = fitted((NEAR, {SPEED: speed / by}) for by in (1.19, 1.2, 1.2, 1.21, 9))
    [error], [run] = report["errors"], report["runs"]
    assert (error["runs"], run["runs"]) == (1, [1, 2, 3, 4, 5])
    assert error["after"] == pytest.approx(0.2, abs=1e-3)
    assert plan(NEAR, catalog)["calibration"]["runs"] == 1


def test_ranges_narrow_with_more_runs_and_not_for_a_plan_unlike_them():
    usual, one, three, eight = estimate(NEAR), *(plan(NEAR, slowed(*[1.0] * count)[0]) for count in (1, 3, 8))
    assert width(usual) > width(one) > width(three) > width(eight)
    assert width(one) > 0.8 * width(usual)
    assert width(eight) < 0.6 * width(usual)
    assert eight["ranges"]["memory_gib"] == usual["ranges"]["memory_gib"]
    assert width(plan(FAR, slowed(*[1.0] * 8)[0])) == pytest.approx(width(estimate(FAR)), rel=0.01)


def test_a_large_correction_widens_the_range_of_a_plan_unlike_the_runs():
    result = plan(FAR, slowed(3, 3, 3)[0])
    assert width(result) > 1.5 * width(estimate(FAR))
    assert "Few or none are like this job" in result["assumptions"][0]


def test_on_a_noisy_cluster_the_ranges_hold_about_80_percent_of_new_runs():
    chance, held = np.random.default_rng(0), []
    specs = [training(gpus) for gpus in range(8, 104, 8)]
    speeds = np.array([estimate(spec)[SPEED] for spec in specs]) / 1.2
    for _ in range(5):
        measured = speeds * np.exp(chance.normal(0, 0.1, len(specs)))
        catalog, _ = fitted((spec, {SPEED: speed}) for spec, speed in zip(specs, measured, strict=True))
        ends = plan(specs[5], catalog)["ranges"][SPEED]
        new = speeds[5] * np.exp(chance.normal(0, 0.1, 1000))
        held.append(np.mean((ends["low"] <= new) & (new <= ends["high"])))
    assert 0.7 <= np.mean(held) <= 0.92


def test_collectives_find_a_slow_network_and_training_across_nodes_pays_for_it():
    quarter = {"hardware": {"accelerator": "h100-sxm", "node_network_gbit_per_gpu": 100}}
    specs = [collective(2**power, gpus) for power in (10, 20, 26, 30, 33) for gpus in (8, 32)]
    catalog, report = fitted((spec, {"time_us": estimate(spec | quarter)["time_us"]}) for spec in specs)
    assert report["factors"]["collective"]["network"] == pytest.approx(4, rel=0.08)
    assert report["factors"]["collective"]["link"] == pytest.approx(1, rel=0.08)
    wide = training(256, model="llama-3.1-70b", seq_len=1024)
    assert estimate(wide | quarter)["days"] > 1.5 * estimate(wide)["days"]
    assert plan(wide, catalog)["days"] == pytest.approx(estimate(wide | quarter)["days"], rel=0.08)
    assert "only the traffic is corrected" in plan(wide, catalog)["assumptions"][0]


def test_serving_runs_correct_serving_and_leave_training_alone():
    specs = [serving(users) for users in (4, 16, 64)]
    catalog, _ = fitted((spec, {"tpot_ms": 1.25 * estimate(spec)["tpot_ms"]}) for spec in specs)
    assert change(serving(32), catalog, "tpot_ms") == pytest.approx(1.25, rel=0.03)
    figure = "output_tokens_per_s"
    assert width(plan(serving(32), catalog), figure) < width(estimate(serving(32)), figure)
    warning = "Calibration 4 of dgx-h100 is not used, since it rests on no training runs."
    assert plan(NEAR, catalog) == estimate(NEAR) | {"warnings": [warning]}


@pytest.mark.parametrize(
    ("spec", "figure"),
    [
        (training(64, layout=LAYOUT | {"tp": 2, "pp": 2, "cp": 2, "zero_stage": 1}, stack="nanotron"), "step_time_s"),
        (FAR, "step_time_s"),
        (serving(model="gpt-oss-120b", gpus=4, layout={"tp": 4, "ep": 4}), "ttft_ms"),
        (serving(gpus=16, layout={"tp": 16}), "tpot_ms"),
        (collective(2**20), "time_us"),
    ],
)
def test_the_overall_factor_reaches_every_part_of_the_time(spec, figure):
    assert change(spec, with_factors(spec["kind"], overall=1.5), figure) == pytest.approx(1.5)


@pytest.mark.parametrize("part", PARTS)
def test_every_factor_that_a_calibration_stores_corrects_some_constant(part):
    assert corrected(builtin_constants(), {part: 2}) != corrected(builtin_constants(), {})


def test_a_factor_multiplies_a_time_divides_a_rate_and_takes_no_share_past_the_peak():
    usual = builtin_constants()
    found = corrected(usual, {"host": 2, "network": 4, "memory": 0.01})
    assert found["kernel_launch_us"] == 2 * usual["kernel_launch_us"]
    assert found["network_efficiency"] == usual["network_efficiency"] / 4
    assert found["memory_efficiency"] == 1
    assert found["link_efficiency"] == usual["link_efficiency"]


def test_no_correction_beats_the_datasheet():
    assert plan(NEAR, with_factors("training", overall=0.05))["mfu"] < 1
    assert plan(serving(), with_factors("inference", overall=0.05, kv_reads=0.1))["mbu"] <= 1


def test_a_deadline_a_rate_and_a_trace_all_need_more_gpus_on_a_slower_cluster():
    by_deadline = training(gpus=8, global_batch=4096, deadline_days=10) | {"gpus": None}
    assert change(by_deadline, with_factors("training", overall=2), "gpus") >= 2
    slow, by_rate = with_factors("inference", overall=2), serving(gpus=None, load={"requests_per_s": 500})
    assert change(by_rate | {"layout": {"tp": 1}}, slow, "gpus") == pytest.approx(2, rel=0.1)
    apart = Requests(np.arange(5.0) * 100, np.full(5, 1000.0), np.full(5, 50.0))
    usual, slower = (prepare_replay(serving(slo={"ttft_ms": 900}), apart, c)() for c in (builtin_catalog(), slow))
    assert slower["tpot_ms"]["mean"] == pytest.approx(2 * usual["tpot_ms"]["mean"])
    assert (usual["calibration"], slower["calibration"]["version"]) == (None, 4)


def test_it_applies_wherever_the_cluster_is_named_and_nowhere_else():
    catalog, _ = slowed(1.3, 1.3, 1.3)
    named = plan(NEAR, catalog)
    priced = plan(NEAR | {"hardware": {"accelerator": CLUSTER, "usd_per_gpu_hour": 1}}, catalog)
    assert (priced["calibration"], priced["days"]) == (named["calibration"], named["days"])
    assert named["assumptions"][0].startswith("Calibration 4 of dgx-h100 corrects the times, from 3 training runs.")
    bare = NEAR | {"hardware": "h100-sxm"}
    assert plan(bare, catalog) == estimate(bare)
    ranked = plan(bare | {"compare_hardware": [CLUSTER]}, catalog)
    assert [row["days"] for row in ranked["hardware_ranking"]] == [estimate(bare)["days"], named["days"]]
    assert ranked["assumptions"][-1] == "The ranking uses calibration 4 of dgx-h100, and no other."


def test_a_spec_with_other_nodes_keeps_the_corrections_but_not_the_narrow_ranges():
    catalog, _ = slowed(1.3, 1.3, 1.3)
    other = NEAR | {"hardware": {"accelerator": CLUSTER, "node_network_gbit_per_gpu": 800}}
    assert change(other, catalog) == pytest.approx(1.3, rel=0.03)
    # The usual range follows traffic's share of the step, which the corrections move a little.
    assert width(plan(other, catalog)) == pytest.approx(width(estimate(other)), rel=0.03)
    assert width(plan(other, catalog)) > 1.2 * width(plan(NEAR, catalog))


def test_a_first_release_calibration_still_applies_and_plans_ask_for_a_new_fit_where_the_constants_moved():
    slow = Corrections(factors={"overall": 1.5}, evidence=[])
    corrections = {"training": slow, "inference": slow}
    old, new = catalog_with(corrections, fitted_by=None), catalog_with(corrections)
    [warning] = set(plan(NEAR, old)["warnings"]) - set(plan(NEAR, new)["warnings"])
    assert "earlier cost model, 0.1.0" in warning
    assert change(NEAR, old) == pytest.approx(1.5)
    second = catalog_with(corrections, fitted_by="0.2.0")
    assert plan(NEAR, second) == plan(NEAR, new)
    stale, fresh = plan(serving(), second), plan(serving(), new)
    assert stale | {"warnings": fresh["warnings"]} == fresh
    assert "earlier cost model, 0.2.0" in stale["warnings"][-1]


def test_runs_of_a_stack_count_for_a_plan_that_names_none_and_resolves_to_it():
    def run(gpus, stack="megatron"):
        return training(gpus, stack=stack, layout=LAYOUT | {"tp": 2, "zero_stage": 1})

    catalog, _ = fitted((run(gpus), {SPEED: estimate(run(gpus))[SPEED] / 1.3}) for gpus in (8, 16, 32))
    named, unnamed, unlike = (plan(run(24, stack), catalog) for stack in ("megatron", None, "nanotron"))
    assert (unnamed["days"], unnamed["calibration"]) == (named["days"], named["calibration"])
    assert unlike["calibration"]["evidence_share"] < named["calibration"]["evidence_share"] / 2


def test_a_stored_factor_and_evidence_for_stack_other_apply_to_specs_that_name_none():
    named = NEAR | {"stack": "fsdp"}
    runs = slowed(1.3, 1.3, 1.3)[0].calibrations[CLUSTER].corrections["training"].evidence
    evidence = [run.model_copy(update={"traits": run.traits | {"stack": "other"}}) for run in runs]
    old = catalog_with({"training": Corrections(factors={"stack other": 1.5}, evidence=evidence)}, fitted_by=None)
    assert (change(NEAR, old), change(named, old)) == pytest.approx((1.5, 1))
    assert plan(NEAR, old)["calibration"]["evidence_share"] > 2 * plan(named, old)["calibration"]["evidence_share"]


def test_runs_without_offload_say_little_of_a_plan_with_it():
    catalog, offloaded = slowed(1.3, 1.3, 1.3)[0], NEAR | {"recipe": {"offload": ["optimizer"]}}
    shares = [plan(spec, catalog)["calibration"]["evidence_share"] for spec in (offloaded, NEAR)]
    assert shares[0] < shares[1] / 4


def test_the_entries_that_a_plan_keeps_give_the_same_result():
    prepared = prepare(NEAR, slowed(1.3, 1.3, 1.3)[0])
    assert plan(NEAR, Catalog.from_stored(prepared.entries.model_dump(mode="json"))) == prepared.run()


def test_a_runs_fitted_figure_is_what_a_plan_for_it_then_says():
    catalog, report = slowed(1.3, 1.3, 5)
    assert plan(training(8), catalog)[SPEED] == pytest.approx(report["runs"][0]["fitted"], rel=1e-3)
