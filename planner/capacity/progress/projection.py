"""When a run will end, from how far it has come, how fast it goes, and its plan on the booked GPUs."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from typing_extensions import TypedDict

from costmodel.core.errors import SpecError
from costmodel.core.units import DAY_S, HOUR_S
from costmodel.kinds.base import Figures, RunDemand, without
from planner.calibrations.runs import IMPOSSIBLE_SLOWDOWN
from planner.capacity.progress.causes import likely_causes
from planner.capacity.progress.fields import Reading
from planner.capacity.workload.on_pool import JobOnPool
from planner.capacity.workload.runs import Runs
from planner.core.moments import LATEST, written
from planner.presentation import words

ABOUT_THE_SAME = 0.05
LEAST_BUSY_SHARE = 0.85
"""A run that has trained for less of its booking so far is told where that pace would lead."""


class ProgressFigures(TypedDict):
    """Those that need a plan are null without one."""

    source: str
    """`report`, `megatron`, `torchtitan` or `hf`."""
    done_share: float
    """Of the run that reported."""
    tokens_done: float | None
    tokens: float | None
    tokens_per_step: float | None
    steps_left: float
    step_time_s: float
    planned_step_time_s: float | None
    """For a step of as many tokens."""
    speed: float | None
    """The achieved over the planned."""
    is_slow: bool
    """Whether the speed is below the plan's range."""
    achieved_mfu: float | None
    planned_mfu: float | None
    goodput: float | None
    """The share of the time that the plan leaves after checkpoints and failures, which the projection allows for."""
    causes: list[str]
    """Why it may be slower than planned, the likeliest first."""
    warnings: list[str]


@dataclass(frozen=True)
class Planned:
    job: JobOnPool
    runs: Runs


@dataclass(frozen=True)
class Projection:
    """Each figure raises `SpecError` if the reading lacks what it needs, or cannot be true."""

    reading: Reading
    planned: Planned | None
    gpus: int
    booked_from: datetime
    at: datetime

    @property
    def plan(self) -> Figures:
        return self.planned.runs.each if self.planned else {}

    @property
    def planned_tokens_per_s(self) -> float:
        return float(self.plan["tokens_per_s_per_gpu"] * self.plan["gpus"])

    @property
    def planned_tokens_per_step(self) -> float:
        return float(self.planned_tokens_per_s * self.plan["step_time_s"])

    @cached_property
    def tokens_per_step(self) -> float | None:
        given, plan = self.reading.fields, self.plan
        if self.reading.has_open_batch and not given.global_batch:
            if given.tokens_done and given.steps_done:
                return given.tokens_done / given.steps_done
            if plan and given.steps:
                return float(plan["tokens"] / given.steps)
        if not plan:
            return given.global_batch * given.seq_len if given.global_batch and given.seq_len else None
        # Scaling the plan's step holds for pairs and unpacked examples too, which do not fill batch × length.
        sizes = {"global_batch": given.global_batch, "seq_len": given.seq_len}
        ratios = (size / plan[name] for name, size in sizes.items() if size and name in plan)
        return round(self.planned_tokens_per_step * math.prod(ratios), 6)

    @cached_property
    def tokens_done(self) -> float | None:
        given, sequences = self.reading.fields, self.reading.sequences_done
        if given.tokens_done is not None or self.tokens_per_step is None or given.steps_done is None:
            return given.tokens_done
        # While the batch ramps up, steps are smaller than the last.
        steps = sequences / given.global_batch if sequences is not None and given.global_batch else given.steps_done
        return steps * self.tokens_per_step

    @cached_property
    def step_time_s(self) -> float:
        given, per_gpu = self.reading.fields, self.reading.tokens_per_s_per_gpu
        if given.step_time_s:
            return given.step_time_s
        if per_gpu and self.tokens_per_step:
            return float(self.tokens_per_step / (per_gpu * self.plan.get("gpus", self.gpus)))
        if per_gpu:
            raise SpecError.at(
                "global_batch", "Neither the log nor a plan gives a step's size. Give this and the sequence length."
            )
        lacks = "This file has no timings, as is usual until training ends. " * (self.reading.source == "hf")
        raise SpecError.at("step_time_s", f"{lacks}Give the seconds that a step takes.")

    @cached_property
    def steps_done(self) -> float:
        given = self.reading.fields
        if given.steps_done is not None:
            return given.steps_done
        if given.tokens_done is None:
            raise SpecError.at("tokens_done", "Give the tokens trained on so far, or the steps done.")
        if self.tokens_per_step is None:
            raise SpecError.at("steps_done", "This request has no plan, so give the steps done and the steps in all.")
        return given.tokens_done / self.tokens_per_step

    @cached_property
    def steps_left(self) -> float:
        """A trainer stops at its own last step, so that counts before the plan's tokens."""
        done, steps = self.steps_done, self.reading.fields.steps
        if steps is not None:
            if done > steps:
                raise SpecError.at("steps", f"The run has done {done:,.0f} steps, which is more than these {steps:,}.")
            return steps - done
        if self._steps_left_of_plan is None:
            raise SpecError.at("steps", "This request has no plan, so give the steps in the whole run.")
        if self._steps_left_of_plan < -max(1, ABOUT_THE_SAME * done):
            cause = f"{words.count(self.tokens_done or 0)} tokens are more than the plan's"
            field = "steps_done" if self.reading.fields.tokens_done is None else "tokens_done"
            raise SpecError.at(field, f"{cause} {words.count(self.plan['tokens'])}. If the run is longer, give steps.")
        return max(self._steps_left_of_plan, 0)

    @property
    def _steps_left_of_plan(self) -> float | None:
        if not self.plan or self.tokens_done is None or self.tokens_per_step is None:
            return None
        return float((self.plan["tokens"] - self.tokens_done) / self.tokens_per_step)

    @cached_property
    def speed(self) -> float | None:
        step_time_s = self.step_time_s
        if not (self.plan and self.tokens_per_step):
            return None
        speed = self.tokens_per_step / step_time_s / self.planned_tokens_per_s
        advice = f"Check that it is in seconds, and that a step has {self.tokens_per_step:,.0f} tokens."
        if speed * self.plan["mfu"] > 1:
            cause = f"A step of {words.seconds(step_time_s)} is beyond the GPUs' peak."
            raise SpecError.at("step_time_s", f"{cause} {advice}")
        if speed < 1 / IMPOSSIBLE_SLOWDOWN:
            raise SpecError.at("step_time_s", f"This is {1 / speed:,.0f} times slower than planned. {advice}")
        return speed

    @cached_property
    def _later_turns(self) -> int:
        """The runs that have yet to begin, in turns of as many as go side by side."""
        runs, done = self.planned.runs if self.planned else None, self.reading.fields.runs_done
        count, turns = (runs.count, runs.turns) if runs else (1, 1)
        if done >= count:
            raise SpecError.at(
                "runs_done", f"The request is for {count:,} in all, and this one is not done. Give fewer."
            )
        return math.ceil((count - done) / math.ceil(count / turns)) - 1

    def _time_left_s(self, steps_left: float) -> float:
        steps = steps_left + self._later_turns * (self.steps_done + steps_left)
        return float(steps * self.step_time_s / self.plan.get("goodput", 1))

    def _after(self, time_s: float) -> datetime | None:
        since = max(self.at, self.booked_from)
        return since + timedelta(seconds=round(time_s)) if time_s < (LATEST - since).total_seconds() - DAY_S else None

    @cached_property
    def end(self) -> datetime:
        if (end := self._after(self._time_left_s(self.steps_left))) is None:
            raise SpecError.at("step_time_s", f"At this speed the run would not end before {LATEST.year}. Check it.")
        return end

    def figures(self) -> ProgressFigures:
        done, left, speed, plan = self.steps_done, self.steps_left, self.speed, self.plan
        tokens = None
        if self.tokens_done is not None and self.tokens_per_step:
            tokens = round(self.tokens_done + left * self.tokens_per_step)
        causes = []
        if self.planned and speed and speed < 1 - ABOUT_THE_SAME:
            causes = likely_causes(self.planned.job, plan, 1 / speed)
        return {
            "source": self.reading.source,
            "done_share": (self.tokens_done or 0) / tokens if tokens and left else done / (done + left),
            "tokens_done": self.tokens_done,
            "tokens": tokens,
            "tokens_per_step": self.tokens_per_step,
            "steps_left": left,
            "step_time_s": self.step_time_s,
            "planned_step_time_s": speed and self.step_time_s * speed,
            "speed": speed,
            "is_slow": bool(speed and plan["step_time_s"] / speed > plan["ranges"]["step_time_s"]["high"]),
            "achieved_mfu": speed and speed * plan["mfu"],
            "planned_mfu": plan.get("mfu"),
            "goodput": plan.get("goodput"),
            "causes": causes,
            "warnings": [*self.reading.warnings, *filter(None, [self._other_length(), self._past_pace()])],
        }

    def _other_length(self) -> str | None:
        of_plan = self._steps_left_of_plan
        if of_plan is None or abs(of_plan - self.steps_left) <= max(1, ABOUT_THE_SAME * (self.steps_done + of_plan)):
            return None
        cause = f"The run is set to {self.reading.fields.steps:,} steps, which is not its plan's"
        end = self._after(self._time_left_s(of_plan)) if of_plan > 0 else None
        return f"{cause} {words.count(self.plan['tokens'])} tokens." + (
            f" Those would end on {written(end)}." if end else ""
        )

    def _past_pace(self) -> str | None:
        """Steps are timed only while they run. Downtime shows as time in the booking that they do not account for."""
        elapsed_s = (self.at - self.booked_from).total_seconds()
        if elapsed_s < HOUR_S or self.reading.fields.runs_done or not (self.steps_done and self.steps_left):
            return None
        busy_share = self.steps_done * self.step_time_s / elapsed_s
        if busy_share > LEAST_BUSY_SHARE * self.plan.get("goodput", 1):
            return None
        end = self._after(self._time_left_s(self.steps_left) * self.plan.get("goodput", 1) / busy_share)
        then = f" If the rest was downtime and it goes on so, the run ends on {written(end)}." if end else ""
        return f"At this speed, its steps so far fill only {words.percent(busy_share)} of the time booked so far.{then}"

    def measured_run(self) -> dict[str, Any] | None:
        """The run as a calibration takes it: the plan's layout and recipe, at the batch and the speed reported."""
        demand = self.planned.job.demand if self.planned else None
        if not (self.planned and isinstance(demand, RunDemand) and demand.as_planned and self.tokens_per_step):
            return None
        spec = without(demand.as_planned(self.planned.job.spec, self.plan), "hardware")
        seq_len = self.reading.fields.seq_len or spec["seq_len"]
        batches = self.tokens_per_step / self.planned_tokens_per_step * spec["seq_len"] / seq_len
        spec |= {
            "kind": self.plan["kind"],
            "seq_len": seq_len,
            "global_batch": max(round(spec["global_batch"] * batches), 1),
        }
        per_gpu = round(self.tokens_per_step / self.step_time_s / self.plan["gpus"], 3)
        return {"spec": spec, "measured": {"tokens_per_s_per_gpu": per_gpu}}
