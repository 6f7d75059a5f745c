"""The traffic within one layer, for one micro-batch: tensor, context and expert parallelism."""

import numpy as np

from costmodel.core.formats import is_low_precision
from costmodel.core.units import Array
from costmodel.hardware.network import Group, collective_s, exposed_s, latency_s, sent_bytes, transfer_s
from costmodel.models.attention import AttentionLayer
from costmodel.models.experts import Experts
from costmodel.models.layers import Layer
from costmodel.models.recurrent import Recurrent
from costmodel.models.work import Split, Work
from costmodel.training.layouts import Layouts
from costmodel.training.workload import Workload


def layer_traffic(
    workload: Workload, layer: Layer, work: Work, layouts: Layouts, compute_s: Array, attention_s: Array
) -> dict[str, Array]:
    """A layer's tensor-, context- and expert-parallel traffic: exposed seconds and bytes sent, as fields of `Cost`."""
    residual_bytes = work.tokens * workload.model.hidden * work.value_bytes
    parts: dict[str, Array] = {}
    if layer.all_reduces:
        # Attention's own time can hide only the context ring.
        parts |= _tensor_traffic(workload, layer, work, residual_bytes, compute_s - attention_s)
    if isinstance(layer, AttentionLayer):
        # Keys and values go round the ring forward, and again with their gradients on the way back.
        kv_bytes = work.tokens * layouts.cp * layer.kv_values_per_token(work.split) * work.value_bytes
        ring = Group(layouts.cp, layouts.tp)
        ring_s = 3 * collective_s("all_gather", kv_bytes, ring, workload.fabric)
        parts["context_s"] = exposed_s(ring_s, attention_s, workload.stack.overlap_fraction("context"))
        parts["context_bytes"] = 3 * sent_bytes("all_gather", kv_bytes, ring.ranks)
    if isinstance(layer, Recurrent):
        parts |= _scan_context_traffic(workload, layer, work, Group(layouts.cp, layouts.tp))
    if isinstance(layer, Experts):
        parts |= _expert_traffic(workload, layer, work, residual_bytes * layer.dispatch_width_ratio, compute_s)
    return parts


def _scan_context_traffic(workload: Workload, layer: Recurrent, work: Work, group: Group) -> dict[str, Array]:
    """A scan needs the whole sequence, so the ranks trade tokens for heads before it and back after it, each way."""
    traded_bytes = work.tokens * layer.scanned_values(work.split) * work.value_bytes
    return {
        "context_s": 4 * collective_s("all_to_all", traded_bytes / 2, group, workload.fabric),
        "context_bytes": 2 * sent_bytes("all_to_all", traded_bytes, group.ranks),
    }


def _tensor_traffic(
    workload: Workload, layer: Layer, work: Work, residual_bytes: Array, compute_s: Array
) -> dict[str, Array]:
    """One all-reduce each way. Sequence parallelism does each as two halves, which can overlap the matmuls."""
    split = work.split
    group = Group(split.expert_tp if isinstance(layer, Experts) and not layer.shared else split.tp)
    halves_s = 4 * collective_s("all_gather", residual_bytes, group, workload.fabric)
    whole_s = 2 * collective_s("all_reduce", residual_bytes, group, workload.fabric)
    overlapped_s = exposed_s(halves_s, compute_s, workload.stack.overlap_fraction("tensor"))
    return {
        "tensor_s": np.where(split.sequence_parallel, overlapped_s, whole_s),
        "tensor_bytes": 2 * sent_bytes("all_reduce", residual_bytes, group.ranks),
    }


def uses_deep_ep(workload: Workload, split: Split) -> Array:
    """Experts on several nodes get a dispatcher like DeepSeek's. Within one, a plain all-to-all does."""
    return (split.ep * split.expert_tp > workload.nodes.gpus_per_node) & workload.stack.has_deep_ep


def _expert_traffic(
    workload: Workload, layer: Experts, work: Work, residual_bytes: Array, compute_s: Array
) -> dict[str, Array]:
    """Tokens go to their experts and come back, and so do their gradients."""
    group = Group(work.split.ep, work.split.expert_tp)
    fabric, rows_bytes = workload.fabric, residual_bytes / work.split.tp
    plain_s = collective_s("all_to_all", rows_bytes * layer.per_token, group, fabric)
    # DeepEP sends a token once to each domain, or within a single one to each GPU, for all its experts there.
    domains = group.ranks / group.ranks_per_domain(fabric)
    copies = layer.destinations(np.where(domains > 1, domains, group.ranks))
    # Under fp8, rows go out in 8 bits and come back in 16.
    fewest_bytes = rows_bytes * copies * (3 / 4 if is_low_precision(workload.recipe.precision) else 1)
    deep_ep_s = sum(term("all_to_all", fewest_bytes, group, fabric) for term in (latency_s, transfer_s))
    deep_ep = uses_deep_ep(workload, work.split)
    exchange_s = 4 * np.where(deep_ep, deep_ep_s, plain_s)
    routed_bytes = np.where(deep_ep, fewest_bytes, rows_bytes * layer.per_token)
    least_s = exposed_s(exchange_s, compute_s, workload.stack.overlap_fraction("expert"))
    return {
        "expert_s": least_s,
        "overlapped_expert_s": exchange_s - least_s,
        "expert_bytes": 4 * sent_bytes("all_to_all", routed_bytes, group.ranks),
    }
