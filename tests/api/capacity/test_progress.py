"""A run of 16 GPUs is booked from 1 March for its steady days and a tenth. It reports on the 3rd."""

import json
from datetime import UTC, datetime

import pytest

import costmodel
from planner.capacity.models import Progress
from tests.support.capacity import act, booked, submitted
from tests.support.client import refusal, run_jobs
from tests.support.measured import CLUSTER
from tests.support.specs import FINE_TUNE, RL, SERVING, TRAINING

STEP_TOKENS, STEPS = 256 * 2048, 1_000_000
RUN = TRAINING | {"layout": None, "gpus": 16, "global_batch": 256, "tokens": STEPS * STEP_TOKENS}
NOW = datetime(2030, 3, 3, tzinfo=UTC)


@pytest.fixture
def plan(plan_for):
    return plan_for(RUN)


@pytest.fixture
def run(admin, plan, clock):
    request = booked(admin, plan=plan["id"], gpus=16, end=None, contingency=0.1)
    clock(NOW.isoformat())
    return request


def report(api, request, body, query=""):
    answer = api.post(f"requests/{request['id']}/progress/{query}", body)
    assert answer.status_code == 200, answer.content
    return answer.json()


def at_speed(plan, speed):
    """As if it had gone at this speed for its two days."""
    step_s = plan["result"]["step_time_s"] / speed
    return {"tokens_done": round(2 * 86400 / step_s) * STEP_TOKENS, "step_time_s": step_s}


def seconds_left(outlook):
    return (datetime.fromisoformat(outlook["projected_end"]) - NOW).total_seconds()


def test_a_run_at_its_planned_speed_is_on_track(owner, viewer, run, plan):
    refusal(owner.get(f"requests/{run['id']}/progress/"), 404)
    outlook = report(owner, run, at_speed(plan, 1))
    assert (outlook["overruns"], outlook["amendment"], outlook["causes"], outlook["warnings"]) == (False, None, [], [])
    assert outlook["achieved_mfu"] == pytest.approx(plan["result"]["mfu"])
    assert viewer.read(f"requests/{run['id']}/progress/") == outlook
    assert owner.read(f"requests/{run['id']}/")["verdict"] == "matches"


def test_a_run_at_sixty_percent_overruns_and_no_longer_matches_its_plan(owner, run, plan):
    sent, planned = at_speed(plan, 0.6), plan["result"]
    outlook = report(owner, run, sent)
    steps_left = STEPS - sent["tokens_done"] / STEP_TOKENS
    assert seconds_left(outlook) == pytest.approx(steps_left * sent["step_time_s"] / planned["goodput"], abs=1)
    assert (outlook["overruns"], outlook["is_slow"], outlook["booking_end"]) == (True, True, run["booking"]["end"])
    assert outlook["achieved_mfu"] == pytest.approx(0.6 * planned["mfu"])
    [row], [booking] = owner.read("reports/requests/"), owner.read("reports/bookings/")
    for shown in (owner.read(f"requests/{run['id']}/"), owner.read(f"requests/{run['id']}/check/"), row):
        assert (shown["verdict"], shown["summary"]) == ("too_little", outlook["summary"])
    assert "60% of its planned speed" in outlook["summary"]
    assert (booking["overruns"], booking["projected_end"]) == (True, outlook["projected_end"])


def test_the_ready_amendment_matches_the_run_and_ends_the_overrun(owner, admin, run, plan):
    outlook = report(owner, run, at_speed(plan, 0.6))
    spare = datetime.fromisoformat(outlook["amendment"]["end"]) - datetime.fromisoformat(outlook["projected_end"])
    assert 0 <= spare.total_seconds() - 0.1 * seconds_left(outlook) < 3600
    amendment = act(owner, run, "amend", outlook["amendment"] | {"submit": True})
    assert (amendment["verdict"], "before this amendment does" in amendment["summary"]) == ("matches", True)
    assert admin.read(f"requests/{amendment['id']}/check/?end={run['end']}")["verdict"] == "too_little"
    assert act(admin, amendment, "approve")["verdict"] == "tight"
    assert owner.read(f"requests/{amendment['id']}/progress/")["overruns"] is False


def test_a_job_may_go_on_reporting_to_the_request_that_was_amended(owner, admin, run, plan, clock):
    amendment = act(admin, act(owner, run, "amend", {"end": "2030-06-01", "submit": True}), "approve")
    clock("2030-03-04")
    outlook = report(owner, run, at_speed(plan, 0.6))
    assert (outlook["request"], outlook["overruns"]) == (amendment["id"], False)
    assert owner.read(f"requests/{amendment['id']}/progress/") == outlook


def test_a_projection_says_that_it_does_not_allow_for_other_gpus_to_come(owner, admin, run, plan):
    act(admin, act(owner, run, "amend", {"gpus": 32, "start": "2030-03-05", "submit": True}), "approve")
    assert "From 2030-03-05 the booking has other GPUs" in report(owner, run, at_speed(plan, 1))["warnings"][0]


def test_an_amendment_to_other_gpus_is_not_judged_by_the_old_speed(owner, admin, run, plan):
    report(owner, run, at_speed(plan, 0.6))
    amendment = act(admin, act(owner, run, "amend", {"gpus": 32, "submit": True}), "approve")
    refusal(owner.get(f"requests/{amendment['id']}/progress/"), 404)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"layout": {"recompute": "full"}}, "recomputed in full"),
        ({"hardware": {"accelerator": "h100-sxm", "node_network_gbit_per_gpu": 25}}, "about 25 of its 400 Gbit/s"),
    ],
)
def test_the_fault_that_a_run_really_has_is_named_first(owner, admin, plan_for, fault, cause):
    spec = RUN | {"layout": TRAINING["layout"], "model": "llama-3.1-8b", "global_batch": 32, "tokens": "10B"}
    plan = plan_for(spec)
    layout = plan["result"]["layout"] | fault.get("layout", {})
    step_s = costmodel.estimate(spec | fault | {"layout": layout})["step_time_s"]
    request = booked(admin, plan=plan["id"], gpus=16, end=None)
    assert cause in report(owner, request, {"tokens_done": "1B", "step_time_s": step_s})["causes"][0]


def test_the_plan_is_that_on_the_gpus_that_were_granted(owner, admin, plan):
    request = act(admin, submitted(owner, plan=plan["id"], gpus=16), "approve", {"gpus": 8})
    step_s = costmodel.estimate(RUN | {"gpus": 8})["step_time_s"]
    assert report(owner, request, {"tokens_done": 0, "step_time_s": step_s})["speed"] == pytest.approx(1)


def test_downtime_shows_as_a_slower_pace(owner, run, plan):
    sent = at_speed(plan, 1)
    [warning] = report(owner, run, sent | {"tokens_done": sent["tokens_done"] / 4})["warnings"]
    assert "fill only 25% of the time booked" in warning


def test_a_finished_run_ends_now_and_an_older_report_does_not_replace_it(owner, run):
    done = report(owner, run, {"tokens_done": RUN["tokens"], "step_time_s": 1})
    assert (seconds_left(done), done["done_share"], done["overruns"]) == (0, 1, False)
    report(owner, run, {"tokens_done": 0, "step_time_s": 1, "at": "2030-03-02"})
    assert owner.read(f"requests/{run['id']}/progress/") == done


def test_runs_that_have_yet_to_begin_are_counted(owner, admin, plan, clock):
    request = booked(admin, plan=plan["id"], gpus=16, end=None, runs=3)
    clock(NOW.isoformat())
    for runs_done, runs_left in ((0, 2.5), (2, 0.5)):
        outlook = report(owner, request, {"steps_done": STEPS // 2, "step_time_s": 1, "runs_done": runs_done})
        assert seconds_left(outlook) == pytest.approx(runs_left * STEPS / outlook["goodput"], abs=1)


def test_a_request_with_no_plan_reports_by_steps(owner, admin, clock):
    request = booked(admin)
    clock(NOW.isoformat())
    assert (
        "no plan"
        in refusal(owner.post(f"requests/{request['id']}/progress/", {"tokens_done": 5, "step_time_s": 2}))[
            "steps_done"
        ]
    )
    outlook = report(owner, request, {"steps_done": "100k", "steps": "500k", "step_time_s": 2})
    assert (seconds_left(outlook), outlook["overruns"], outlook["speed"]) == (800_000, True, None)


def test_an_rl_run_with_longer_answers_is_told_so(owner, admin, plan_for):
    request = booked(admin, plan=plan_for(RL)["id"], gpus=8, end=None)
    step_s = costmodel.estimate(RL | {"response_tokens": 1000})["step_time_s"]
    outlook = report(owner, request, {"steps_done": 400, "step_time_s": step_s})
    assert outlook["steps_left"] == pytest.approx(600)
    assert "about 1,000 tokens" in outlook["causes"][0]


def megatron(*timed, total=STEPS, batch=256):
    return "".join(
        f" [2030-03-02 23:59:01] iteration {step:8}/{total:8} | consumed samples: {step * batch:12} | "
        f"elapsed time per iteration (ms): {ms:.1f} | throughput per GPU (TFLOP/s/GPU): 301.2 | "
        f"learning rate: 3.0E-04 | global batch size: {batch:5} | lm loss: 2.1E+00 | number of nan iterations:   0 |\n"
        for step, ms in timed
    )


def torchtitan(*timed, tag="step"):
    return "".join(
        f"[rank0]:[titan] 2030-03-02 23:59:01,120 - root - INFO - \x1b[31m{tag}: {step:2}  \x1b[32mloss:  7.1234  "
        f"\x1b[38;2;180;60;0mgrad_norm:  1.2  \x1b[33mmemory: 50.31GiB(63.52%)  \x1b[34mtps: {tps:,}  "
        f"\x1b[36mtflops: 333.70  \x1b[35mmfu: 33.74%\x1b[39m\n"
        for step, tps in timed
    )


def trainer_state(*history, **state):
    return json.dumps(
        {"global_step": 200_000, "max_steps": STEPS, "best_metric": float("nan"), "log_history": history} | state,
        indent=2,
    )


STEADY = [(199_980, 1000), (199_990, 9000), (199_995, 1000), (200_000, 1000)]
TPS = STEP_TOKENS // 16
LOGS = {
    "megatron": megatron((1, 95_000), *STEADY) + " validation loss at iteration 200000 | lm loss value: 2.0E+00 |\n",
    "megatron, restarted": megatron(
        (1, 95_000), *((200_000 + n, 300) for n in range(30)), (199_990, 95_000), (200_000, 1000)
    ),
    "megatron, from windows": megatron((1, 95_000), *STEADY).replace("\n", "\r\n").encode("utf-16"),
    "megatron, cut short": megatron((1, 95_000), *STEADY) + megatron((200_010, 1000))[:118],
    "torchtitan": torchtitan((1, 90), (199_990, TPS), (200_000, TPS), (200_000, TPS))
    + torchtitan((200_001, 7), tag="validate step"),
    "hf, timed throughout": trainer_state(
        *({"step": 200_000 - n, "train_runtime": 500.0 - n} for n in (30, 20, 10, 0))
    ),
    "report, from a chat": '```json\n{"steps_done": 200000, "step_time_s": 1}\n```\n',
    "hf, resumed": trainer_state(
        {"step": 150_000, "train_runtime": 9.0, "train_loss": 2.0},
        {"step": 200_000, "train_runtime": 50_000.0, "train_loss": 1.0},
        num_input_tokens_seen=200_000 * STEP_TOKENS,
    ),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_what_the_same_report_would(owner, run, name):
    typed = report(owner, run, {"tokens_done": 200_000 * STEP_TOKENS, "step_time_s": 1})
    assert report(owner, run, LOGS[name]) == typed | {"source": name.partition(",")[0]}


def test_a_logs_own_batch_length_and_end_count_before_the_plans(owner, run):
    log = "  decoder_seq_length ...... None\n  seq_length .......... 1024\n" + megatron(
        *STEADY, total=400_000, batch=128
    )
    outlook = report(owner, run, log)
    assert (outlook["tokens_per_step"], outlook["tokens_done"], outlook["steps_left"]) == (
        128 * 1024,
        200_000 * 128 * 1024,
        200_000,
    )
    assert "set to 400,000 steps, which is not its plan's 524B tokens" in outlook["warnings"][0]
    start = (
        "Trainer is initialized with local batch size 8, global batch size 128, sequence length 2048, total steps 900\n"
    )
    outlook = report(owner, run, start + torchtitan((1, 90), (100, TPS)))
    assert (outlook["step_time_s"], outlook["steps_left"]) == (0.5, 800)


def test_timings_that_may_mislead_say_so(owner, run):
    assert "start-up" in report(owner, run, megatron((200_000, 1000)))["warnings"][0]
    assert "resumed" in report(owner, run, trainer_state({"step": 200_000, "train_runtime": 2e5}))["warnings"][0]


def test_a_trainer_state_with_no_timings_takes_the_step_time_beside_it(owner, run):
    state = trainer_state({"step": 200_000, "loss": 1.5}, num_input_tokens_seen=0)
    assert "no timings" in refusal(owner.post(f"requests/{run['id']}/progress/", state))["step_time_s"]
    assert report(owner, run, state, "?step_time_s=1")["tokens_done"] == 200_000 * STEP_TOKENS


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        ("", "file", "No training step"),
        ("Traceback (most recent call last):", "file", "No training step"),
        (b"\x1f\x8b\x08\0\0", "file", "No training step"),
        ('{"tokens_done": ', "", "Not valid JSON"),
        ({}, "tokens_done", "Give the tokens"),
        ({"tokens_done": 1}, "step_time_s", "Give the seconds"),
        ({"tokens_done": -1, "step_time_s": 1}, "tokens_done", "at least"),
        ({"tokens_done": 1, "step_time_s": 0}, "step_time_s", "at least"),
        ('{"tokens_done": 1, "step_time_s": NaN}', "step_time_s", "finite"),
        ({"tokens_done": 1, "step_time_s": 0.01}, "step_time_s", "peak"),
        ({"tokens_done": 1, "step_time_s": 600}, "step_time_s", "times slower"),
        ({"tokens_done": "9T", "step_time_s": 1}, "tokens_done", "more than the plan's"),
        ({"steps_done": 9, "steps": 8, "step_time_s": 1}, "steps", "more than"),
        ({"steps_done": 0, "steps": 1e12, "step_time_s": 1}, "step_time_s", "would not end"),
        ({"tokens_done": 1, "step_time_s": 1, "runs_done": 1}, "runs_done", "Give fewer"),
        ({"tokens_done": 1, "step_time_s": 1, "at": "2030-04-01"}, "at", "yet to come"),
        ({"tokens": 1, "step_time_s": 1}, "tokens", "tokens_done"),
        ({"global_step": "many", "log_history": 3}, "file", "cannot be right"),
        (megatron((5, 0), (6, 0)), "file", "cannot be right"),
    ],
)
def test_bad_input_is_named_and_nothing_is_kept(owner, run, body, field, cause):
    assert cause in refusal(owner.post(f"requests/{run['id']}/progress/", body))[field]
    assert not Progress.objects.exists()


def test_only_a_booked_run_reports(owner, admin, plan_for):
    cancelled = act(admin, booked(admin, gpus=8), "cancel")
    for request in (submitted(owner), cancelled, booked(admin, plan=plan_for(SERVING)["id"], gpus=1)):
        refusal(owner.post(f"requests/{request['id']}/progress/", {"steps_done": 1, "steps": 2, "step_time_s": 1}), 409)


@pytest.mark.parametrize("spec", [RUN, FINE_TUNE, FINE_TUNE | {"objective": "dpo"}], ids=["run", "unpacked", "dpo"])
def test_a_report_is_recorded_once_and_calibrates_the_cluster(owner, admin, plan_for, spec):
    admin.patch("pools/atlas/", {"accelerator": CLUSTER})
    spec = spec | {"hardware": CLUSTER}
    planned = (plan := plan_for(spec))["result"]
    request = booked(admin, plan=plan["id"], gpus=spec["gpus"], end=None)
    route = f"requests/{request['id']}/progress/record/"
    refusal(owner.post(route), 409)
    report(owner, request, {"steps_done": 10, "step_time_s": 1.25 * planned["step_time_s"]})
    [recorded] = owner.post(route).json()["runs"]
    speed = planned["tokens_per_s_per_gpu"]
    assert recorded["predicted"] == pytest.approx({"tokens_per_s_per_gpu": speed})
    assert recorded["measured"] == pytest.approx({"tokens_per_s_per_gpu": speed / 1.25})
    assert owner.post(route).json()["added"] == 0
    admin.create(f"clusters/{CLUSTER}/calibrations/", None)
    run_jobs()
    assert speed / 1.3 < owner.post("estimates/", spec).json()["tokens_per_s_per_gpu"] < speed / 1.03


def test_a_pool_with_no_cluster_has_nothing_to_calibrate(owner, run, plan):
    report(owner, run, at_speed(plan, 0.9))
    assert "cluster" in refusal(owner.post(f"requests/{run['id']}/progress/record/"), 409)[""]
