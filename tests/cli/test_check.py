import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from planner.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"
ON_A_NODE = {"model": "llama-3.2-1b", "hardware": "h100-sxm", "gpus": 8}
# 6ND is 7.4e19 FLOPs, which takes eight H100s 2.6 hours at their peak.
TRAINING = ON_A_NODE | {"kind": "training", "tokens": "10B"}
SERVING = ON_A_NODE | {"kind": "inference", "input_tokens": 1000, "output_tokens": 100, "load": {"concurrency": 8}}
RL = ON_A_NODE | {"kind": "rl", "steps": 1000, "prompts_per_step": 64, "prompt_tokens": 100, "response_tokens": 500}
LATE = TRAINING | {"deadline_days": "1 hour"}
TOO_BIG = SERVING | {"model": "llama-3.1-405b", "gpus": 1}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Saves each spec under its keyword, and runs `ridgeline estimate` on those files."""
    monkeypatch.chdir(tmp_path)

    def run(*flags, **specs):
        for name, spec in specs.items():
            Path(f"{name}.yaml").write_text(spec if isinstance(spec, str) else json.dumps(spec))
        arguments = ["estimate", *(f"{name}.yaml" for name in specs), *flags]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        (TOO_BIG, "does not fit"),
        (LATE, "misses its target"),
        (TRAINING | {"budget_usd": "$10"}, "misses its target"),
        (SERVING | {"slo": {"tpot_ms": "10 us"}}, "misses its target"),
        (SERVING | {"load": {"requests": "1B"}, "deadline_days": "1 hour"}, "misses its target"),
        (RL | {"deadline_days": "1 min"}, "misses its target"),
        ({"kind": "project", "stages": [{"name": "a", "spec": LATE}]}, "misses its target"),
        ({"kind": "project", "max_gpus": 4, "stages": [{"name": "a", "spec": TRAINING}]}, "does not fit"),
    ],
)
def test_a_plan_that_fails_gives_status_3_and_its_reason(run, spec, fault):
    done = run("--check", "--json", plan=spec)
    assert done.exit_code == 3
    assert done.stderr == f"Check failed: plan.yaml {fault}. {json.loads(done.stdout)['reason']}\n"


def test_the_check_changes_only_the_status_and_standard_error(run):
    plain, checked = run(plan=TOO_BIG), run("--check", plan=TOO_BIG)
    assert (plain.exit_code, plain.stderr, checked.exit_code) == (0, "", 3)
    assert plain.stdout == checked.stdout


def test_plans_that_hold_pass_in_silence(run):
    done = run("--check", "--json", a=TRAINING | {"deadline_days": "2 weeks"}, b={"kind": "chain", "dims": [1, 2, 3]})
    assert (done.exit_code, done.stderr) == (0, "")
    assert [result["kind"] for result in json.loads(done.stdout)] == ["training", "chain"]


def test_a_deadline_that_only_steady_training_meets_passes_with_a_warning(run):
    steady_days = json.loads(run("--json", plan=TRAINING).stdout)["days"]
    done = run("--check", plan=TRAINING | {"deadline_days": 1.01 * steady_days})
    assert done.exit_code == 0
    assert "whole run" in done.stderr


def test_every_failing_file_is_named(run):
    done = run("--check", a=TOO_BIG, b=SERVING, c=LATE)
    assert done.exit_code == 3
    assert [line.split()[2] for line in done.stderr.splitlines()] == ["a.yaml", "c.yaml"]


def test_every_bad_file_is_named_and_nothing_is_estimated(run):
    done = run("--check", "absent.yaml", a=TOO_BIG, b=SERVING | {"gpu": 1}, c="kind: [")
    assert (done.exit_code, done.stdout) == (1, "")
    starts = ["Error: b.yaml: gpu: Unknown key.", "Error: c.yaml: Not valid YAML", "Error: Cannot read absent.yaml:"]
    assert [line[: len(start)] for line, start in zip(done.stderr.splitlines(), starts, strict=True)] == starts


@pytest.mark.parametrize(("last", "status"), [(SERVING, 3), ({"kind": "chain"}, 1)])
def test_lines_are_checked_and_bad_input_outranks_a_failed_check(run, last, status):
    done = run("--check", "--jsonl", a=f"{json.dumps(SERVING)}\n\n{json.dumps(TOO_BIG)}\n", b=last)
    assert (done.exit_code, len(done.stdout.splitlines())) == (status, 3)
    assert done.stderr.startswith("Check failed: line 3 of a.yaml does not fit.")


def test_a_replay_that_misses_its_target_fails_the_check():
    spec = json.dumps(SERVING | {"slo": {"ttft_ms": 0.01}})
    done = CliRunner().invoke(app, ["replay", "-", str(EXAMPLES / "trace.csv"), "--check"], input=spec)
    assert done.exit_code == 3
    assert done.stderr.startswith("Check failed: standard input misses its target.")


def test_a_table_too_wide_for_the_terminal_keeps_its_names_whole(run):
    name = "a-long-name-for-the-service-as-it-is-run-today"
    rows = [line.split() for line in run(**{name: SERVING, "b": SERVING}).stdout.splitlines()]
    assert [row[:1] for row in rows].count([f"{name}.yaml"]) > 1


def test_several_files_are_compared_by_name(run):
    """The same run at $2 and at $4 a GPU-hour, so that the first costs half as much."""
    cheap, dear = (TRAINING | {"hardware": {"accelerator": "h100", "usd_per_gpu_hour": usd}} for usd in ("$2", "$4"))
    report = " ".join(run(dear=dear, cheap=cheap, late=LATE).stdout.split())
    assert report.startswith("“cheap.yaml” is both the fastest")
    assert "50%" in report.partition("Why “cheap.yaml” is the cheapest")[2]
    assert "“late.yaml” misses its target" in report
