"""What checkpoints call each of a model's matrices."""

from dataclasses import dataclass, replace

from costmodel.models.experts import Experts
from costmodel.models.layers import Layer, Linear

HEAD_NAMES = ("lm_head", "language_model.lm_head", "embed_out")
WRAPPED_BLOCKS = ("model.language_model.layers", "language_model.model.layers")


@dataclass(frozen=True)
class Naming:
    """Llama's names, unless a family differs. Spaces part the spellings of one name."""

    blocks: str = "model.layers"
    attention: str = "self_attn"
    qkv: tuple[str, ...] = ("q_proj qkv_proj", "k_proj qkv_proj", "v_proj qkv_proj")
    output: str = "o_proj"
    recurrent: str = "linear_attn mamba"
    mlp: str = "mlp"
    up: tuple[str, ...] = ("gate_proj gate_up_proj", "up_proj gate_up_proj")
    down: str = "down_proj"
    experts: str = "mlp.experts"
    shared: str = "mlp.shared_expert mlp.shared_experts"

    def parts(self, layer: Layer, linear: Linear) -> list[list[str]]:
        """Within its block, the spellings of each matrix that the checkpoint keeps apart and engines join."""
        mlp = self.experts if linear.routed else self.shared if isinstance(layer, Experts) else self.mlp
        if linear.routed:  # numbered, or stacked in one tensor
            mlp = " ".join(f"{parent}.0 {parent}" for parent in mlp.split())
        count = len(linear.parts)
        parents, leaves = {
            "attention qkv": (self.attention, self.qkv[:count]),
            "attention output": (self.attention, (self.output,)),
            "attention latents": (self.attention, ("q_a_proj", "kv_a_proj_with_mqa")[-count:]),
            "attention query": (self.attention, ("q_b_proj q_proj",)),
            "attention kv": (self.attention, ("kv_b_proj",)),
            "indexer query": (self.attention, ("indexer.wq_b",)),
            "indexer key and head weights": (self.attention, ("indexer.wk",)),
            "recurrent input": (self.recurrent, ("in_proj in_proj_qkv in_proj_qkvz",)),
            "recurrent output": (self.recurrent, ("out_proj",)),
            "mlp up": (mlp, self.up[-count:]),
            "mlp down": (mlp, (self.down,)),
            "expert up": (mlp, self.up[-count:]),
            "expert down": (mlp, (self.down,)),
            "expert latent": (self.mlp, ("fc1_latent_proj",)),
        }[linear.name]
        holders = self.experts.split() * linear.routed
        return [
            [*holders, *(f"{parent}.{leaf}".strip(".") for parent in parents.split(" ") for leaf in spellings.split())]
            for spellings in leaves
        ]


_MIXTRAL = Naming(
    experts="block_sparse_moe.experts mlp.experts",
    up=("w1 gate_proj gate_up_proj", "w3 up_proj gate_up_proj"),
    down="w2 down_proj",
)
_GRANITE_MOE = Naming(
    mlp="shared_mlp", experts="block_sparse_moe", shared="shared_mlp", up=("input_linear",), down="output_linear"
)
_FEED_FORWARD = Naming(mlp="feed_forward", experts="feed_forward.experts", shared="feed_forward.shared_expert")
_GPT2 = Naming("transformer.h", "attn", ("c_attn",), "c_proj", up=("c_fc",), down="c_proj")
_BLOOM = Naming(
    "transformer.h", "self_attention", ("query_key_value",), "dense", up=("dense_h_to_4h",), down="dense_4h_to_h"
)

NAMINGS = {
    "bloom": _BLOOM,
    "falcon": _BLOOM,
    "gemma4_text": Naming(experts="experts moe.experts", shared="mlp"),
    "gpt2": _GPT2,
    "gpt_neox": replace(_BLOOM, blocks="gpt_neox.layers", attention="attention"),
    "gptj": Naming("transformer.h", "attn", output="out_proj", up=("fc_in",), down="fc_out"),
    "granitemoe": _GRANITE_MOE,
    "granitemoehybrid": _GRANITE_MOE,
    "granitemoeshared": _GRANITE_MOE,
    "jamba": _FEED_FORWARD,
    "llama4_text": _FEED_FORWARD,
    "minimax_m2": _MIXTRAL,
    "mixtral": _MIXTRAL,
    "mpt": Naming("transformer.blocks", "attn", ("Wqkv",), "out_proj", mlp="ffn"),
    "nemotron_h": Naming(
        "backbone.layers model.layers",
        "mixer",
        recurrent="mixer",
        mlp="mixer",
        experts="mixer.experts",
        shared="mixer.shared_experts",
    ),
    "opt": Naming("model.decoder.layers", output="out_proj", mlp="", up=("fc1",), down="fc2"),
    "phi": Naming(output="dense", up=("fc1",), down="fc2"),
    "phimoe": _MIXTRAL,
    "starcoder2": Naming(up=("c_fc",), down="c_proj"),
}
