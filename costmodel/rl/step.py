"""An RL step's time by phase, from a trainer's layout and an engine's."""

from collections.abc import Mapping

import numpy as np

from costmodel.core.constants import Constants
from costmodel.core.units import GIGA, Array
from costmodel.rl.job import RlJob
from costmodel.rl.rollout import Rollouts
from costmodel.rl.trainer import Trainers
from costmodel.training.offload import gpus_on_a_host, host_link_bytes_per_s
from costmodel.training.reliability import trained_params

WAKING_S = 4.0
"""What a sync to a sleeping engine adds. NeMo RL reports 4 to 5 s for an 8B model, whose bytes take under one."""


def has_reference_copy(job: RlJob) -> bool:
    """With its adapters switched off, a model is its own reference."""
    return job.spec.algorithm != "dapo" and not job.trainer.recipe.lora_rank


def parked_bytes(job: RlJob, trainer: Trainers, *, colocated: bool) -> Mapping[str, Array]:
    """What each of the trainer's GPUs keeps in its host's memory while another role has its turn."""
    has_critic = job.spec.algorithm == "ppo"
    return {
        "policy": trainer.state_bytes * (colocated or has_critic),
        "reference": trainer.weight_bytes * has_reference_copy(job),
        "critic": trainer.state_bytes * has_critic,
    }


def host_bytes(job: RlJob, trainer: Trainers, *, colocated: bool) -> Array:
    """On one of the trainer's nodes, with what its recipe offloads."""
    parked = sum(parked_bytes(job, trainer, colocated=colocated).values())
    offloaded = trainer.host_bytes * (2 if job.spec.algorithm == "ppo" else 1)
    return offloaded + gpus_on_a_host(job.update, trainer) * parked


def weight_sync_s(job: RlJob, gpus: Array, constants: Constants) -> Array:
    """The trained weights are gathered and streamed to the engines, no faster than a node's network allows.

    An engine that holds them in fewer bits narrows them itself.
    """
    workload = job.update
    sent_bytes = trained_params(workload) * workload.recipe.value_bytes
    node_bytes_per_s = workload.fabric.network_bytes_per_s * workload.nodes.gpus_per_node
    network_bytes_per_s = np.where(gpus > workload.fabric.domain_gpus, node_bytes_per_s, np.inf)
    rate = np.minimum(constants["weight_sync_gb_s"] * GIGA, network_bytes_per_s * job.constants["network_efficiency"])
    return np.asarray(sent_bytes / rate)


def phases_s(
    job: RlJob, trainer: Trainers, rollout: Rollouts, gpus: Array, constants: Constants, *, colocated: bool
) -> dict[str, Array]:
    """They sum to the step. In separate pools the next rollout runs beside all the rest, so `overlap` is negative."""
    spec, link_bytes_per_s = job.spec, host_link_bytes_per_s(job.update)
    slowdown = constants["rl_trainer_slowdown"]
    scoring_s, update_s = slowdown * trainer.scoring_s, slowdown * spec.updates_per_step * trainer.step_s
    there_and_back_s = {
        role: 2 * size / link_bytes_per_s for role, size in parked_bytes(job, trainer, colocated=colocated).items()
    }
    parts: dict[str, Array] = {
        "rollout": constants["rl_rollout_slowdown"] * rollout.rollout_s,
        "log_probs": scoring_s,
        "reference": (spec.algorithm != "dapo") * scoring_s + there_and_back_s["reference"],
        "update": update_s,
    }
    if spec.algorithm == "ppo":
        parts["critic"] = scoring_s + update_s + there_and_back_s["critic"] + there_and_back_s["policy"]
    parts["weight_sync"] = colocated * WAKING_S + weight_sync_s(job, gpus, constants)
    if colocated:
        return parts | {"switching": constants["rl_switch_s"] + there_and_back_s["policy"]}
    trainer_s = sum(parts.values()) - parts["rollout"]
    return parts | {"overlap": -np.minimum(parts["rollout"], trainer_s)}
