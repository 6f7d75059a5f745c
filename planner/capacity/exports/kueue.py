"""A Kueue ClusterQueue and LocalQueue for each team. Kueue has no dates, so these are the quotas at one instant."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import yaml
from django.db.models import Sum

from costmodel.core.errors import SpecError, quoted
from planner.accounts.models import Team
from planner.capacity.models import Booking, Pool
from planner.capacity.terms import holding
from planner.core.errors import Conflict

API_VERSION, COHORT = "kueue.x-k8s.io/v1beta2", "ridgeline"
# Kueue admits no pod whose resources its queue does not cover. These are more than any node has, so only GPUs bind.
CPUS_PER_GPU, MEMORY_GIB_PER_GPU, OTHER_TEBI_PER_GPU = 128, 1024, 64
MAX_OTHER_RESOURCES = 10
_RESOURCES = {"cdna": "amd.com/gpu", "gaudi": "habana.ai/gaudi", "tpu": "google.com/tpu"}
_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_RESOURCE_NAME = re.compile(rf"({_LABEL}(\.{_LABEL}){{0,9}}/)?[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?", re.ASCII)


class _Dumper(yaml.CSafeDumper):
    """Also quotes the names that Kubernetes, unlike PyYAML, would read as a boolean or a number: `y`, `1e3`, `08`."""


_Dumper.add_implicit_resolver("!not-text", re.compile("([yn]|[0-9][-0-9a-fox]*)$"), list("yn0123456789"))


def kueue_quotas(pools: Sequence[Pool], teams: Sequence[Team], at: datetime, cover: Sequence[str] = ()) -> str:
    """The teams' queues as YAML, with a flavor for each pool that the team has booked.

    Once its bookings there have ended the quota is 0, since applying deletes nothing. `cover` names the resources
    that pods ask for beside CPUs, memory and the pools' GPUs.
    """
    _check_resource_names(cover)
    held = Booking.objects.values_list("team", "pool").annotate(held=Sum("gpus", filter=holding(at), default=0))
    chosen = {pool.pk: pool for pool in pools}
    quotas: dict[int, dict[Pool, int]] = defaultdict(dict)
    for team_id, pool_id, gpus in held.order_by("pool__slug"):
        if pool_id in chosen:
            quotas[team_id][chosen[pool_id]] = gpus
    # Names are checked against those outside the filters too, whose objects these would overwrite.
    flavors = _Names({pool.pk: pool.slug for pool in Pool.objects.all()})
    names = _Names({team.pk: team.scheduler_account for team in Team.objects.exclude(bookings=None)})
    queues = {names.of(team.pk): quotas[team.pk] for team in teams if team.pk in quotas}
    documents = [_cluster_queue(name, gpus, flavors, cover) for name, gpus in queues.items()]
    return yaml.dump_all([*documents, *map(_local_queue, queues)], Dumper=_Dumper, sort_keys=False)


def _check_resource_names(names: Sequence[str]) -> None:
    if len(names) > MAX_OTHER_RESOURCES:
        raise SpecError.at("cover", f"Give at most {MAX_OTHER_RESOURCES} resources.")
    for name in names:
        if not _RESOURCE_NAME.fullmatch(name):
            raise SpecError.at("cover", f"{quoted(name)} is not a resource's name, such as vpc.amazonaws.com/efa.")


class _Names:
    """Our names as Kubernetes allows them. One that would be empty or shared is refused."""

    def __init__(self, ours: Mapping[int, str]) -> None:
        self.ours = ours
        self.theirs = {key: re.sub("[^a-z0-9]+", "-", name.lower())[:63].strip("-") for key, name in ours.items()}
        self.counts = Counter(self.theirs.values())

    def of(self, key: int) -> str:
        name = self.theirs[key]
        if not name or self.counts[name] > 1:
            raise Conflict(f"{self.ours[key]} would have no name of its own in Kubernetes. Rename it.")
        return name


def _resource(pool: Pool) -> str:
    is_neuron = pool.accelerator_id.startswith("trainium")
    return "aws.amazon.com/neuron" if is_neuron else _RESOURCES.get(pool.accelerator.family, "nvidia.com/gpu")


def _cluster_queue(name: str, quotas: Mapping[Pool, int], names: _Names, cover: Sequence[str]) -> dict[str, Any]:
    """One team's ClusterQueue. Kueue allows a resource in only one group, each of whose flavors must list them all."""
    devices = sorted(set(map(_resource, quotas)))
    others = [each for each in dict.fromkeys(cover) if each not in ("cpu", "memory", *devices)]
    flavors = [
        {
            "name": names.of(pool.pk),
            "resources": [
                {"name": "cpu", "nominalQuota": gpus * CPUS_PER_GPU},
                {"name": "memory", "nominalQuota": f"{gpus * MEMORY_GIB_PER_GPU}Gi"},
                *(
                    {"name": device, "nominalQuota": gpus * (device == _resource(pool)), "borrowingLimit": 0}
                    for device in devices
                ),
                *({"name": other, "nominalQuota": f"{gpus * OTHER_TEBI_PER_GPU}Ti"} for other in others),
            ],
        }
        for pool, gpus in quotas.items()
    ]
    return {
        "apiVersion": API_VERSION,
        "kind": "ClusterQueue",
        "metadata": {"name": name},
        "spec": {
            "cohortName": COHORT,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "preemption": {"reclaimWithinCohort": "Any"},
            "resourceGroups": [{"coveredResources": ["cpu", "memory", *devices, *others], "flavors": flavors}],
        },
    }


def _local_queue(name: str) -> dict[str, Any]:
    """What the team's jobs name. They cannot be submitted to a ClusterQueue."""
    return {
        "apiVersion": API_VERSION,
        "kind": "LocalQueue",
        "metadata": {"name": name, "namespace": name},
        "spec": {"clusterQueue": name},
    }
