"""Collectives as latency plus bandwidth, on the links that a group of GPUs really spans."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from costmodel.core.constants import Constants
from costmodel.core.units import BITS_PER_BYTE, GIGA, MICRO, Array
from costmodel.hardware.datasheet import Datasheet, Topology

Collective = Literal["all_reduce", "all_gather", "reduce_scatter", "all_to_all", "send_recv"]

DEFAULT_LINK_GB_S = 32.0  # PCIe 4 x16
HOST_LINK_GB_S = {"volta": 15.75, "hopper": 64.0, "blackwell": 64.0}
"""PCIe x16 of each family's generation, where that is not the fourth."""
GRACE_LINK_GB_S = {"gh200": 450.0, "gb200": 225.0, "gb300": 225.0}
"""NVLink-C2C to a Grace CPU, which two Blackwell GPUs share."""
LOW_LATENCY_PROTOCOL_BYTES = 2**16
TORUS_RANKS_FOR_ALL_LINKS = 64  # 4 × 4 × 4, the smallest slice that wraps around on every axis


@dataclass(frozen=True)
class Fabric:
    """Two tiers: a fast link within a domain of GPUs, and the network between domains. Rates are per GPU, one way."""

    topology: Topology
    domain_gpus: int
    link_bytes_per_s: float
    network_bytes_per_s: float
    in_switch_reduction: bool
    constants: Constants
    latency_ratio: Array = 1.0
    """Of a launch and a hop within the domain, over the usual ones."""


@dataclass(frozen=True)
class Nodes:
    """An accelerator, and how its nodes are built and joined."""

    sheet: Datasheet
    gpus_per_node: int
    network_gbit_per_gpu: float
    host_memory_gib: float | None = field(default=None, kw_only=True)
    host_link_gb_s: float | None = field(default=None, kw_only=True)

    @property
    def host_link_bytes_per_s(self) -> float:
        """Between one GPU and its host's memory, one way."""
        sheet = self.sheet
        own_pcie = sheet.scale_up_gb_s_per_direction if sheet.scale_up_topology == "pcie" else None
        usual = GRACE_LINK_GB_S.get(sheet.key) or own_pcie or HOST_LINK_GB_S.get(sheet.family, DEFAULT_LINK_GB_S)
        return (self.host_link_gb_s or usual) * GIGA

    @property
    def domain_gpus(self) -> int:
        """GPUs joined by the fast link: a node, or a whole rack or pod where the link reaches beyond one."""
        domain = self.sheet.scale_up_domain or self.gpus_per_node
        spans_nodes = domain > (self.sheet.usual_gpus_per_node or self.gpus_per_node)
        return domain if spans_nodes else min(domain, self.gpus_per_node)

    def fabric(self, constants: Constants) -> Fabric:
        return Fabric(
            topology=self.sheet.scale_up_topology if self.sheet.scale_up_gb_s_per_direction else "pcie",
            domain_gpus=self.domain_gpus,
            link_bytes_per_s=(self.sheet.scale_up_gb_s_per_direction or DEFAULT_LINK_GB_S) * GIGA,
            network_bytes_per_s=self.network_gbit_per_gpu * GIGA / BITS_PER_BYTE,
            in_switch_reduction=self.sheet.family in ("hopper", "blackwell")
            and self.sheet.scale_up_topology == "switch",
            constants=constants,
            latency_ratio=constants["hopper_latency_ratio"] if self.sheet.family == "hopper" else 1.0,
        )


@dataclass(frozen=True)
class Group:
    """`ranks` GPUs that communicate, each `stride` GPUs from the next."""

    ranks: Array
    stride: Array = 1.0

    def ranks_per_domain(self, fabric: Fabric) -> Array:
        """The group spreads evenly over the fewest domains that hold it."""
        room = np.maximum(np.floor(fabric.domain_gpus / self.stride), 1)
        return self.ranks / np.ceil(self.ranks / room)


def ring_passes(collective: Collective) -> int:
    """An all-reduce is a reduce-scatter and then an all-gather."""
    return 2 if collective == "all_reduce" else 1


def sent_bytes(collective: Collective, message_bytes: Array, ranks: Array) -> Array:
    """What each rank sends: (g-1)/g of the message in each pass round the ring."""
    if collective == "send_recv":
        return message_bytes * (ranks > 1)
    return ring_passes(collective) * (ranks - 1) / ranks * message_bytes


def link_bytes_per_s(fabric: Fabric, local_ranks: Array) -> Array:
    """A switch gives any group the whole link. On a mesh or a torus a small group has only the links between it."""
    share: Array = 1.0
    if fabric.topology == "mesh":
        share = np.maximum(local_ranks - 1, 1) / max(fabric.domain_gpus - 1, 1)
    elif fabric.topology == "torus":
        full_ranks = max(min(fabric.domain_gpus, TORUS_RANKS_FOR_ALL_LINKS), 2)
        share = np.clip(np.log2(local_ranks) / np.log2(full_ranks), 1 / 3, 1)
    efficiency = fabric.constants["pcie_efficiency" if fabric.topology == "pcie" else "link_efficiency"]
    return fabric.link_bytes_per_s * share * efficiency


def transfer_s(collective: Collective, message_bytes: Array, group: Group, fabric: Fabric) -> Array:
    """The bandwidth term of a collective. Both tiers work at once, so the slower one decides."""
    local = group.ranks_per_domain(fabric)
    domains = group.ranks / local
    if collective == "all_to_all":
        inside, across = message_bytes * (local - 1) / group.ranks, message_bytes * (1 - 1 / domains)
    else:
        inside = sent_bytes(collective, message_bytes, local)
        if collective == "all_reduce" and fabric.in_switch_reduction:
            inside = inside / np.where(local > 4, fabric.constants["in_switch_gain"], 1)
        # What leaves a domain is shared out over the network cards of all the group's GPUs in it.
        across = sent_bytes(collective, message_bytes, domains) / (1 if collective == "send_recv" else local)
    network_bytes_per_s = fabric.network_bytes_per_s * fabric.constants["network_efficiency"]
    return np.maximum(inside / link_bytes_per_s(fabric, local), across / network_bytes_per_s)


def latency_s(collective: Collective, message_bytes: Array, group: Group, fabric: Fabric) -> Array:
    """A launch, a hop to each neighbour within the domain, and a tree's levels across domains."""
    constants, local = fabric.constants, group.ranks_per_domain(fabric)
    hops = np.minimum(local - 1, 1 if collective in ("all_to_all", "send_recv") else 7)  # beyond 8 ranks, trees win
    small_us, large_us = constants["network_hop_us_small"], constants["network_hop_us_large"]
    level_us = small_us + (large_us - small_us) * message_bytes / (message_bytes + LOW_LATENCY_PROTOCOL_BYTES)
    inside_us = constants["collective_launch_us"] + ring_passes(collective) * hops * constants["link_hop_us"]
    total_us = fabric.latency_ratio * inside_us + ring_passes(collective) * np.log2(group.ranks / local) * level_us
    return np.where(group.ranks > 1, total_us * MICRO, 0)


def collective_s(collective: Collective, message_bytes: Array, group: Group, fabric: Fabric) -> Array:
    """The alpha-beta model, latency + bytes / bandwidth, plus a ramp between its two regimes.

    `message_bytes` is the larger of one rank's input and output, as in nccl-tests.
    """
    fixed_s = latency_s(collective, message_bytes, group, fabric)
    moving_s = transfer_s(collective, message_bytes, group, fabric)
    # A message of middling size is over before the pipeline of chunks has filled.
    ramp_s: Array = fabric.constants["collective_ramp"] * np.sqrt(fixed_s * moving_s)
    return fixed_s + moving_s + ramp_s


def exposed_s(traffic_s: Array, compute_s: Array, overlap_fraction: Array) -> Array:
    """The communication time that is left after a fraction of it has overlapped the compute beside it."""
    return traffic_s - overlap_fraction * np.minimum(traffic_s, compute_s)
