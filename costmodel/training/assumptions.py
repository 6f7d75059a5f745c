"""Every default that a training plan filled in, in words."""

from costmodel.training.job import TrainingJob
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.reliability import Interruptions
from costmodel.training.spec import TrainingLayout


def training_assumptions(job: TrainingJob, stops: Interruptions) -> list[str]:
    spec, software, given = job.spec, job.software, job.spec.reliability
    stack = "a typical well-tuned stack" if software.name == "other" else software.name
    searched = [name for name in TrainingLayout.model_fields if name not in spec.layout.model_fields_set]
    searched = [name for name in searched if name != "zero_group" or spec.layout.zero_stage in (None, 3)]
    sentences = [
        (spec.seq_len is None, f"Sequences are {job.seq_len:,} tokens long."),
        (
            spec.global_batch is None,
            f"A step takes {job.global_batch:,} sequences, or {job.tokens_per_step:,.0f} tokens.",
        ),
        ("precision" not in spec.model_fields_set, "The maths is in bf16."),
        (not job.adapter_rank, "Every weight is trained, with Adam and fp32 master weights."),
        (job.adapter_rank, f"Adapters of rank {job.adapter_rank} are trained on every linear layer but the head."),
        (
            len(spec.stack.model_fields_set) < 3,
            f"The software is {stack} of {software.year}, {'with' if software.flash_attention else 'without'} "
            "flash attention.",
        ),
        (
            True,
            "The plan is steady training in a tuned layout. It leaves out evaluation, ramp-up and trials, and "
            "published whole runs have typically taken half as long again.",
        ),
        (job.model.experts, "Tokens spread evenly over the experts. Real routing runs 8 to 20% slower."),
        (
            searched,
            f"The search chose {', '.join(searched)}, keeping {1 - USABLE_SHARE:.0%} of memory free where it could.",
        ),
        (
            not {"failures_per_gpu_day", "restart_s"} <= given.model_fields_set,
            f"The run stops {given.failures_per_gpu_day:g} times a GPU-day, and a restart takes {given.restart_s:g} s.",
        ),
        (
            not {"checkpoint_s", "checkpoint_interval_s"} <= given.model_fields_set,
            f"A checkpoint takes {stops.checkpoint_s:,.0f} s, every {stops.interval_s / 60:,.0f} minutes.",
        ),
        (
            given.spare_nodes is None,
            f"Spares cover nodes that are away {given.repair_days:g} days for repair. Their cost is shown apart.",
        ),
        ("assumed_mfu" not in spec.model_fields_set, f"The napkin estimate takes {spec.assumed_mfu:.0%} MFU."),
    ]
    return job.assumptions(sentences)
