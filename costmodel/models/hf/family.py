"""How a model family is described, and the rules for layer patterns that several families share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from costmodel.models.attention import QkNorm
from costmodel.models.hf.reader import ConfigReader
from costmodel.models.model import Model
from costmodel.models.recurrent import Recurrent

BlockKind = Literal["full", "window", "chunk", "recurrent", "mlp", "experts"]
"""A block's type of attention or recurrence. An "mlp" or "experts" block has neither."""
Trait: TypeAlias = bool | str
"""True, false, or the name of the config key that decides."""
LayerRule: TypeAlias = Callable[[ConfigReader, int], bool]
BlockKindRule: TypeAlias = Callable[[ConfigReader], list[BlockKind]]

ATTENTION_KINDS: dict[str, BlockKind] = {"full_attention": "full", "attention": "full", "sliding_attention": "window"}


def every_layer(config: ConfigReader, index: int) -> bool:
    return True


def no_layer(config: ConfigReader, index: int) -> bool:
    return False


def even_layers(config: ConfigReader, index: int) -> bool:
    return index % 2 == 0


def all_but_every(interval: str) -> LayerRule:
    """All layers but the last of each run, whose length is under this key."""
    return lambda config, index: (index + 1) % config.number(interval) != 0


def has_rope(config: ConfigReader, index: int) -> bool:
    """Despite its name, `no_rope_layers` has a 1 for each layer with rotary positions."""
    listed = config.kinds("no_rope_layers", {0: False, 1: True})
    return listed[index] if index < len(listed) else all_but_every("no_rope_layer_interval")(config, index)


def layers_of(kind: BlockKind, rule: LayerRule, names: Mapping[str, BlockKind] = ATTENTION_KINDS) -> BlockKindRule:
    """Layers are as `layer_types` lists them. Without that, the rule picks those of this kind and the rest are full."""
    return lambda config: (
        config.for_each_layer("layer_types", names)
        or [kind if rule(config, index) else "full" for index in range(config.layers)]
    )


def windowed(rule: LayerRule) -> BlockKindRule:
    return layers_of("window", rule)


@dataclass(frozen=True)
class Family:
    """How one `model_type` differs from Llama."""

    defaults: Mapping[str, Any]
    """What transformers takes for a key that a config leaves out."""
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The family's spellings of Llama's keys. An empty name hides a key that the family ignores."""
    ignored_keys: Mapping[str, Any] = field(default_factory=dict)
    """Keys that transformers ignores, with the values that it acts on."""
    not_a_decoder: Mapping[str, Any] = field(default_factory=dict)
    """Settings that make the model an encoder, or half of an encoder-decoder."""

    kinds: BlockKindRule = field(default=windowed(no_layer))
    paired: bool = True
    """Whether every block has an MLP or experts after its attention or recurrence."""
    norms: Callable[[ConfigReader], int] = lambda config: 2
    norm_bias: bool = False
    learned_norms: Trait = True

    kv_heads: Callable[[ConfigReader], int | None] = lambda config: config.optional("num_key_value_heads")
    qkv_bias: Trait = False
    output_bias: Trait = False
    qk_norm: QkNorm = "none"
    qk_norm_bias: bool = False
    qk_norm_switch: Trait = True
    window_switch: Trait = True
    sinks: bool = False
    output_gate: bool = False
    latent: bool = False
    has_indexer: LayerRule | None = None
    """Set for sparse attention. A layer without an indexer reuses an earlier one's choice."""
    recurrent: Callable[[ConfigReader], Recurrent] | None = None

    gated: bool = True
    mlp_bias: Trait = False
    has_experts: LayerRule = no_layer
    expert_width: str = "moe_intermediate_size"
    expert_latent: str | None = None
    expert_bias: bool = False
    shared_width: Callable[[ConfigReader], int] = lambda config: 0
    shared_gate: bool = False
    router_bias: bool = False
    router_scales: bool = False

    learned_positions: bool = False
    embedding_norm: bool = False
    head_bias: Trait = False
    adjust: Callable[[ConfigReader, Model], Model] = lambda config, model: model
    """Adjusts the built model, for a quirk that only this family has."""


def sizes(layers: int, hidden: int, heads: int, mlp: int | None, vocab: int, context: int | None, **more: Any) -> Any:
    return {
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "intermediate_size": mlp,
        "vocab_size": vocab,
        "max_position_embeddings": context,
        **more,
    }


ATTENTION_BIAS: Any = {"qkv_bias": "attention_bias", "output_bias": "attention_bias"}
