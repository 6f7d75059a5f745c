"""A mixture of experts: a router, the experts that it picks, and any that every token passes through."""

from dataclasses import dataclass, replace

import numpy as np

from costmodel.core.units import Array
from costmodel.hardware.operators import Elementwise, Operator
from costmodel.models.layers import Layer, Linear, Mlp, SavedActivations
from costmodel.models.work import UNSPLIT, Split, Work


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
    latent_projection: Linear | None = None
    """Where the experts are narrower than the model, the projection down to them. A second one leads back up."""

    groups: int = 1
    groups_per_token: int = 1
    """Group-limited routing picks a token's experts from this many of the `groups`."""

    all_reduces = True

    @property
    def hidden(self) -> Array:
        return self.latent_projection.inputs if self.latent_projection else self.expert.hidden

    @property
    def dispatch_width_ratio(self) -> Array:
        """The width of a token on its way to an expert, over the model's."""
        return self.expert.hidden / self.hidden

    def rows_per_token(self, split: Split) -> Array:
        """With balanced routing, the rows that one GPU's experts receive for each token that the GPU holds."""
        return self.per_token * split.expert_tp / split.tp

    def held(self, split: Split) -> Array:
        """The experts on one GPU. Where `ep` does not divide them, redundant copies fill the slots left over."""
        return np.ceil(self.count / split.ep)

    def rows(self, work: Work) -> Array:
        return work.tokens * work.routed_ratio * self.rows_per_token(work.split)

    def destinations(self, places: Array) -> Array:
        """Of the nodes or GPUs that hold the experts, how many one token needs. Group-limited routing caps them."""
        in_reach = np.minimum(places, self.groups_per_token * np.maximum(places / self.groups, 1))
        needed: Array = in_reach * (1 - (1 - 1 / in_reach) ** self.per_token)
        return needed

    def activated(self, work: Work) -> Array:
        """How many of one GPU's experts get a token, and so have their weights read."""
        routed_tokens = self.rows(work) * work.split.ep / self.per_token
        return self.held(work.split) * self.activated_fraction(routed_tokens, work.routing_spread)

    def activated_fraction(self, tokens: Array, routing_spread: Array) -> Array:
        """The fraction of experts that get a token: 1 - (1 - k/E)^tokens, for top-k routing over E experts.

        Tokens that favour the same experts count as fewer tokens that pick at random.
        """
        independent_tokens: Array = np.minimum(tokens, 1 + routing_spread * (tokens - 1))
        return 1 - (1 - self.per_token / self.count) ** independent_tokens

    def linears(self, split: Split) -> list[Linear]:
        return [*self._for_every_token(split), *self._routed(split)]

    def other_params(self, split: Split) -> Array:
        return self.router_scales * (self.hidden + self.count)

    def active_params(self) -> Array:
        return self.params() - self.routed_params(UNSPLIT) / self.count * (self.count - self.per_token)

    def operators(self, work: Work) -> list[Operator]:
        split, activated, rows = work.split, self.activated(work), self.rows(work)
        activation_values = rows * (2 + self.expert.gated) * self.expert.width / split.expert_tp
        return [
            *(linear.matmul(work.tokens, work.precisions) for linear in self._for_every_token(split)),
            *(linear.matmul(rows / activated, work.precisions, groups=activated) for linear in self._routed(split)),
            *(self.shared.other_operators(work) if self.shared else []),
            Elementwise("expert activation", activation_values * work.value_bytes),
            # Rows are sorted by expert on the way in, and put back on the way out.
            Elementwise("expert routing", 4 * rows * self.expert.hidden * work.value_bytes),
        ]

    def saved(self, split: Split) -> SavedActivations:
        routed, rows = self.expert.saved(Split(tp=split.expert_tp)), self.rows_per_token(split)
        every = self.shared.saved(split) if self.shared else SavedActivations(other=self.hidden * split.residual_share)
        return SavedActivations(
            every.other + rows * routed.other,
            every.linear_inputs + rows * routed.linear_inputs,
            cheap_inputs=rows * self.expert.width / split.expert_tp,
            gate=every.gate + rows * routed.gate,
        )

    def _for_every_token(self, split: Split) -> list[Linear]:
        gates = self.count + self.shared_gate
        router = Linear("router", self.hidden, gates, self.router_bias, quantized=False)
        down = self.latent_projection
        there_and_back = [down, replace(down, inputs=down.outputs, outputs=down.inputs)] if down else []
        return [router, *there_and_back, *(self.shared.linears(split) if self.shared else [])]

    def _routed(self, split: Split) -> list[Linear]:
        return [
            replace(linear, name=linear.name.replace("mlp", "expert"), routed=True, copies=self.held(split))
            for linear in self.expert.linears(Split(tp=split.expert_tp))
        ]
