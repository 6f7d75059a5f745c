"""What an RL result says in words: why it falls short, the defaults that it filled in, and where it may mislead."""

from costmodel.core import wording
from costmodel.core.constants import leaning_warnings
from costmodel.core.units import GIB, scalar
from costmodel.inference.caveats import cause_of_not_starting
from costmodel.inference.search import starts
from costmodel.rl.job import RlJob
from costmodel.rl.lengths import SPREAD
from costmodel.rl.result import RlOption, RlResult
from costmodel.rl.rollout import COLOCATED_MEMORY_SHARE
from costmodel.rl.search import Chosen, Search, in_whole_nodes, pool_gpus
from costmodel.rl.step import host_bytes
from costmodel.training.caveats import recipe_in_words
from costmodel.training.layouts import describe
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.ranges import whole_run_ratio
from costmodel.training.remedies import LARGE_HOST_GIB
from costmodel.training.runnable import layout_warnings


def why_it_does_not_fit(job: RlJob, search: Search, chosen: Chosen) -> str | None:
    needs_gib, has_gib = chosen.trainer.memory_bytes[0] / GIB, chosen.update.device.memory_bytes / GIB
    host_gib = scalar(host_bytes(job, chosen.trainer, colocated=chosen.is_colocated)) / GIB
    causes = []
    if chosen.job.trainer.spec.layout != job.trainer.spec.layout:
        causes.append(
            f"trainer.layout cannot run on the trainer's {pool_gpus(job, search.every_up_to)[0]:,} GPUs, so the "
            f"figures are for {describe(chosen.trainer.row(0))}."
        )
    if needs_gib > has_gib:
        causes.append(f"The trainer needs {needs_gib:,.1f} GiB on a GPU that has {has_gib:,.1f}.")
    if host_gib > (job.hardware.host_memory_gib or host_gib):
        causes.append(f"It keeps {host_gib:,.1f} GiB on a host that has {job.hardware.host_memory_gib:,.1f}.")
    if not starts(chosen.engine, chosen.rollout).all():
        causes.append(f"The rollout engine does not start. {cause_of_not_starting(chosen.engine, chosen.rollout)}")
    return " ".join([*causes, _remedy(job, search)]) if causes else None


def _remedy(job: RlJob, search: Search) -> str:
    if curve := search.own_curve:
        return f"It fits on {scalar(in_whole_nodes(job, curve.gpus[0])):,.0f} GPUs."
    if job.spec.rollout.gpus and (curve := search.curves["separate"]):
        return f"It fits on {scalar(in_whole_nodes(job, curve.gpus[0])):,.0f} GPUs with rollout.gpus set to auto."
    if job.hardware.host_memory_gib and search.trainers and not any(search.curves.values()):
        return "Give hosts with more memory, or trainer.method lora."
    is_pinned = job.spec.trainer.layout.model_fields_set or job.spec.rollout.layout.model_fields_set
    change = "Leave the layouts open" if is_pinned else "Try trainer.method lora, a smaller max_tokens or larger GPUs"
    return f"No number of GPUs was found on which it fits. {change}."


def missed_deadline(job: RlJob, option: RlOption) -> str | None:
    gpus, days = option["gpus"], option["days"]
    if days <= (job.spec.deadline_days or days):
        return None
    if job.spec.gpus:
        return f"{gpus:,} GPUs take {wording.days(days)}, past the deadline. Leave gpus out to find how many make it."
    return (
        f"No number of GPUs meets the deadline, since each step waits for its longest answer. {gpus:,} take "
        f"{wording.days(days)}, which is near the soonest. Give fewer steps or a smaller max_tokens."
    )


def warnings(job: RlJob, chosen: Chosen, plan: RlResult) -> list[str]:
    spec, lengths, device = job.spec, job.lengths, chosen.update.device
    sentences = [
        (
            plan["fits"] and plan["gpus"] < (spec.gpus or 0),
            f"The plan uses {plan['gpus']:,} of the {spec.gpus or 0:,} GPUs: the search found none faster on more.",
        ),
        (
            USABLE_SHARE < chosen.trainer.memory_bytes[0] / device.memory_bytes <= 1,
            f"Less than {1 - USABLE_SHARE:.0%} of the trainer's memory is free, so this may still run out.",
        ),
        (
            lengths.longest_tokens < lengths.cap_tokens / 1.25,
            f"A step's longest answer is taken as {lengths.longest_tokens:,.0f} tokens. One that loops until "
            f"max_tokens cuts it off would be {lengths.cap_tokens:,.0f}, and the whole step would wait for it.",
        ),
        (
            job.hardware.host_memory_gib is None and plan["host_memory_gib"] > LARGE_HOST_GIB / 4,
            f"It keeps {plan['host_memory_gib']:,.0f} GiB in each host's memory. Give hardware.host_memory_gib to "
            "have that checked.",
        ),
        (
            spec.algorithm == "dapo",
            "DAPO's dynamic sampling discards groups whose answers all score alike, and samples more. That is not "
            "priced: if half are discarded, there is twice as much to sample.",
        ),
    ]
    found = [
        *job.model.context_warnings(job.max_tokens),
        *device.format_warnings(spec.precision),
        *chosen.engine.device.format_warnings(chosen.engine.precisions.compute),
        *layout_warnings(chosen.update, chosen.trainer),
        *(sentence for applies, sentence in sentences if applies),
        *leaning_warnings("rl", job.constants, lambda trial: [sum(chosen.phases_s(trial).values())]),
        *job.trainer.calibration.warnings,
        *job.sampler.calibration.warnings,
    ]
    return list(dict.fromkeys(found))


def assumptions(job: RlJob, chosen: Chosen) -> list[str]:
    spec, recipe, drafts = job.spec, job.trainer.recipe, chosen.engine.speculation
    calibrated = [*job.trainer.calibration.assumptions(), *job.sampler.calibration.assumptions()]
    sentences = [
        (
            spec.group_size is None,
            f"Each prompt gets {spec.answers_per_prompt} answer{'s' * (spec.algorithm != 'ppo')}.",
        ),
        (spec.samples_per_update is None, "A step makes one update, from all its answers."),
        (spec.max_tokens is None, f"A prompt and its answer are cut off at {job.max_tokens:,} tokens."),
        (
            True,
            f"Answers' lengths are log-normal, with a standard deviation of {SPREAD:.0%} of their mean before the cap, "
            f"which {job.lengths.capped_share:.1%} of them reach. They often grow as a run goes on, so "
            "response_tokens should be the mean over all of it.",
        ),
        (True, "An answer is one turn, with a reward that is quick to compute. Tools and reward models come on top."),
        (
            chosen.is_colocated,
            f"The GPUs take turns. The engine has {COLOCATED_MEMORY_SHARE:.0%} of their memory while the trainer's "
            "states wait on the host, and sleeps while the trainer works.",
        ),
        (
            not chosen.is_colocated,
            "The rollout pool samples from weights that are one step old, and takes in new ones as it goes.",
        ),
        (
            spec.algorithm == "ppo",
            "The critic is as large as the model, and takes turns with it on the trainer's GPUs.",
        ),
        (True, f"The engine is vLLM, with {chosen.engine.precisions.weights} weights."),
        (
            drafts,
            f"Speculation gives {wording.number(drafts.accepted_per_step if drafts else 1)} tokens a step, "
            "throughout the run.",
        ),
        (
            True,
            f"The trainer is {wording.SOFTWARE_NAMES[recipe.stack]} of {recipe.year}, and packs the samples. "
            f"{recipe_in_words(recipe)}",
        ),
        (
            spec.trainer.layout.micro_batch is None,
            f"A micro-batch holds at most {job.trainer.seq_len:,} tokens. Where memory allows, a larger "
            "trainer.layout.micro_batch may be faster, above all with experts.",
        ),
        (
            True,
            f"The whole run is {whole_run_ratio():.2f} times as long as the steady figures, as published pre-training "
            "runs were. For RL that is only a rough guide.",
        ),
        (calibrated, f"{' '.join(dict.fromkeys(calibrated))} None was an RL run, so the ranges are not narrowed."),
    ]
    return job.assumptions(sentences)
