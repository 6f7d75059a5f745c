"""The FLOPs of a run: the 6ND rule, and the exact count."""

from dataclasses import dataclass

from costmodel.hardware.operators import Attention
from costmodel.models.model import Model
from costmodel.models.work import Sequences, Work
from costmodel.training.layer_costs import training_operators
from costmodel.training.workload import Workload

ATTENTION_PASSES = 3  # forward, and twice that backward; rebuilding the scores is not needed work


@dataclass(frozen=True)
class RunFlops:
    six_nd: float
    matmuls: float
    causal_attention: float
    full_square_attention: float
    frozen_model: float
    """The forward pass of DPO's reference, or of the teacher."""

    @property
    def total(self) -> float:
        return self.matmuls + self.causal_attention + self.frozen_model


def six_nd(workload: Workload, tokens: int) -> float:
    return 6.0 * workload.model.params_active * tokens


def forward_flops(model: Model, length: float) -> float:
    """Of one sequence."""
    return model.forward_flops(length, causal=True).total


def run_flops(workload: Workload, tokens: int) -> RunFlops:
    """Padding, and pairs of tokens in different documents, are not needed work."""
    model, length = workload.model, workload.document_tokens or workload.seq_len
    sequences, work = tokens / length, Work((Sequences.training(1.0, float(length)),))
    matmuls = model.sum_over_layers(
        lambda layer: sum(
            op.flops + sum(gradient.flops for gradient in gradients)
            for op, gradients in training_operators(workload, layer, work)
            if not isinstance(op, Attention)
        )
    )
    causal, full = (model.forward_flops(length, causal=causal).attention for causal in (True, False))
    return RunFlops(
        six_nd=six_nd(workload, tokens),
        matmuls=float(matmuls) * sequences,
        causal_attention=ATTENTION_PASSES * causal * sequences,
        full_square_attention=ATTENTION_PASSES * full * sequences,
        frozen_model=forward_flops(workload.frozen.model, length) * sequences if workload.frozen else 0.0,
    )
