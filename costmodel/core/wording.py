"""Numbers, times and names as people read them, for the cost model's messages and for everything above it."""

import re
from decimal import Decimal
from typing import NamedTuple

from costmodel.core.units import DAY_S, HOUR_S, MILLI


class TimeUnit(NamedTuple):
    name: str
    per_day: float


# Each unit, with the least number of it that is written in it.
_TIME_UNITS = (
    (TimeUnit("years", 1 / 365), 3),
    (TimeUnit("days", 1), 2),
    (TimeUnit("hours", DAY_S / HOUR_S), 2),
    (TimeUnit("minutes", DAY_S / 60), 2),
    (TimeUnit("seconds", DAY_S), 0),
)
_FIVE_DIGITS = 10_000

SOFTWARE_NAMES = {
    **{"megatron": "Megatron-LM", "fsdp": "FSDP", "deepspeed": "DeepSpeed", "hf": "Hugging Face Trainer"},
    **{"jax": "JAX", "nanotron": "Nanotron", "vllm": "vLLM", "sglang": "SGLang", "trtllm": "TensorRT-LLM"},
    **{"adamw": "AdamW", "adamw_8bit": "8-bit AdamW", "muon": "Muon"},
}
"""The usual names of the stacks, engines and optimizers, by their words in a spec."""


def number(value: float) -> str:
    """An estimate, to three digits. It has an exponent only from a billion up, or below a ten-thousandth."""
    rounded = float(f"{value:.3g}")
    if rounded and not 1e-4 <= abs(rounded) < 1e9:
        return re.sub(r"e\+?(-?)0*", r"e\1", f"{rounded:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def exact(value: float) -> str:
    """A figure that someone gave, such as a limit or a price, with all its digits and no exponent."""
    return f"{Decimal(f'{value:.12g}'):,f}"


def counted(amount: float, noun: str) -> str:
    """As in "1 node" and "1,024 nodes"."""
    return f"{amount:,.0f} {noun}{'s' * (amount != 1)}"


def time_unit(value_days: float) -> TimeUnit:
    """The unit that suits a length of time."""
    return next(unit for unit, least in _TIME_UNITS if abs(value_days) * unit.per_day >= least)


def days(value: float) -> str:
    """A length of time that is given in days, in the unit that suits it, as in "44 minutes"."""
    unit = time_unit(value)
    amount = number(value * unit.per_day)
    return f"{amount} {unit.name.removesuffix('s') if amount == '1' else unit.name}"


def seconds(value: float) -> str:
    return f"{number(value)} s" if time_unit(value / DAY_S).name == "seconds" else days(value / DAY_S)


def milliseconds(value: float) -> str:
    return f"{number(value)} ms" if value < _FIVE_DIGITS else seconds(value * MILLI)


def microseconds(value: float) -> str:
    return f"{number(value)} µs" if value < _FIVE_DIGITS else milliseconds(value * MILLI)
