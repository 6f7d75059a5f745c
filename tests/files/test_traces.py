"""A trace's formats, the unit of its times, and the window that is taken of a long one."""

import json
import tracemalloc

import numpy as np
import pytest

from costmodel import SpecError
from planner.files import trace_windows, traces
from planner.files.traces import TraceOptions, read_trace

BURSTGPT = """\
Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type
2,ChatGPT,0,0,0,API log
5,ChatGPT,470,18,488,Conversation log
45,GPT-4,1087,230,1317,Conversation log
90,ChatGPT,900,0,900,API log
5405,ChatGPT,417,276,693,API log
"""
BURSTGPT_2 = """\
Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log Type
2.0,,0,ChatGPT,0,0,0,API log
5.0,7f3e-11,2,ChatGPT,470,18,488,Conversation log
45.0,7f3e-11,9,GPT-4,1087,230,1317,Conversation log
90.0,,1,ChatGPT,900,0,900,API log
5405.0,,7,ChatGPT,417,276,693,API log
"""
UNIX_S = 1_767_603_600


def table(*times, title="TIMESTAMP"):
    return f"{title},ContextTokens,GeneratedTokens\n" + "".join(f"{time},100,10\n" for time in times)


def lines(*times, key="timestamp"):
    return "".join(json.dumps({key: time, "input_length": 100, "output_length": 10}) + "\n" for time in times)


def read(text, **options):
    return read_trace(text.encode(), TraceOptions.parse(options))


def arrivals(text, **options):
    return read(text, **options).requests.arrival_s.tolist()


@pytest.mark.parametrize("text", [BURSTGPT, BURSTGPT_2, BURSTGPT_2.replace(",", ";").replace(".", ",")], ids=range(3))
def test_burstgpt_is_in_seconds_and_its_failed_requests_are_counted_and_left_out(text):
    trace = read(text)
    assert [column.tolist() for column in vars(trace.requests).values()] == [
        [0, 40, 5400],
        [470, 1087, 417],
        [18, 230, 276],
    ]
    assert trace.notes == {
        "assumptions": ["Timestamp is read as seconds, as BurstGPT writes it. The trace then lasts 5,400 s."],
        "warnings": ["Requests with 0 response tokens failed, and are left out: 2 of the file's 5."],
    }


def test_an_empty_answer_in_another_format_is_still_a_request():
    assert read(table(UNIX_S).replace(",10\n", ",0\n")).requests.output_tokens.tolist() == [1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (table(36000, 36090, title="Timestamp (s)"), "seconds, as its name"),
        (table(36000, 126_000, title="timestamp_ms"), "milliseconds, as its name"),
        (table(0, 90_000_000, title="Timestamp [µs]"), "microseconds, as its name"),
        (lines(10, 100, key="timestamp_s"), "seconds, as its name"),
        (lines(500, 90_500), "milliseconds, as Mooncake"),
        (lines(10**9, 10**9 + 90_000), "milliseconds, as Mooncake"),
        (table(45352.5, 45352.5 + 45 / 86400, 45352.5 + 90 / 86400), "days, as a spreadsheet"),
        *[
            (form(UNIX_S * 1000**power, (UNIX_S + 90) * 1000**power), f"{unit}, since it has the size of Unix time")
            for form in (table, lines)
            for power, unit in enumerate(("seconds", "milliseconds", "microseconds", "nanoseconds"))
        ],
    ],
    ids=range(15),
)
def test_the_unit_comes_from_the_name_the_size_or_the_format_and_is_said(text, said):
    trace = read(text)
    assert (trace.requests.arrival_s[-1], trace.notes["warnings"]) == (90, [])
    assert f"is read as {said}" in trace.notes["assumptions"][0]


@pytest.mark.parametrize(
    ("text", "duration_s"),
    [
        (table(36005, 36045, 36125), 120),
        (table(45352, 45392, 45472), 120),
        (table(45352.125, 45392.0625, 45472.125), 120),
        (lines(0, 1500.5, 3000), 3),
        (lines(0, 2, 4), 0.004),
    ],
    ids=range(5),
)
def test_a_unit_that_is_only_likely_is_a_warning(text, duration_s):
    trace = read(text)
    assert trace.requests.arrival_s[-1] == duration_s
    assert trace.notes["warnings"][0].endswith(f"lasts {duration_s} s. If that is wrong, give time_unit.")


@pytest.mark.parametrize("title", ["TIMESTAMP", "timestamps"])
def test_numbers_that_could_be_in_either_unit_are_refused_until_it_is_given(title):
    text = table(36000, 37500, 39600, title=title)
    with pytest.raises(SpecError, match=r"time_unit: .* 3,600 s if they are seconds, and 3\.6 s if milliseconds"):
        read(text)
    assert (arrivals(text, time_unit="s"), arrivals(text, time_unit="MS")) == ([0, 1500, 3600], [0, 1.5, 3.6])


def test_a_given_unit_overrules_the_format_but_not_dates():
    assert arrivals(lines(0, 2.5), time_unit="s") == [0, 2.5]
    dated = read(table("20240301100000", "20240301100102"), time_unit="ms")
    assert dated.requests.arrival_s.tolist() == [0, 62]
    assert dated.notes["warnings"] == ["time_unit is not used, since TIMESTAMP holds dates."]


def test_whole_seconds_that_bunch_requests_are_a_warning():
    assert "whole seconds" in read(table(0, 0, 60, title="timestamp_s")).notes["warnings"][0]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (BURSTGPT[: BURSTGPT.index("5,Chat")], {}, "no requests but failed ones"),
        (table("2024-03-01 10:00:00", 36005), {}, "Row 3.* days or seconds"),
        (table("1.76760E+12", "1.76760E+12"), {}, "Row 2.* rounded"),
        (table(5, "soon"), {}, "Row 3.* not a number"),
        (table(5, "1e300"), {}, "Row 3.* too large"),
        (table(0, UNIX_S), {}, "time_unit: TIMESTAMP holds plain numbers"),
        (table(UNIX_S, UNIX_S, UNIX_S + 60), {}, "No TIMESTAMP has seconds"),
        (table(1) + BURSTGPT, {}, "may differ in unit"),
        (f"[{lines(5)}]", {}, "Line 1: .* one request on each line"),
        (BURSTGPT, {"start_s": 6000}, "start_s: No request .* 5,400 s later"),
        (BURSTGPT, {"duration_s": 0}, "duration_s: Give at least"),
        (BURSTGPT, {"time_unit": "weeks"}, "time_unit: Choose"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_is_refused_with_its_fix(text, options, cause):
    with pytest.raises(SpecError, match=cause):
        read(text, **options)


RUSH = [0, 100, 200, 300, 301, 303, 306, 400, 500, 600]


@pytest.mark.parametrize("times", [RUSH, RUSH[::-1], RUSH[::2] + RUSH[1::2]], ids=["sorted", "reversed", "joined"])
@pytest.mark.parametrize(
    ("options", "expected", "said", "is_cut"),
    [
        (
            {},
            [0, 1, 3, 6],
            "busiest stretch is replayed: 4 of its 10 requests, from 300 s to 306 s of its 600 s",
            False,
        ),
        ({"duration_s": 5}, [0, 1, 3], "busiest stretch is replayed: 3 of", False),
        ({"duration_s": 500}, [0, 1, 3, 6], "from 300 s to 306 s", True),
        ({"start_s": 350}, [0, 100, 200], "A window of the trace is replayed: 3 of", False),
        ({"start_s": 100, "duration_s": 200}, [0, 100], "from 100 s to 200 s", False),
        ({"start_s": 0}, [0, 100, 200, 300], "from 0 s to 300 s", True),
    ],
)
def test_a_trace_over_the_limit_gives_its_busiest_stretch_or_the_chosen_one(
    monkeypatch, times, options, expected, said, is_cut
):
    monkeypatch.setattr(traces, "MAX_REQUESTS", 4)
    monkeypatch.setattr(trace_windows, "BLOCK_ROWS", 3)
    trace = read(table(*times, title="timestamp_s"), **options)
    assert trace.requests.arrival_s.tolist() == expected
    assert said in trace.notes["assumptions"][1]
    assert ["cut short" in warning for warning in trace.notes["warnings"]] == [True] * is_cut


def test_the_window_is_found_on_a_sample_without_holding_the_trace(monkeypatch, tmp_path):
    monkeypatch.setattr(trace_windows, "BLOCK_ROWS", 5000)
    monkeypatch.setattr(trace_windows, "SAMPLED_TIMES", 5000)
    gaps_s = np.full(500_000, 2.0)
    gaps_s[300_000:305_000] = 1
    with (tmp_path / "spool").open("w+b") as file:
        spool = trace_windows.Spool(file)
        spool.add(np.column_stack([gaps_s.cumsum(), gaps_s, gaps_s]))
        limits = {"duration_s": np.inf, "most": 5000}
        tracemalloc.start()
        start_s = trace_windows.busiest_start_s(spool.blocks(np.asarray), len(gaps_s), **limits)
        kept, _ = trace_windows.window(spool.blocks(np.asarray), start_s=start_s, **limits)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert kept[:, 1].tolist() == [1] * 5000
    assert peak_bytes < gaps_s.nbytes / 2
