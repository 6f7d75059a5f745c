import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from costmodel import SpecError
from planner.cli import app
from planner.files.traces import read_trace

EXAMPLES = Path(__file__).parents[2] / "examples"
CSV = "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-03-01 10:00:00.2500000,1200,30\n2024-03-01 10:00:02.7500000,80,5\n"
JSONL = (
    '{"timestamp": 500, "input_length": 1200, "output_length": 30, "hash_ids": [0, 1]}\n'
    '{"timestamp": 3000, "input_length": 80, "output_length": 5}\n'
)
HEADER, FIRST, SECOND = CSV.splitlines()


@pytest.mark.parametrize(
    "saved",
    [
        CSV.encode(),
        JSONL.encode(),
        JSONL.encode("utf-16"),
        CSV.encode("utf-8-sig"),
        CSV.replace("\n", "\r\n\r\n").encode("utf-16"),
        CSV.replace(",", ";").replace(".", ",").encode(),
        CSV.replace(",", "\t").lower().encode(),
        CSV.replace("1200", '"1,200"').encode(),
        CSV.replace("1200", "1.2E+03").encode(),
        CSV.replace("-", "/").encode(),
        CSV.replace("2024-03-01", "3/25/2024").encode(),
        f"Requests in March\n,,\n{CSV},,\n".encode(),
        f"{HEADER}\n{SECOND}\n{FIRST}".encode(),
        f"{HEADER}\n{FIRST}\n2024-03-01T11:00:02.75+01:00,80,5".encode(),
    ],
    ids=range(14),
)
def test_a_trace_reads_the_same_in_any_form_and_order(saved):
    assert [column.tolist() for column in vars(read_trace(saved).requests).values()] == [[0, 2.5], [1200, 80], [30, 5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace("80,", "-80,"), r"Row 3, column ContextTokens \('-80'\): Give a whole number"),
        (CSV.replace("1200", "1.200"), "Row 2, column ContextTokens"),
        (CSV.replace("1200", "1,200"), "Row 2: .* this row has 4"),
        (CSV.replace(",5", ""), "Row 3: .* this row has 2"),
        (CSV.replace("2024-03-01", "03/01/2024"), "Row 2, column TIMESTAMP .* day or the month"),
        (CSV.replace(":00.2500000", "").replace(":02.7500000", ""), "No TIMESTAMP has seconds"),
        (CSV.replace("2024-03-01 10:00:00.2500000", ""), r"Row 2, column TIMESTAMP \(blank\)"),
        (JSONL.replace("1200", "true"), "Line 1: input_length is True"),
        ("\n" + JSONL + "oops", "Line 4: this is not a JSON object"),
        (JSONL.replace("3000", "NaN"), "Line 2: timestamp"),
        (JSONL.replace('"output_length": 5', '"length": 5'), "Line 2: output_length is missing"),
        (HEADER, "no requests"),
        ("a,b\n1,2", "No header"),
    ],
    ids=range(13),
)
def test_a_bad_row_is_refused_with_its_line(text, cause):
    with pytest.raises(SpecError, match=cause):
        read_trace(text.encode())


def test_the_command_replays_the_example_trace():
    arguments = ["replay", str(EXAMPLES / "size-a-service.yaml"), str(EXAMPLES / "trace.csv")]
    result = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert (result["requests"], result["meets_target"]) == (300, True)
    assert "of the trace" in CliRunner().invoke(app, arguments).stdout


def test_the_command_takes_a_unit_and_a_window_and_says_so():
    arguments = ["replay", str(EXAMPLES / "size-a-service.yaml"), "-", "--time-unit", "s"]
    done = CliRunner().invoke(app, [*arguments, "--start-s", "1,000", "--duration-s", "2000"], input=JSONL)
    said = " ".join(done.stdout.split())
    assert "timestamp is read as seconds, as time_unit says" in said
    assert "1 of its 2 requests, from 1,000 s to 2,500 s" in said


def test_the_command_refuses_a_spec_that_is_not_for_serving():
    done = CliRunner().invoke(app, ["replay", str(EXAMPLES / "chain.yaml"), str(EXAMPLES / "trace.csv")])
    assert (done.exit_code, done.stderr) == (
        1,
        "Error: kind: Only a serving spec can be replayed. Give kind: inference.\n",
    )
