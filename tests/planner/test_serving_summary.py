"""A serving plan in words. The figures that a sentence turns on are set here, so no fitted constant moves them."""

from functools import cache

import pytest

import costmodel
from planner.presentation.figures import figure
from planner.presentation.kinds import summarise
from tests.support.results import as_first_released
from tests.support.specs import OFFLINE, POOLS, SERVING, SIZED

LAYOUT = {"tp": 1, "pp": 1, "ep": 1}
SPECS = {
    "sized": SIZED,
    "pools": POOLS,
    "sized pools": SIZED | {"prefill": {}},
    "offline": OFFLINE,
    "drafted": SERVING | {"load": {"batch": 4}, "speculative": {"drafter": "eagle"}},
}
TEN_GPUS = {"gpus": 10, "usd_per_hour": 20, "usd_per_month": 14600}


@cache
def planned(name):
    return costmodel.estimate(SPECS[name])


def two_pools(gpus):
    prefill, decode = ({"gpus": each, "layout": LAYOUT} for each in (2, gpus - 2))
    return {"gpus": gpus, "prefill": prefill, "decode": decode, "kv_transfer_ms": 1}


@pytest.mark.parametrize("stored", [dict, as_first_released])
def test_a_sizing_leads_with_its_monthly_cost(stored):
    ranges = {"usd_per_hour": {"low": 10, "high": 30}, "usd_per_month": {"low": 7300, "high": 21900}}
    summary = summarise(stored(planned("sized") | TEN_GPUS | {"ranges": ranges}))
    assert "takes 10 × NVIDIA H100 SXM5 80GB, at $14,600 a month (80% range: $7,300 to $21,900)." in summary.answer
    month = summary.leading_figures[1]
    assert (month.label, month.value, month.note) == ("A month", "$14,600", "$7,300 to $21,900")


def test_a_sizing_that_misses_its_target_still_gives_a_month():
    missed = {"ttft_percentile_ms": None, "utilization": None, "meets_target": False, "separate_pools": None}
    summary = summarise(planned("sized") | TEN_GPUS | missed)
    assert "$14,600 a month" in summary.answer
    assert summary.findings == []


def test_an_offline_job_leads_with_its_days_gpus_and_cost_against_the_deadline():
    result = planned("offline") | {"days": 3, "cost_usd": 144, "ranges": {"days": {"low": 2.5, "high": 4}}}
    lead = (
        "Serving Llama 3.2 1B for 100M requests takes 3 days (80% range: 2.5 days to 4 days) on "
        "1 × NVIDIA H100 SXM5 80GB and costs $144."
    )
    assert summarise(result, {"Deadline_Days": "5"}).answer == f"{lead} That is within the deadline of 5 days."
    assert summarise(result, {"deadline_days": 2}).answer == summarise(result).answer == lead
    assert [each.label for each in summarise(result).leading_figures][:3] == ["GPUs", "Time", "Cost"]
    assert "A month" not in [each.label for each in summarise(result).figures]


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({"separate_pools": two_pools(8)}, "would beat one pool by 20%, or $2,920 a month. They take 8 GPUs (2 for"),
        ({"separate_pools": two_pools(8), "usd_per_month": None}, "would beat one pool by 20%. They"),
        ({"separate_pools": two_pools(10)}, "do not beat one pool here: they would take 10 GPUs"),
        ({"separate_pools": two_pools(12), "meets_target": False}, "would meet the target, on 12 GPUs"),
        ({"separate_pools": None}, "cannot meet the target."),
        ({"separate_pools": None, "meets_target": False}, "cannot meet the target either."),
    ],
)
def test_a_sizing_of_one_pool_says_whether_two_would_beat_it(figures, words):
    (finding,) = summarise(planned("sized") | TEN_GPUS | figures).findings
    assert words in finding


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "words"),
    [
        ("sized pools", {}, {"gpus": 16}, "beat one pool by 38%, or $8,760 a month. One pool would take 16 GPUs."),
        ("sized pools", {}, {"gpus": 10}, "do not beat one pool, which would take 10 GPUs."),
        ("sized pools", {}, None, "beat one pool, which cannot meet the target."),
        ("sized pools", {"meets_target": False}, None, "One pool cannot meet the target either."),
        ("sized pools", {"meets_target": False}, {"gpus": 16}, "One pool would meet the target, on 16 GPUs."),
        ("pools", {"output_tokens_per_s": 1500}, {"gpus": 8, "output_tokens_per_s": 800}, "beat one pool by 50%"),
        ("pools", {"output_tokens_per_s": 900}, {"gpus": 8, "output_tokens_per_s": 800}, "do not beat one pool"),
        *(
            (
                "sized pools",
                {"gpus_breakdown": None, "ttft_percentile_ms": 100, "tpot_percentile_ms": 10},
                {"ttft_percentile_ms": ttft_ms, "tpot_percentile_ms": tpot_ms},
                words,
            )
            for ttft_ms, tpot_ms, words in [(200, 20, "both latencies"), (50, 20, "only one"), (100, 5, "do not beat")]
        ),
    ],
)
def test_a_plan_of_two_pools_says_whether_it_beats_one(name, ours, theirs, words):
    result = planned(name)
    (finding,) = summarise(result | TEN_GPUS | ours | {"one_pool": theirs and result["one_pool"] | theirs}).findings
    assert words in finding


def test_an_earlier_release_is_not_said_to_have_tried_two_pools():
    assert summarise(as_first_released(planned("sized") | {"separate_pools": None})).findings == []


def test_both_pools_are_shown():
    summary = summarise(planned("pools"))
    assert "5 × NVIDIA H100 SXM5 80GB (2 for prefill and 3 for decode)" in summary.answer
    assert [row.cells for row in summary.sections[0].rows] == [
        ["Prefill, tp 2", "2", "1", "1"],
        ["Decode, tp 1", "3", "3", "3"],
    ]


def test_a_target_at_the_floor_comes_first_and_is_said_once():
    spec = SIZED | {"input_tokens": 100_000, "load": {"requests_per_s": 5}, "layout": {"tp": 1, "pp": 1}}
    alone = costmodel.estimate(spec | {"gpus": 1, "load": {"concurrency": 1}})
    result = costmodel.estimate(spec | {"slo": {"ttft_ms": 1.05 * alone["ttft_ms"]}})
    summary = summarise(result)
    assert summary.answer.startswith("One prompt alone takes")
    assert f"needs only {result['looser_target']['gpus']} GPUs" in summary.answer
    assert len(summary.warnings) == len(result["warnings"]) - 1
    assert not any("alone" in warning for warning in summary.warnings)


def test_idle_gpus_and_the_engines_limits_are_shown():
    limits = {"memory_share": 0.8, "max_context": 4096, "max_requests": 32, "max_batch_tokens": 2048}
    summary = summarise(costmodel.estimate(SERVING | {"gpus": 5, "layout": {"tp": 2, "pp": 1}, "engine": limits}))
    assert "4 × NVIDIA H100 SXM5 80GB (1 more left idle)" in summary.answer
    assert [row.cells[1] for row in summary.sections[0].rows] == ["80%", "4,096", "32", "2,048"]


@pytest.mark.parametrize(
    ("batch", "words"),
    [
        (48, "It stops paying at a batch of 48."),
        (1, "It pays at no batch."),
        (None, "It still pays at 64, the largest batch that a replica holds."),
    ],
)
def test_speculation_gives_its_speed_up_and_where_it_stops_paying(batch, words):
    curve = [{"batch": 1, "speedup": 2}, {"batch": 64, "speedup": 0.9}]
    drafts = planned("drafted")["speculation"] | {"speedup": 1.8, "break_even_batch": batch, "curve": curve}
    summary = summarise(planned("drafted") | {"speculation": drafts})
    lead = "Speculation with EAGLE makes decoding 1.8 times as fast at this plan's batch of 4."
    assert summary.findings == [f"{lead} {words}"]
    table = next(section for section in summary.sections if section.title == "Speculation against batch size")
    assert [row.cells for row in table.rows] == [["1", "2.00×"], ["64, slower", "0.90×"]]


def test_the_commands_come_with_the_number_of_servers():
    summary = summarise(planned("pools"))
    note = "In all, start 1 prefill server of 2 GPUs and 3 decode servers of 1 GPU, then the router."
    assert (summary.command, summary.command_note) == (planned("pools")["launch"]["command"], note)


def test_an_earlier_plan_shows_its_one_command_and_counts_replicas_that_share_experts_as_one_server():
    old = as_first_released(planned("sized")) | {"gpus": 16, "replicas": 8, "layout": {"tp": 2, "pp": 1, "ep": 8}}
    summary = summarise(old)
    assert (summary.command, summary.command_note) == (old["launch_command"], "Start 2 servers of 8 GPUs.")


def test_figures_within_a_result_have_flat_names():
    pools, drafted = planned("pools"), planned("drafted")
    assert [figure(pools, name) for name in ("prefill_gpus", "one_pool_gpus", "speculation_speedup")] == [2, 5, None]
    assert figure(drafted, "speculation_speedup") == drafted["speculation"]["speedup"]
