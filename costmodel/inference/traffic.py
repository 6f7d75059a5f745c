"""What a step sends between GPUs: tensor parallelism's sums, tokens to their experts, and a request's KV cache."""

import numpy as np

from costmodel.core.formats import BYTES_PER_VALUE
from costmodel.core.units import MICRO, Array
from costmodel.hardware.network import Group, collective_s, link_bytes_per_s, transfer_s
from costmodel.inference.layouts import Layouts
from costmodel.inference.memory import kv_bytes
from costmodel.inference.workload import Workload
from costmodel.models.experts import Experts
from costmodel.models.work import Phase, Work


def _residual_bytes(workload: Workload, work: Work) -> Array:
    return work.tokens * workload.model.hidden * work.value_bytes


def all_reduce_s(workload: Workload, work: Work) -> Array:
    """A recent engine sums a small message in one kernel that reads each peer's memory. Otherwise it calls NCCL."""
    fabric, constants, tp = workload.fabric, workload.constants, work.split.tp
    message_bytes = _residual_bytes(workload, work)
    nccl_s = collective_s("all_reduce", message_bytes, Group(tp), fabric)
    reading_s = (tp - 1) * message_bytes / (link_bytes_per_s(fabric, tp) * constants["one_shot_efficiency"])
    one_shot_s = constants["engine_reduce_us"] * MICRO + reading_s
    direct = workload.engine.recent & (tp <= (2 if fabric.topology == "pcie" else fabric.domain_gpus))
    return np.where(direct, np.minimum(one_shot_s, nccl_s), nccl_s)


def exchange_s(workload: Workload, layer: Experts, work: Work) -> Array:
    """Dispatch and combine as DeepEP does them, where replicas share experts. In one replica each GPU has every token.

    Decoding sends a token straight to each of its experts. With prompts it crosses once to each node that it needs.
    """
    split, fabric, constants = work.split, workload.fabric, workload.constants
    if not np.any(split.ep > split.tp):
        return 0.0
    group = Group(split.ep)
    domains = group.ranks / group.ranks_per_domain(fabric)
    copies: Array = layer.per_token
    if any(sequences.phase is Phase.PREFILL for sequences in work.batch):
        copies = layer.destinations(np.where(domains > 1, domains, group.ranks))
    value_bytes = BYTES_PER_VALUE[work.precisions.compute] + work.value_bytes  # there, and back
    message_bytes = work.tokens / split.tp * copies * layer.expert.hidden * value_bytes
    fixed_us = constants["exchange_launch_us"] + np.log2(domains) * constants["network_hop_us_small"]
    both_ways_s: Array = 2 * fixed_us * MICRO + transfer_s("all_to_all", message_bytes, group, fabric)
    return (split.ep > split.tp) * both_ways_s


def pipeline_s(workload: Workload, layouts: Layouts, work: Work) -> Array:
    if not np.any(layouts.pp > 1):
        return 0.0
    stride = np.where(layouts.instance_gpus > workload.fabric.domain_gpus, np.inf, 1)
    neighbours = Group(np.minimum(layouts.pp, 2), stride)
    hop_s = collective_s("send_recv", _residual_bytes(workload, work) / layouts.tp, neighbours, workload.fabric)
    return (layouts.pp - 1) * hop_s


def kv_transfer_s(workload: Workload, layouts: Layouts) -> Array:
    """From a prefill pool to a decode pool. Each GPU sends its own part of a prompt's cache, over the network."""
    cache_bytes = kv_bytes(workload, layouts, float(workload.input_tokens))
    return cache_bytes / (workload.fabric.network_bytes_per_s * workload.constants["network_efficiency"])
