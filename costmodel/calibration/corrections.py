"""A cluster's corrections are factors on the time of each part of the work. This turns them into constants."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from costmodel.calibration.constants import Constants
from costmodel.device import Device
from costmodel.formats import Format
from costmodel.units import Array

OVERALL = "overall"
MATHS_RATE = "maths_rate"
"""The one constant that only a calibration sets: the matmul rate over the built-in one."""


@dataclass(frozen=True)
class Part:
    """`times` and `rates` are the starts of constants' names."""

    times: tuple[str, ...] = ()
    rates: tuple[str, ...] = ()
    capped: bool = False
    """Whether its rates are shares of a peak that nothing can pass."""
    relative: bool = False
    """Whether it is a ratio to other parts, and so already slows with them."""


PARTS = {
    "maths": Part(rates=(MATHS_RATE,)),
    "attention": Part(rates=("attention_", "prefill_attention_"), capped=True, relative=True),
    "memory": Part(rates=("memory_efficiency",), capped=True),
    "kv_reads": Part(rates=("kv_read_efficiency_",), capped=True, relative=True),
    "host": Part(
        times=(
            *("kernel_launch_us", "graph_launch_us_", "host_ms_", "step_overhead_ms", "step_ms_", "sequence_us_"),
            *("prefill_host_us_", "routing_us_", "frontend_ms", "engine_reduce_launch_us", "engine_reduce_hop_us"),
        )
    ),
    "first_token": Part(times=("burst_share", "steps_before_prefill", "frontend_ms"), relative=True),
    "link": Part(rates=("link_efficiency", "pcie_efficiency", "engine_pcie_efficiency")),
    "link_latency": Part(times=("collective_launch_us", "link_hop_us")),
    "network": Part(rates=("network_efficiency",)),
    "network_latency": Part(times=("network_hop_us_", "unbucketed_us_")),
}


def trait_factor_name(trait: str, value: str) -> str:
    """Of the factor on the whole time of jobs that share a trait, as in `stack megatron`."""
    return f"{trait} {value}"


def overall_factor(factors: Mapping[str, float], traits: Mapping[str, str]) -> float:
    names = [OVERALL, *(trait_factor_name(*trait) for trait in traits.items())]
    return math.prod(factors.get(name, 1.0) for name in names)


def corrected(constants: Constants, factors: Mapping[str, Array], overall: Array = 1.0) -> Constants:
    """Slows each part by its own factor, and all of them by `overall`."""
    values = {MATHS_RATE: 1.0, **constants}
    names = tuple(values)
    for name, part in PARTS.items():
        factor = factors.get(name, 1.0) * (1.0 if part.relative else overall)
        for time in _starting(names, part.times):
            values[time] = values[time] * factor
        for rate in _starting(names, part.rates):
            values[rate] = np.minimum(values[rate] / factor, 1.0) if part.capped else values[rate] / factor
    return values


@cache
def _starting(names: tuple[str, ...], starts: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.startswith(starts)]


class CorrectedDevice(Device):
    """A device whose constants may hold a cluster's corrections."""

    def sustained_flops_per_s(self, precision: Format) -> Array:
        usual = super().sustained_flops_per_s(precision)
        if MATHS_RATE not in self.constants:
            return usual
        return np.minimum(usual * self.constants[MATHS_RATE], self.peak_flops_per_s(precision))
