"""Attention's share of a model's FLOPs, against the context."""

from dataclasses import dataclass

from costmodel.models.model import Model

CONTEXTS = [2**power for power in range(9, 21)]


@dataclass(frozen=True)
class AttentionShare:
    """Of one sequence's forward FLOPs."""

    tokens: int
    causal: float
    full_square: float


def attention_shares(model: Model, own_tokens: int) -> list[AttentionShare]:
    """From 512 tokens to a million, and at the job's own context."""

    def share(tokens: int, *, causal: bool) -> float:
        flops = model.forward_flops(tokens, causal=causal)
        return flops.attention / flops.total

    return [
        AttentionShare(tokens, share(tokens, causal=True), share(tokens, causal=False))
        for tokens in sorted({*CONTEXTS, own_tokens})
    ]
