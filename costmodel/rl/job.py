"""From an RL spec to the training job and the serving job whose steps it is made of."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from costmodel.catalog import Catalog
from costmodel.catalog.job import Job
from costmodel.catalog.resolve import NamedModel, resolve_model
from costmodel.core.constants import Constants
from costmodel.core.errors import SpecError
from costmodel.inference.job import ServingJob
from costmodel.inference.spec import InferenceSpec
from costmodel.models.model import Model
from costmodel.rl.lengths import AnswerLengths
from costmodel.rl.spec import RlSpec
from costmodel.training.job import TrainingJob
from costmodel.training.spec import TrainingSpec
from costmodel.training.workload import Workload

CAP_OVER_MEAN_ANSWER = 3
SHORTEST_PACK_TOKENS, PACK_MULTIPLE_TOKENS = 4096, 128
"""The trainer packs samples into sequences that hold the longest, and that any tp and cp divide."""
_PARTS = {"trainer": ("layout", "recipe", "method"), "rollout": ("layout", "precision", "speculative")}


@contextmanager
def errors_of(role: str) -> Iterator[None]:
    """Moves errors from the fields of a training or serving spec to where an RL spec has them."""
    try:
        yield
    except SpecError as error:
        is_own = error.errors[0]["field"].partition(".")[0] in _PARTS[role]
        raise (error.under(role) if is_own else error) from None


def max_tokens(spec: RlSpec, model: Model) -> int:
    """By default a power of two with room for long answers, within the model's context."""
    roomy = 2 ** math.ceil(math.log2(spec.prompt_tokens + CAP_OVER_MEAN_ANSWER * spec.response_tokens))
    usual = max(min(roomy, model.max_positions or roomy), spec.prompt_tokens + spec.response_tokens)
    return spec.max_tokens or int(usual)


@dataclass(frozen=True)
class RlJob(Job):
    """Its calibration and its constants are the trainer's. The sampler has a cluster's serving corrections."""

    spec: RlSpec
    trainer: TrainingJob
    sampler: ServingJob
    lengths: AnswerLengths

    @classmethod
    def of(cls, spec: Any, catalog: Catalog, constants: Constants | None = None) -> Self:
        given = spec.model_dump(exclude_unset=True, warnings=False)
        shared = {"model": given["model"], "hardware": given["hardware"]}
        cap = max_tokens(spec, resolve_model(spec.model, catalog).model)
        lengths = AnswerLengths(spec.response_tokens, cap - spec.prompt_tokens, spec.samples_per_step)
        with errors_of("trainer"):
            trainer = TrainingJob.of(
                _training_spec(spec, shared | given.get("trainer", {}), lengths), catalog, constants
            )
        with errors_of("rollout"):
            serving = _serving_spec(spec, shared | given.get("rollout", {}), trainer.recipe.year, cap)
            sampler = ServingJob.of(serving, catalog, constants)
        base = (trainer.named, trainer.hardware, trainer.calibration, trainer.base_constants)
        return cls(spec, *base, trainer, sampler, lengths)

    @property
    def models(self) -> list[NamedModel]:
        return self.sampler.models

    @property
    def entries(self) -> Catalog:
        return self.trainer.entries | self.sampler.entries

    @cached_property
    def constants(self) -> Constants:
        return self.trainer.constants

    @property
    def max_tokens(self) -> int:
        return max_tokens(self.spec, self.model)

    @cached_property
    def update(self) -> Workload:
        """One update. Ranks share its samples out evenly, but none can have less than its longest."""
        spec, seq_len = self.spec, self.trainer.seq_len
        longest = spec.prompt_tokens + self.lengths.longest_of(spec.samples_per_step / spec.updates_per_step)
        filled_tokens = min(max(longest, SHORTEST_PACK_TOKENS), seq_len)
        sequences = math.ceil(spec.tokens_per_step / spec.updates_per_step / filled_tokens)
        return replace(self.trainer.run_with(sequences).workload, filled_tokens=filled_tokens)

    def with_open_trainer_layout(self, *fields: str) -> Self:
        layout = self.trainer.spec.layout.model_copy(update=dict.fromkeys(fields))
        return replace(
            self, trainer=replace(self.trainer, spec=self.trainer.spec.model_copy(update={"layout": layout}))
        )


def _training_spec(spec: RlSpec, keys: dict[str, Any], lengths: AnswerLengths) -> TrainingSpec:
    """Of one step's tokens. A micro-batch is one packed sequence, as RL frameworks have it unless they are tuned.

    The number of micro-batches follows the answers, so the pipeline is not interleaved.
    """
    longest = max(spec.prompt_tokens + lengths.cap_tokens, SHORTEST_PACK_TOKENS)
    return TrainingSpec.parse(
        keys
        | {
            "kind": "training",
            "tokens": spec.tokens_per_step,
            "seq_len": math.ceil(longest / PACK_MULTIPLE_TOKENS) * PACK_MULTIPLE_TOKENS,
            "document_tokens": round(lengths.attended_tokens(spec.prompt_tokens)),
            "precision": spec.precision,
            "stack": spec.trainer.stack or spec.stack,
            "layout": {"vpp": 1, "micro_batch": 1} | keys.get("layout", {}),
            "reliability": {"failures_per_gpu_day": 0},
            "deadline_days": 1,
        }
    )


def _serving_spec(spec: RlSpec, keys: dict[str, Any], year: int, cap_tokens: int) -> InferenceSpec:
    precision = spec.precision if spec.precision in ("fp16", "fp8", "fp4") else "bf16"
    return InferenceSpec.parse(
        {"precision": precision}
        | keys
        | {
            "kind": "inference",
            "gpus": None,
            "input_tokens": spec.prompt_tokens,
            "output_tokens": spec.response_tokens,
            "stack": {"name": "vllm", "year": year},
            "engine": {"max_context": cap_tokens},
        }
    )
