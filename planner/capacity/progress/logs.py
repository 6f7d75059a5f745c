"""Reads a run's progress from a report in JSON, a log of Megatron-LM or torchtitan, or a `trainer_state.json`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError
from costmodel.core.units import MILLI
from planner.capacity.progress.fields import ProgressFields, Reading
from planner.files.documents import read_json, strip_code_fence
from planner.files.text import decode

FILE = "file"
MAX_BYTES = 64_000_000
RECENT_LINES = 20
"""The speed is the median of so many, which a checkpoint or an evaluation among them does not move."""

_COLOUR = re.compile(r"(?:\x1b|#033|\\u001b|\\x1b)?\[[0-9;]{1,12}m")
_COUNT, _REAL = r"[ \t]*([0-9][0-9,]{0,24})", r"[ \t]*([0-9][0-9,]{0,24}(?:\.[0-9]{1,20})?(?:[eE][+-]?[0-9]{1,2})?)"
_MEGATRON = re.compile(
    rf"\biteration{_COUNT}[ \t]*/{_COUNT}[ \t]*\|(.{{0,500}}?elapsed time per iteration \((m?s)\):{_REAL}[ \t]*\|.*)"
)
_TORCHTITAN = re.compile(rf"(?<!validate )\bstep:{_COUNT}\b.{{0,500}}?\b[tw]ps:{_REAL}[ \t]")
_UNKNOWN = (
    "No training step was found. Send JSON with tokens_done and step_time_s, "
    "a log of Megatron-LM or torchtitan, or Hugging Face's trainer_state.json."
)
_START_UP = "The only timing is the first since a start, which includes the start-up. Report again after more steps."


class _Line(NamedTuple):
    step: int
    figure: float
    """Its time or its throughput."""


def read_progress(data: bytes, given: Mapping[str, object]) -> Reading:
    """`given` are `ProgressFields` as typed beside the file, and win over what it says."""
    text = strip_code_fence(decode(data)).strip()
    if re.match(r'\{\s*["}]', text):
        document = read_json(text)
        reading = _trainer_state(document) if "global_step" in document else Reading(_fields(document, given))
    else:
        text = _COLOUR.sub("", text.replace("\r", "\n")) + "\n"
        reading = _megatron(text) or _torchtitan(text) or _nothing(text, given)
    return replace(reading, fields=_fields(reading.fields.model_dump(exclude_unset=True), given))


def _fields(found: Mapping[str, object], given: Mapping[str, object]) -> ProgressFields:
    return ProgressFields.parse(folded_keys(found) | {name: each for name, each in given.items() if each is not None})


def _nothing(text: str, given: Mapping[str, object]) -> Reading:
    if text.strip() or not any(each is not None for each in given.values()):
        raise SpecError.at(FILE, _UNKNOWN)
    return Reading(ProgressFields())


def _in_file(found: Mapping[str, object]) -> ProgressFields:
    try:
        return ProgressFields.parse(found)
    except SpecError as error:
        raise SpecError.at(FILE, f"It gives a figure that cannot be right. {error}") from None


def _number(text: str) -> float:
    return float(text.replace(",", ""))


def _last(pattern: str, text: str) -> int | None:
    return next((int(_number(found)) for found in re.findall(pattern + _COUNT, text)[::-1]), None)


def _recent(lines: Sequence[_Line]) -> tuple[float, list[str]]:
    """The usual figure since the run last went back to a checkpoint. Several ranks may each print a step."""
    first = len(lines) - 1
    while first and lines[first - 1].step <= lines[first].step:
        first -= 1
    figures = list({line.step: line.figure for line in lines[first:]}.values())
    if len(figures) == 1:
        return figures[0], [_START_UP]
    return median(figures[1:][-RECENT_LINES:]), []


def _megatron(text: str) -> Reading | None:
    if not (found := _MEGATRON.findall(text)):
        return None
    lines = [
        _Line(int(_number(step)), _number(time) * (MILLI if unit == "ms" else 1)) for step, _, _, unit, time in found
    ]
    (step_time_s, warnings), (_, steps, fields, _, _) = _recent(lines), found[-1]
    figures = {
        "steps_done": lines[-1].step,
        "steps": int(_number(steps)),
        "step_time_s": step_time_s,
        "tokens_done": _last("consumed tokens:", fields),
        "global_batch": _last("global batch size:", fields),
        "seq_len": _last(r"(?<!\w)seq_length \.{3,100}", text),
    }
    return Reading(_in_file(figures), "megatron", sequences_done=_last("consumed samples:", fields), warnings=warnings)


def _torchtitan(text: str) -> Reading | None:
    if not (found := _TORCHTITAN.findall(text)):
        return None
    lines = [_Line(int(_number(step)), _number(tps)) for step, tps in found]
    tokens_per_s_per_gpu, warnings = _recent(lines)
    if not tokens_per_s_per_gpu:
        raise SpecError.at(FILE, "Its steps show no tokens a second.")
    figures = {
        "steps_done": lines[-1].step,
        "steps": _last("total steps ", text),
        "global_batch": _last("global batch size ", text),
        "seq_len": _last("sequence length ", text),
    }
    return Reading(_in_file(figures), "torchtitan", tokens_per_s_per_gpu=tokens_per_s_per_gpu, warnings=warnings)


def _trainer_state(state: Mapping[str, Any]) -> Reading:
    step_time_s, warnings = _step_time_in(state.get("log_history"))
    figures = {
        "steps_done": state["global_step"],
        "steps": state.get("max_steps") or None,
        "tokens_done": state.get("num_input_tokens_seen") or None,
        "step_time_s": step_time_s,
    }
    return Reading(_in_file(figures), "hf", has_open_batch=True, warnings=warnings)


def _step_time_in(history: object) -> tuple[float | None, list[str]]:
    """From `train_runtime`, which starts again at each resume. By default only a training's last entry has it."""
    entries = [each for each in history if isinstance(each, dict)] if isinstance(history, list) else []
    timed = [each for each in entries if all(_is_number(each.get(name)) for name in ("step", "train_runtime"))]
    step_times_s = []
    for before, after in pairwise([{"step": 0, "train_runtime": 0}, *timed]):
        is_resumed = "train_loss" in before or after["train_runtime"] < before["train_runtime"]
        elapsed_s = after["train_runtime"] - (0 if is_resumed else before["train_runtime"])
        if after["step"] > before["step"]:
            step_times_s.append(elapsed_s / (after["step"] - before["step"]))
    if len(step_times_s) > 1:
        return (step_times_s[-1] if "train_loss" in timed[-2] else median(step_times_s[1:][-RECENT_LINES:])), []
    resumed = (
        "The step time is train_runtime over all the steps. If the run was resumed it is too short: give the real one."
    )
    return (step_times_s[0], [resumed]) if step_times_s else (None, [])


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < 1e15
