"""The traffic inside a layer, forward and back, under tensor, context and expert parallelism."""

import numpy as np

from costmodel.core.units import Array
from costmodel.hardware.network import Group, collective_s, exposed_s, sent_bytes
from costmodel.models.attention import AttentionLayer
from costmodel.models.experts import Experts
from costmodel.models.layers import Layer
from costmodel.models.recurrent import Recurrent
from costmodel.models.work import Work
from costmodel.training.job import TrainingJob
from costmodel.training.layouts import Layouts


def layer_traffic(
    job: TrainingJob, layer: Layer, work: Work, layouts: Layouts, compute_s: Array, attention_s: Array
) -> dict[str, Array]:
    """The seconds that compute does not hide, and the bytes sent, under the names of `Cost`'s fields."""
    residual_bytes = work.tokens * job.model.hidden * work.value_bytes
    parts: dict[str, Array] = {}
    if layer.reduces:
        parts |= _tensor(job, layer, work, residual_bytes, compute_s)
    if isinstance(layer, AttentionLayer):
        # Keys and values go round the ring forward, and again with their gradients on the way back.
        kv_bytes = work.tokens * layouts.cp * layer.kv_values_per_token(work.split) * work.value_bytes
        ring = Group(layouts.cp, layouts.tp)
        ring_s = 3 * collective_s("all_gather", kv_bytes, ring, job.fabric)
        parts["context_s"] = exposed_s(ring_s, attention_s, job.software.hidden_share("context"))
        parts["context_bytes"] = 3 * sent_bytes("all_gather", kv_bytes, ring.ranks)
    if isinstance(layer, Recurrent):
        parts |= _recurrent_context(job, layer, work, Group(layouts.cp, layouts.tp))
    if isinstance(layer, Experts):
        parts |= _expert(job, layer, work, residual_bytes * layer.sent_share, compute_s)
    return parts


def _recurrent_context(job: TrainingJob, layer: Recurrent, work: Work, group: Group) -> dict[str, Array]:
    """A scan needs the whole sequence, so the ranks trade tokens for heads before it and back after it, each way."""
    traded_bytes = work.tokens * layer.scanned_values(work.split) * work.value_bytes
    return {
        "context_s": 4 * collective_s("all_to_all", traded_bytes / 2, group, job.fabric),
        "context_bytes": 2 * sent_bytes("all_to_all", traded_bytes, group.ranks),
    }


def _tensor(job: TrainingJob, layer: Layer, work: Work, residual_bytes: Array, compute_s: Array) -> dict[str, Array]:
    """One all-reduce each way. Sequence parallelism does each as two halves, which can overlap the matmuls."""
    split = work.split
    group = Group(split.expert_tp if isinstance(layer, Experts) and not layer.shared else split.tp)
    slowdown = np.where(group.ranks > job.fabric.domain_gpus, job.constants["cross_domain_tensor_slowdown"], 1)
    halves_s = 4 * slowdown * collective_s("all_gather", residual_bytes, group, job.fabric)
    whole_s = 2 * slowdown * collective_s("all_reduce", residual_bytes, group, job.fabric)
    overlapped_s = exposed_s(halves_s, compute_s, job.software.hidden_share("tensor"))
    return {
        "tensor_s": np.where(split.sequence_parallel, overlapped_s, whole_s),
        "tensor_bytes": 2 * sent_bytes("all_reduce", residual_bytes, group.ranks),
    }


def _expert(job: TrainingJob, layer: Experts, work: Work, residual_bytes: Array, compute_s: Array) -> dict[str, Array]:
    """Tokens go to their experts and come back, and so do their gradients."""
    group = Group(work.split.ep, work.split.expert_tp)
    domains = group.ranks / group.ranks_per_domain(job.fabric)
    # Recent dispatchers send a token once to each domain, or within a single one to each GPU, for all experts there.
    places = np.where(domains > 1, domains, group.ranks)
    fewest_copies = places * (1 - (1 - 1 / places) ** layer.per_token)
    copies = layer.per_token + job.software.maturity * (fewest_copies - layer.per_token)
    routed_bytes = residual_bytes / work.split.tp * copies
    exchange_s = 4 * collective_s("all_to_all", routed_bytes, group, job.fabric)
    return {
        "expert_s": exposed_s(exchange_s, compute_s, job.software.hidden_share("expert")),
        "expert_bytes": 4 * sent_bytes("all_to_all", routed_bytes, group.ranks),
    }
