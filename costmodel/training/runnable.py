"""Which layouts each framework can run. One rule both filters the search and warns about a layout that was given."""

import math
from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from costmodel.core.table import Column
from costmodel.core.units import Array
from costmodel.models.attention import GroupedAttention, LatentAttention, SparseAttention
from costmodel.models.experts import Experts
from costmodel.models.layers import Mlp
from costmodel.models.model import Model
from costmodel.models.recurrent import GatedDelta, Mamba2, Recurrent
from costmodel.training.frameworks import Framework, framework_of, torchtitan_flavor
from costmodel.training.layouts import SELECTIVE, Layouts
from costmodel.training.memory import interleaving_group, micro_batches
from costmodel.training.workload import Workload

Rows = TypeVar("Rows", bound=Layouts)


class Rule(NamedTuple):
    holds: Array
    """For each layout."""
    advice: str | Callable[[], str]
    """The rule, and what would keep it. A function describes the first layout."""


def runnable(workload: Workload, layouts: Rows) -> Rows:
    """The layouts that the stack runs as they are priced. Some are always left."""
    masks = rule_masks(workload, layouts)
    return layouts[np.all(list(compress(masks, rules_in_force(masks))), axis=0)] if any(map(np.any, masks)) else layouts


def rule_masks(workload: Workload, layouts: Layouts) -> list[NDArray[np.bool_]]:
    """For each of the stack's rules, which layouts keep it. The rules do not depend on the layouts."""
    if (framework := framework_of(workload)) is None:
        return []
    holds = (*(rule.holds for rule in _RULES[framework](workload, layouts)), *_as_priced(workload, layouts, framework))
    return [np.broadcast_to(np.asarray(each, dtype=bool), len(layouts)) for each in holds]


def rules_in_force(masks: list[NDArray[np.bool_]]) -> list[bool]:
    """A rule is passed over if no layout keeps it along with those before it. `broken_rules` then names it."""
    kept, in_force = np.array(True), []
    for mask in masks:
        in_force.append(bool((kept & mask).any()))
        kept = kept & mask if in_force[-1] else kept
    return in_force


def layout_warnings(workload: Workload, layout: Layouts) -> list[str]:
    return broken_rules(workload, layout, framework_of(workload))


def broken_rules(workload: Workload, layout: Layouts, framework: Framework | None) -> list[str]:
    """Why the framework would refuse this one layout, and what it would accept."""
    rules = _RULES[framework](workload, layout) if framework else ()
    advice = [rule.advice for rule in rules if not np.all(rule.holds)]
    uneven = workload.model.split_warnings(int(layout.tp[0]))
    return uneven + [text if isinstance(text, str) else text() for text in advice]


def has_windows(workload: Workload) -> bool:
    """Whether some attention has sinks or a window shorter than the sequence, which limits context parallelism."""
    grouped = (layer for layer in workload.model.block_layers if isinstance(layer, GroupedAttention))
    return any(layer.sinks or (layer.window or workload.seq_len) < workload.seq_len for layer in grouped)


def _as_priced(workload: Workload, layouts: Layouts, framework: Framework) -> Iterator[Array]:
    """Leaves out what starts, but only comes near what is priced. A spec may still ask for it."""
    if framework in ("trainer", "deepspeed"):
        yield layouts.recompute != SELECTIVE
    if framework == "deepspeed":
        yield layouts.zero_group == layouts.dp
    if framework == "torchtitan":
        # It checkpoints a stage's second, fourth ... layer, so less than half of an odd number.
        yield (
            (layouts.recompute != SELECTIVE) | (layouts.pp == 1) | (len(workload.model.blocks) % (2 * layouts.pp) == 0)
        )
        if workload.recipe.fused_loss or not torchtitan_flavor(workload.model):  # either takes the Trainer
            yield layouts.tp * layouts.pp * layouts.cp * layouts.ep == 1


def _megatron(workload: Workload, layouts: Layouts) -> Iterator[Rule]:
    model, recipe, tp, cp = workload.model, workload.recipe, layouts.tp, layouts.cp
    parts = np.where(layouts.sequence_parallel, tp, 1) * cp
    parts = np.where((cp > 1) & (parts / cp % 2 == 1), 2 * parts, parts)
    yield _sequence_rule("Megatron-LM", workload, layouts, parts)
    yield from _megatron_layer_rules(workload, layouts)

    count, group = micro_batches(workload, layouts), interleaving_group(workload, layouts)
    yield Rule(
        (layouts.vpp == 1) | ((count >= group) & ((count % group == 0) | (count % group >= layouts.pp))),
        lambda: _whole_rounds_advice("Megatron-LM", layouts),
    )
    yield Rule(
        layouts.pp * layouts.vpp <= len(model.blocks) + 2,
        f"Megatron-LM needs something in every chunk. Give pp × vpp of at most {len(model.blocks) + 2}.",
    )
    if recipe.optimizer == "muon":
        yield Rule(
            (layouts.zero_stage <= 1) & (layouts.zero_group == layouts.dp),
            "Megatron-LM shards Muon by whole layers over all ranks. Give zero_stage 0 or 1, and no zero_group.",
        )
    if recipe.optimizer == "adamw_8bit" or "optimizer" in recipe.offload:
        yield Rule(
            (layouts.zero_stage == 1) | ((layouts.zero_stage == 0) & (layouts.dp * cp == 1)),
            "Megatron-LM offloads or narrows Adam's states only in its distributed optimizer. Give zero_stage 1.",
        )


def _megatron_layer_rules(workload: Workload, layouts: Layouts) -> Iterator[Rule]:
    model, tp, cp = workload.model, layouts.tp, layouts.cp
    if has_windows(workload):
        yield Rule(
            (cp == 1) | (_kv_heads(model) % (tp * cp) == 0),
            "With windowed attention, Megatron-LM's context parallelism shares out the KV heads. "
            f"Give cp 1, or a tp × cp that divides {_kv_heads(model)}.",
        )
    for layer in model.block_layers:
        if isinstance(layer, Mamba2):
            yield Rule(
                (layer.groups % tp == 0) & (layer.heads % (tp * cp) == 0) & layer.splits_evenly(tp * cp),
                f"Megatron-LM shares out Mamba's groups and heads. Give a tp that divides {layer.groups}, "
                f"and a tp × cp that divides {layer.heads}.",
            )
        if isinstance(layer, Mlp | Experts):
            width, ranks = (
                (layer.width, tp) if isinstance(layer, Mlp) else (layer.expert.width, layouts.expert_tp(model))
            )
            if width % 1 == 0:  # a typical model's width is rounded to suit
                yield Rule(
                    width % ranks == 0, f"Megatron-LM splits an MLP evenly. Give a tp that divides {width:,.0f}."
                )
        if isinstance(layer, SparseAttention):
            yield Rule(cp == 1, "Megatron-LM has no context ring for sparse attention. Give cp 1.")
        if isinstance(layer, GatedDelta):
            yield Rule(
                layer.groups % (tp * cp) == 0,
                f"Megatron-LM shares out linear attention's key heads. Give a tp × cp that divides {layer.groups}.",
            )
    if model.experts:
        expert_tp = layouts.expert_tp(model)
        yield Rule(
            (tp == 1) | (layouts.sequence_parallel > 0),
            "Megatron-LM trains experts under tensor parallelism only with sequence_parallel. Turn it on.",
        )
        yield _expert_group_rule("Megatron-LM", layouts, expert_tp)
        if model.experts.expert.bias:
            yield Rule(expert_tp == 1, "Megatron-LM cannot split experts that have biases. Give tp 1, or ep above 1.")


def _torchtitan(workload: Workload, layouts: Layouts) -> Iterator[Rule]:
    model, tp, pp, cp = workload.model, layouts.tp, layouts.pp, layouts.cp
    yield _sequence_rule("torchtitan", workload, layouts, 2 * tp * cp)
    if kv_heads := _kv_heads(model):
        yield Rule(kv_heads % tp == 0, f"torchtitan does not copy KV heads. Give a tp that divides {kv_heads}.")
    yield Rule(
        (tp == 1) | (layouts.sequence_parallel > 0),
        "torchtitan's tensor parallelism always splits the sequence. Turn sequence_parallel on.",
    )
    if flavor := torchtitan_flavor(model):
        yield Rule(flavor.has_pp | (pp == 1), f"torchtitan has no pipeline for {flavor.name}. Give pp 1.")
        yield Rule(flavor.has_cp | (cp == 1), f"torchtitan has no context parallelism for {flavor.name}. Give cp 1.")

    # Without FSDP it has plain DDP, which joins no other parallelism, and a split model has no mixed precision.
    is_sharded = (layouts.zero_stage >= 2) & (layouts.zero_group * cp > 1)
    yield _no_stage_1_rule(layouts)
    yield Rule(
        is_sharded | ((tp * pp * cp * layouts.ep == 1) & ("optimizer" not in workload.recipe.offload)),
        "torchtitan splits or offloads a model only under FSDP. Give zero_stage 2 or 3, over at least 2 ranks.",
    )
    if model.experts:
        yield _expert_group_rule("torchtitan", layouts, layouts.expert_tp(model))
        if workload.recipe.precision == "fp8":
            yield Rule(pp * cp == 1, "torchtitan's fp8 experts run in no pipeline or context group. Give pp and cp 1.")

    count = micro_batches(workload, layouts)
    yield Rule(
        np.where(layouts.vpp > 1, count % pp == 0, count >= pp), lambda: _whole_rounds_advice("torchtitan", layouts)
    )
    blocks = len(model.blocks)
    yield Rule(
        -blocks % (pp * layouts.vpp) <= 2,
        "torchtitan's chunks are equal, counting the embedding and the head as a layer or as none. "
        f"Give a pp × vpp that divides {blocks}, {blocks + 1} or {blocks + 2}.",
    )


def _trainer(workload: Workload, layouts: Layouts) -> Iterator[Rule]:
    yield Rule(
        layouts.tp * layouts.pp * layouts.cp * layouts.ep == 1,
        "TRL divides only the batch between GPUs. Give tp, pp, cp and ep of 1, and zero_stage 3 to shard the model.",
    )
    yield _no_stage_1_rule(layouts)
    if "params" in workload.recipe.offload:
        yield Rule(layouts.zero_stage == 3, "The Trainer offloads weights only under FSDP. Give zero_stage 3.")


def _deepspeed(workload: Workload, layouts: Layouts) -> Iterator[Rule]:
    model, recipe, stage = workload.model, workload.recipe, layouts.zero_stage
    yield Rule(
        layouts.tp * layouts.pp * layouts.ep == 1,
        "DeepSpeed under TRL does not split layers. Give tp, pp and ep of 1, and zero_stage 3 to shard the model.",
    )
    if workload.objective == "dpo":
        yield Rule(layouts.cp == 1, "TRL's DPO does not split a sequence. Give cp 1.")
    elif not has_windows(workload) and not any(
        isinstance(layer, LatentAttention | Recurrent) for layer in model.block_layers
    ):
        yield Rule(
            model.splits_evenly(layouts.cp),
            f"DeepSpeed's Ulysses shares out the heads. Give a cp of {model.even_splits_text}.",
        )
    else:
        yield Rule(layouts.cp == 1, "DeepSpeed's Ulysses splits only full attention with KV heads. Give cp 1.")
    yield Rule(
        (stage == 3) | (layouts.zero_group == layouts.dp),
        "DeepSpeed has groups only at stage 3. Give zero_stage 3, or no zero_group.",
    )
    if "params" in recipe.offload:
        yield Rule(stage == 3, "DeepSpeed offloads weights only at stage 3. Give zero_stage 3.")
    in_16_bits = workload.precisions.unquantized in ("bf16", "fp16")
    if (
        "optimizer" in recipe.offload
        or not recipe.master_weights
        or (in_16_bits and recipe.gradient_precision == "fp32")
    ):
        yield Rule(stage >= 1, "DeepSpeed has this recipe only in its ZeRO optimizers. Give zero_stage 1, 2 or 3.")


_RULES: dict[Framework, Callable[[Workload, Layouts], Iterator[Rule]]] = {
    "megatron": _megatron,
    "torchtitan": _torchtitan,
    "trainer": _trainer,
    "deepspeed": _deepspeed,
}


def _kv_heads(model: Model) -> int:
    """Zero where there is no grouped attention."""
    return math.gcd(*(layer.kv_heads for layer in model.block_layers if isinstance(layer, GroupedAttention)))


def _sequence_rule(name: str, workload: Workload, layouts: Layouts, parts: Column) -> Rule:
    """Sequence parallelism cuts a sequence into `tp` parts, and a context ring gives each rank two of `2 × cp`."""
    seq_len = workload.seq_len

    def advice() -> str:
        count, tp, cp = int(parts[0]), int(layouts.tp[0]), int(layouts.cp[0])
        lengths = " or ".join(f"{n * count:,}" for n in (seq_len // count, seq_len // count + 1) if n)
        smaller_tp = math.gcd(tp, seq_len * tp // count) if seq_len * tp % count == 0 else tp
        instead = f", or tp {smaller_tp}" if cp == 1 and smaller_tp < tp else ""
        return (
            f"At tp {tp} and cp {cp}, {name} needs a seq_len that divides by {count}, and {seq_len:,} does not. "
            f"Give seq_len {lengths}{instead}."
        )

    return Rule(seq_len % parts == 0, advice)


def _whole_rounds_advice(name: str, layouts: Layouts) -> str:
    sequences = int((layouts.pp * layouts.dp * layouts.micro_batch)[0])
    return (
        f"This pipeline schedule of {name} takes micro-batches in rounds of pp. "
        f"Give a global_batch that is a multiple of {sequences:,}."
    )


def _expert_group_rule(name: str, layouts: Layouts, expert_tp: Column) -> Rule:
    return Rule(
        layouts.zero_group * layouts.cp * layouts.tp % (layouts.ep * expert_tp) == 0,
        f"{name} keeps all the experts within one ZeRO group. Give a larger zero_group, or a smaller ep.",
    )


def _no_stage_1_rule(layouts: Layouts) -> Rule:
    return Rule(
        (layouts.zero_stage != 1) | (layouts.dp * layouts.cp == 1),
        "FSDP cannot shard the optimizer alone. Give zero_stage 2 or 3, or the stack deepspeed.",
    )
