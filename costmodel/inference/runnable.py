"""Which layouts the engines run as they are priced. The search keeps to these, and a command warns of any other."""

import numpy as np
from numpy.typing import NDArray

from costmodel.inference.layouts import Layouts
from costmodel.inference.workload import Workload

DEEPEP_FAMILIES = ("hopper", "blackwell")
DEEPEP_THROUGHPUT_RANKS = (2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 144, 160)
"""The groups for which DeepEP has the kernels that take prompts. Those for decoding take any."""


def overlaps_half_batches(workload: Workload) -> bool:
    """It takes DeepEP, and TensorRT-LLM has no such schedule."""
    return (
        workload.engine.recent and workload.engine.name != "trtllm" and workload.nodes.sheet.family in DEEPEP_FAMILIES
    )


def runs_as_priced(workload: Workload, layouts: Layouts) -> NDArray[np.bool_]:
    """No cache can be sent to a pipeline, and few engines speculate in one. Experts on many nodes need DeepEP."""
    shared, decodes = layouts.ep > layouts.tp, workload.role == "decode"
    has_deepep = (workload.nodes.sheet.family in DEEPEP_FAMILIES) & (
        decodes | np.isin(layouts.ep, DEEPEP_THROUGHPUT_RANKS)
    )
    if workload.engine.name == "trtllm":  # it has its own all-to-all, and no tp beside data-parallel attention
        exchanges = ~shared | (layouts.tp == 1)
    else:
        exchanges = ~shared | has_deepep | (layouts.ep <= workload.nodes.gpus_per_node)
    return np.asarray(exchanges & ((layouts.pp == 1) | (not decodes and workload.speculation is None)))
