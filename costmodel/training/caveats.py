"""What a training result says in words: the defaults that it filled in, and where it may mislead."""

import math
from dataclasses import replace
from typing import get_args

from costmodel.core.constants import Constants, leaning_warnings
from costmodel.core.results import measured_errors
from costmodel.core.units import GIB, GIGA, Array, scalar
from costmodel.core.wording import SOFTWARE_NAMES, days, exact, seconds
from costmodel.training.frozen import frozen_param_bytes
from costmodel.training.job import TrainingJob
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.ranges import whole_run_ratio
from costmodel.training.recipe import OLDEST_YEAR, Axis, Recipe
from costmodel.training.reliability import Interruptions
from costmodel.training.runnable import layout_warnings
from costmodel.training.search import PricedLayouts
from costmodel.training.spec import TrainingLayout
from costmodel.training.step import Step, training_step
from costmodel.training.workload import LENGTH_SPREAD, TrainingRun, Workload

_TARGETS = {
    "all": "every linear layer but routers and the head",
    "attention": "attention's linear layers",
    "qv": "attention's query and value projections",
}


def warnings(run: TrainingRun, chosen: PricedLayouts, step: Step) -> list[str]:
    workload, device = run.workload, run.workload.device
    node = math.gcd(workload.nodes.gpus_per_node, workload.model.heads)
    sentences = [
        (
            USABLE_SHARE < chosen.memory_bytes[0] / device.memory_bytes <= 1,
            f"Less than {1 - USABLE_SHARE:.0%} of memory is free, so this may still run out.",
        ),
        (
            "tp" in workload.recipe.defaults.axes
            and run.pinned.tp is None
            and workload.seq_len % node
            and chosen.gpus[0] >= node,
            f"A seq_len of {workload.seq_len:,} does not divide by {node}, which rules out tp {node}. "
            f"Give {math.ceil(workload.seq_len / node) * node:,} to let the search try it.",
        ),
        (
            workload.recipe.stack == "deepspeed" and workload.recipe.year <= OLDEST_YEAR and chosen.zero_stage[0] == 3,
            "Across many nodes, the first ZeRO-3 ran up to several times slower than this plan.",
        ),
        (
            workload.recipe.stack == "nanotron" and chosen.tp[0] >= node > 1 and chosen.pp[0] > 1,
            "Many nanotron pipelines of whole nodes ran several times slower than planned, for no known cause.",
        ),
        (
            workload.teacher and workload.teacher.vocab != workload.model.vocab,
            "The teacher's vocabulary has another size. Logits can be compared only if the two share a tokenizer.",
        ),
        (run.steps < 1, "The run is shorter than one step. Give more tokens, or a smaller global_batch."),
        (
            scalar(step.host_bytes) and workload.nodes.host_memory_gib is None,
            f"Offloading needs {scalar(step.host_bytes) / GIB:,.1f} GiB of each host's memory. Give "
            "hardware.host_memory_gib to have that checked.",
        ),
    ]
    return [
        *workload.model.context_warnings(workload.seq_len),
        *device.format_warnings(workload.recipe.precision),
        *layout_warnings(workload, chosen),
        *(sentence for applies, sentence in sentences if applies),
        *_thin_evidence(workload, chosen),
    ]


def _thin_evidence(workload: Workload, chosen: PricedLayouts) -> list[str]:
    def figures(constants: Constants) -> list[Array]:
        step = training_step(replace(workload, constants=constants), chosen)
        return [step.time_s, step.memory_bytes]

    return leaning_warnings("training", workload.constants, figures)


def assumptions(job: TrainingJob, workload: Workload, stops: Interruptions, gpu_hours: float) -> list[str]:
    spec, recipe, given = job.spec, workload.recipe, job.spec.reliability
    closed = {*spec.layout.model_fields_set, *(axis for axis in get_args(Axis) if axis not in recipe.defaults.axes)}
    closed |= {"sequence_parallel"} if "tp" in closed and (spec.layout.tp or 1) == 1 else set()
    closed |= set() if spec.layout.zero_stage in (None, 3) else {"zero_group"}
    searched = [name for name in TrainingLayout.model_fields if name not in closed]
    published = measured_errors()["whole_run"]
    sentences = [
        (spec.seq_len is None, f"Sequences are {'' if workload.packed else 'at most '}{job.seq_len:,} tokens long."),
        (spec.dataset and workload.packed, "The examples are packed into sequences, with no padding."),
        (
            not workload.packed,
            "Each example is a sequence, padded to its micro-batch's longest. Lengths have a standard deviation of "
            f"{LENGTH_SPREAD:.0%} of their mean, and memory is for the longest that may come.",
        ),
        (
            workload.packed and workload.document_tokens,
            f"Attention stops at the ends of documents, each of {workload.document_tokens or 0:,.0f} tokens.",
        ),
        (
            spec.global_batch is None,
            f"A step takes {workload.global_batch:,} {workload.batch_unit}, or {workload.tokens_per_step:,.0f} tokens.",
        ),
        ("precision" not in spec.model_fields_set, "The maths is in bf16."),
        (True, recipe_in_words(recipe)),
        (spec.objective == "dpo", _dpo_in_words(workload)),
        (
            workload.teacher,
            f"The teacher reads every batch on the same GPUs, divided as the student is, in {8 * recipe.value_bytes:g} "
            "bits. Nothing is sampled, and no logits are stored beforehand.",
        ),
        (
            recipe.method == "qlora",
            "The time to unpack 4-bit weights was measured mostly on GPTQ. With few tokens in a micro-batch, "
            "bitsandbytes may be faster.",
        ),
        (
            len(spec.stack.model_fields_set) < 3 or spec.stack.name == "other",
            f"The software is {SOFTWARE_NAMES[recipe.stack]} of {recipe.year}, "
            f"{'with' if recipe.flash_attention else 'without'} flash attention"
            f"{', as is usual for such a job' * (spec.stack.name == 'other')}.",
        ),
        (
            recipe.offload and workload.nodes.host_link_gb_s is None,
            f"Each GPU has a link of {exact(workload.nodes.host_link_bytes_per_s / GIGA)} GB/s to its host.",
        ),
        (
            True,
            f"The steady figures are for a tuned layout. The whole run is {whole_run_ratio():.2f} times as long, as "
            f"{published['runs']} published runs were, with their downtime, ramp-up, evaluation and less tuned "
            "software. Trials and ablations come on top.",
        ),
        (
            gpu_hours < published["least_gpu_hours"] / 10,
            "Those were all far larger pre-training runs, so for this one the ratio is only a rough guide.",
        ),
        (job.model.experts, "Tokens spread evenly over the experts. Real routing runs 8 to 20% slower."),
        (
            searched,
            f"The search chose {', '.join(searched)}, keeping {1 - USABLE_SHARE:.0%} of memory free where it could.",
        ),
        (
            not {"failures_per_gpu_day", "restart_s"} <= given.model_fields_set,
            f"The run stops {exact(given.failures_per_gpu_day)} times a GPU-day, and a restart takes "
            f"{seconds(given.restart_s)}.",
        ),
        (
            not {"checkpoint_s", "checkpoint_interval_s"} <= given.model_fields_set,
            f"A checkpoint takes {seconds(scalar(stops.checkpoint_s))}, every {seconds(scalar(stops.interval_s))}.",
        ),
        (
            given.spare_nodes is None,
            f"Spares cover nodes that are away {days(given.repair_days)} for repair. Their cost is shown apart.",
        ),
        ("assumed_mfu" not in spec.model_fields_set, f"The napkin estimate takes {spec.assumed_mfu:.0%} MFU."),
    ]
    return job.assumptions(sentences)


def _dpo_in_words(workload: Workload) -> str:
    bits = 8 * frozen_param_bytes(workload)
    reference = f"a {bits:g}-bit copy of the model" if bits else "the model with its adapters switched off"
    return (
        "Both answers of a pair go through the model with their prompt, and both count as tokens. "
        f"The reference is {reference}, and scores each batch as it comes."
    )


def recipe_in_words(recipe: Recipe) -> str:
    trained = "Every weight is trained"
    if recipe.lora_rank:
        trained = f"Adapters of rank {recipe.lora_rank} are trained on {_TARGETS[recipe.lora_targets]}"
    masters = "fp32 master weights" if recipe.master_bytes else "no master weights"
    optimizer = SOFTWARE_NAMES[recipe.optimizer]
    return f"{trained}, with {optimizer}, {masters} and {recipe.gradient_precision} gradients."
