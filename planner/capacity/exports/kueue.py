"""A Kueue ClusterQueue for each team. Kueue has no dates, so these are the quotas at one instant."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import yaml
from django.db.models import Sum

from planner.accounts.models import Team
from planner.capacity.models import Booking, Pool
from planner.capacity.terms import holding
from planner.core.errors import Conflict

COHORT = "ridgeline"
# Kueue admits no pod whose resources its queue does not cover. These are more than any node has, so only GPUs bind.
CPUS_PER_GPU, MEMORY_GIB_PER_GPU = 128, 1024
_RESOURCES = {"cdna": "amd.com/gpu", "gaudi": "habana.ai/gaudi", "tpu": "google.com/tpu"}


def kueue_quotas(pools: Sequence[Pool], teams: Sequence[Team], at: datetime) -> str:
    """The teams' ClusterQueues as YAML. One whose bookings have ended gets a quota of 0, as applying deletes none."""
    bookings = Booking.objects.filter(pool__in=pools, team__in=teams).order_by()
    held = bookings.filter(holding(at)).values_list("team", "pool")
    gpus = {(team_id, pool_id): total for team_id, pool_id, total in held.annotate(Sum("gpus"))}
    ever_booked = set(bookings.values_list("team", flat=True).distinct())
    holders = [team for team in teams if team.pk in ever_booked]
    flavors = dict(zip(_names([pool.slug for pool in pools]), pools, strict=True))
    queues = [
        _queue(name, {flavor: (pool, gpus.get((team.pk, pool.pk), 0)) for flavor, pool in flavors.items()})
        for name, team in zip(_names([team.scheduler_account for team in holders]), holders, strict=True)
    ]
    return yaml.safe_dump_all(queues, sort_keys=False)


def _names(ours: list[str]) -> list[str]:
    """Turns names into valid Kubernetes names, and refuses any that would be empty or collide."""
    names = [re.sub("[^a-z0-9]+", "-", name.lower())[:63].strip("-") for name in ours]
    for name, each in zip(names, ours, strict=True):
        if not name or names.count(name) > 1:
            raise Conflict(f"{each} would have no name of its own in Kubernetes. Rename it.")
    return names


def _resource(pool: Pool) -> str:
    is_neuron = pool.accelerator_id.startswith("trainium")
    return "aws.amazon.com/neuron" if is_neuron else _RESOURCES.get(pool.accelerator.family, "nvidia.com/gpu")


def _queue(name: str, quotas: dict[str, tuple[Pool, int]]) -> dict[str, Any]:
    """One team's ClusterQueue. Kueue allows a resource in only one group, each of whose flavors must list them all."""
    devices = sorted({_resource(pool) for pool, _ in quotas.values()})
    flavors = [
        {
            "name": flavor,
            "resources": [
                {"name": "cpu", "nominalQuota": gpus * CPUS_PER_GPU},
                {"name": "memory", "nominalQuota": f"{gpus * MEMORY_GIB_PER_GPU}Gi"},
                *(
                    {"name": device, "nominalQuota": gpus * (device == _resource(pool)), "borrowingLimit": 0}
                    for device in devices
                ),
            ],
        }
        for flavor, (pool, gpus) in quotas.items()
    ]
    return {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "ClusterQueue",
        "metadata": {"name": name},
        "spec": {
            "cohortName": COHORT,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "preemption": {"reclaimWithinCohort": "Any"},
            "resourceGroups": [{"coveredResources": ["cpu", "memory", *devices], "flavors": flavors}],
        },
    }
