"""The usual ways in which a real run differs from its plan, each as a spec that can be priced.

Each function takes the spec, with its hardware written out, and the plan's result. A fault that comes in degrees is
given at several, under one name.
"""

from collections.abc import Iterator
from typing import NamedTuple

from costmodel.core.documents import part_of
from costmodel.core.quantities import TOKEN_LENGTH, parse_quantity
from costmodel.core.wording import exact, number
from costmodel.kinds.base import Figures, Slowdown, SpecKeys

NETWORK_DIVISORS = (2, 3, 4, 6, 8, 12, 16, 24, 32)
ANSWER_FACTORS = (1.25, 1.5, 2, 3)


class _Setting(NamedTuple):
    section: str
    values: SpecKeys
    words: str


_SETTINGS = (
    _Setting("layout", {"recompute": "full"}, "Activations are recomputed in full"),
    _Setting("layout", {"micro_batch": 1}, "The micro-batch is 1"),
    _Setting("layout", {"vpp": 1}, "The pipeline is not interleaved"),
    _Setting("stack", {"flash_attention": False}, "Flash attention is off"),
    _Setting("recipe", {"compiled": False}, "Elementwise kernels are not fused or compiled"),
)


def as_planned(spec: SpecKeys, plan: Figures) -> SpecKeys:
    """A training spec with all that the search chose written in."""
    chosen = {name: plan[name] for name in ("gpus", "seq_len", "global_batch", "precision", "stack", "recipe")}
    return spec | chosen | {"layout": part_of(plan, "layout")}


def of_training(spec: SpecKeys, plan: Figures) -> Iterator[Slowdown]:
    spec = as_planned(spec, plan)
    for section, values, words in _SETTINGS:
        yield Slowdown(words, words, spec | {section: spec[section] | values})
    if plan["precision"] in ("fp8", "fp4"):
        words = f"The matmuls run in bf16, not {plan['precision']}"
        yield Slowdown(words, words, spec | {"precision": "bf16"})
    yield from _slow_network(spec, plan)


def of_rl(spec: SpecKeys, plan: Figures) -> Iterator[Slowdown]:
    spec = spec | {"max_tokens": plan["max_tokens"]}
    mean_tokens = float(parse_quantity(spec["response_tokens"], TOKEN_LENGTH))
    for factor in ANSWER_FACTORS:
        tokens = round(factor * mean_tokens)
        yield Slowdown("answers", f"Answers have grown to about {tokens:,} tokens", spec | {"response_tokens": tokens})


def _slow_network(spec: SpecKeys, plan: Figures) -> Iterator[Slowdown]:
    gbit = plan["hardware"]["node_network_gbit_per_gpu"]
    for divisor in NETWORK_DIVISORS if plan["gpus"] > plan["hardware"]["gpus_per_node"] else ():
        words = (
            f"The network between nodes gives about {number(gbit / divisor)} of its {exact(gbit)} Gbit/s a GPU, "
            "as with a bad link or NCCL off RDMA"
        )
        hardware = part_of(spec, "hardware") | {"node_network_gbit_per_gpu": gbit / divisor}
        yield Slowdown("network", words, spec | {"hardware": hardware})
