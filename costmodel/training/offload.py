"""What offloading keeps in the host's memory, and the time that it takes to move and to update it."""

import numpy as np

from costmodel.core.units import GIGA, Array
from costmodel.hardware.network import exposed_s
from costmodel.training.layouts import Layouts
from costmodel.training.memory import StageMemory, micro_batches, owned_params
from costmodel.training.pipeline import Stage
from costmodel.training.workload import Workload


def gpus_on_a_host(workload: Workload, layouts: Layouts) -> Array:
    return np.minimum(layouts.gpus, workload.nodes.gpus_per_node)


def host_link_bytes_per_s(workload: Workload) -> Array:
    return workload.nodes.host_link_bytes_per_s * workload.constants["pcie_efficiency"]


def host_bytes(workload: Workload, layouts: Layouts, memory: StageMemory) -> Array:
    """On a host whose GPUs all belong to this stage."""
    return gpus_on_a_host(workload, layouts) * sum(memory.offloaded.values())


def offload_s(workload: Workload, layouts: Layouts, stage: Stage, memory: StageMemory, stage_s: Array) -> Array:
    """The exposed time in a step, as in ZeRO-Offload (Ren et al. 2021, arXiv:2101.06840).

    Each micro-batch fetches the weights twice, sends its gradients, and sends and fetches its activations, beside its
    maths. Then the GPUs wait while their host's cores update the weights and send them back.
    """
    recipe, constants, offloaded = workload.recipe, workload.constants, memory.offloaded
    if not recipe.offload:
        return 0.0
    link_bytes_per_s = host_link_bytes_per_s(workload)
    moved_bytes = 2 * offloaded["weights"] + offloaded["gradients"] + 2 * offloaded["activations"] / memory.batches_held
    moving_s = exposed_s(moved_bytes / link_bytes_per_s, stage_s, workload.stack.overlap_fraction("zero"))
    update_s: Array = 0.0
    if "optimizer" in recipe.offload:
        params = owned_params(workload, layouts, stage, 1)
        host_s = (
            gpus_on_a_host(workload, layouts) * params * recipe.update_bytes / (constants["host_update_gb_s"] * GIGA)
        )
        update_s = host_s + params * recipe.value_bytes / link_bytes_per_s
    return micro_batches(workload, layouts) * moving_s + update_s
