"""A mixture of experts: a router, the experts that it picks, and any that every token passes through."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.units import Array
from costmodel.hardware.operators import Elementwise, Operator
from costmodel.models.layers import Layer, Linear, Mlp, Saved
from costmodel.models.work import WHOLE, Split, Work


@dataclass(frozen=True)
class Experts(Layer):
    expert: Mlp
    count: int
    per_token: int
    shared: Mlp | None = None
    shared_gate: bool = False
    router_bias: bool = False
    router_scales: bool = False
    """A learned scale on each of the router's inputs, and on each expert's output."""
    narrowing: Linear | None = None
    """Where the experts are narrower than the model, the projection down to them. Its mirror leads back."""

    reduces = True

    @property
    def hidden(self) -> Array:
        return self.narrowing.inputs if self.narrowing else self.expert.hidden

    @property
    def sent_share(self) -> Array:
        """The width of a token on its way to an expert, over the model's."""
        return self.expert.hidden / self.hidden

    def rows_per_token(self, split: Split) -> Array:
        """With balanced routing, the rows that one GPU's experts receive for each token that the GPU holds."""
        return self.per_token * split.expert_tp / split.tp

    def touched(self, work: Work) -> Array:
        """How many of one GPU's experts get a token, and so have their weights read."""
        routed_tokens = work.tokens * self.rows_per_token(work.split) * work.split.ep / self.per_token
        return self.count / work.split.ep * self.touched_share(routed_tokens, work.routing_spread)

    def touched_share(self, tokens: Array, routing_spread: Array) -> Array:
        """Of all the experts. Tokens that favour the same ones count as fewer that pick at random."""
        independent_tokens: Array = np.minimum(tokens, 1 + routing_spread * (tokens - 1))
        return 1 - (1 - self.per_token / self.count) ** independent_tokens

    def linears(self, split: Split) -> list[Linear]:
        return [*self._for_every_token(split), *self._routed(split)]

    def other_params(self, split: Split) -> Array:
        return self.router_scales * (self.hidden + self.count)

    def active_params(self) -> Array:
        return self.params() - self.routed_params(WHOLE) / self.count * (self.count - self.per_token)

    def operators(self, work: Work) -> list[Operator]:
        split, touched = work.split, self.touched(work)
        rows = work.tokens * self.rows_per_token(split)
        activation_values = rows * (2 + self.expert.gated) * self.expert.width / split.expert_tp
        return [
            *(linear.matmul(work.tokens, work.precisions) for linear in self._for_every_token(split)),
            *(linear.matmul(rows / touched, work.precisions, groups=touched) for linear in self._routed(split)),
            *(self.shared.other_operators(work) if self.shared else []),
            Elementwise("expert activation", activation_values * work.value_bytes),
            # Rows are sorted by expert on the way in, and put back on the way out.
            Elementwise("expert routing", 4 * rows * self.expert.hidden * work.value_bytes),
        ]

    def saved(self, split: Split) -> Saved:
        routed, rows = self.expert.saved(Split(tp=split.expert_tp)), self.rows_per_token(split)
        every = self.shared.saved(split) if self.shared else Saved(plain=self.hidden * split.residual_share)
        return Saved(every.plain + rows * routed.plain, every.linear_inputs + rows * routed.linear_inputs)

    def _for_every_token(self, split: Split) -> list[Linear]:
        gates = self.count + self.shared_gate
        router = Linear("router", self.hidden, gates, self.router_bias, quantized=False)
        down = self.narrowing
        there_and_back = [down, replace(down, inputs=down.outputs, outputs=down.inputs)] if down else []
        return [router, *there_and_back, *(self.shared.linears(split) if self.shared else [])]

    def _routed(self, split: Split) -> list[Linear]:
        return [
            replace(linear, name=linear.name.replace("mlp", "expert"), routed=True, copies=self.count / split.ep)
            for linear in self.expert.linears(Split(tp=split.expert_tp))
        ]
