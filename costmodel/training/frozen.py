"""The model that only runs forward beside the trained one: DPO's reference, or a teacher."""

from dataclasses import replace

import numpy as np

from costmodel.training.frameworks import framework_of
from costmodel.training.layer_costs import Cost, layers_cost, weighted_sum
from costmodel.training.layouts import Layouts
from costmodel.training.workload import Workload


def frozen_model_cost(workload: Workload, layouts: Layouts) -> Cost:
    """The whole model's, for one micro-batch. It is divided between the GPUs as the trained model is."""
    if (frozen := workload.frozen) is None:
        return Cost()
    model = frozen.model
    if model.experts:
        layouts = replace(layouts, ep=np.gcd(layouts.ep.astype(int), model.experts.count).astype(float))
    parts = [*model.distinct_blocks.items(), (model.embedding, 1), (model.lm_head, 1)]
    costs = [(float(count), layers_cost(frozen, layers, layouts)) for layers, count in parts]
    whole, shared_params = weighted_sum(costs), model.tied * costs[-1][1].dense_params
    param_bytes = frozen_param_bytes(workload)
    return Cost(
        frozen_model_s=whole.forward_alone_s,
        frozen_model_dense_bytes=(whole.dense_params - shared_params) * param_bytes,
        frozen_model_routed_bytes=whole.routed_params * param_bytes,
    )


def frozen_param_bytes(workload: Workload) -> float:
    """With adapters switched off, the model is its own reference. The Trainer loads one as it does the masters."""
    recipe = workload.recipe
    if workload.teacher:
        return recipe.value_bytes
    if recipe.lora_rank:
        return 0.0
    return max(recipe.value_bytes, recipe.master_bytes * (framework_of(workload) == "trainer"))
