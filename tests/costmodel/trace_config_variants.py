"""Fills in the counts in `config_variants.jsonl` by running each tiny model in transformers.

Run it after adding a line, in an environment of its own with torch and transformers. The tests need neither.
"""

import json
from copy import deepcopy
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import CONFIG_MAPPING, AutoModelForCausalLM, AutoModelForImageTextToText

VARIANTS = Path(__file__).with_name("config_variants.jsonl")
TOKENS = 32


def built(settings):
    config = CONFIG_MAPPING[settings["model_type"]].from_dict(deepcopy(settings) | {"pad_token_id": 0})
    kind = AutoModelForImageTextToText if "vision_config" in settings else AutoModelForCausalLM
    return kind.from_config(config, attn_implementation="eager", experts_implementation="eager").eval()


def params(*modules):
    """Tied weights count once."""
    return sum(weights.numel() for weights in torch.nn.ModuleList(modules).parameters())


def decoder_params(model):
    return params(model.get_decoder(), model.get_output_embeddings())


def traced(settings):
    model = built(settings).requires_grad_(False)
    with FlopCounterMode(display=False) as counter:
        cache = model(torch.arange(TOKENS)[None], use_cache=True).past_key_values
    kv_values = state_values = 0
    for layer in cache.layers:
        if getattr(layer, "keys", None) is not None:
            kept = min(getattr(layer, "sliding_window", TOKENS), TOKENS)
            kv_values += kept * (layer.keys[0, :, 0].numel() + layer.values[0, :, 0].numel())
        for states in (getattr(layer, name, {}) for name in ("conv_states", "recurrent_states")):
            state_values += sum(state.numel() for state in states.values() if state is not None)
    counts = {
        "seq_len": TOKENS,
        "params_total": decoder_params(model),
        "kv_bytes": 2 * kv_values,
        "state_values": state_values,
    }
    if "vision_config" in settings:
        counts["encoder_params"] = params(model) - decoder_params(model)
    # transformers pads a scan to whole chunks, and runs all of Llama 4's experts.
    if state_values or getattr(model.config.get_text_config(), "moe_layers", None):
        return counts
    rotary = sum(sum(ops.values()) for name, ops in counter.get_flop_counts().items() if name.endswith("rotary_emb"))
    return counts | {"forward_flops": counter.get_total_flops() - rotary}


if __name__ == "__main__":
    variants = [json.loads(line) for line in VARIANTS.read_text().splitlines()]
    VARIANTS.write_text("".join(json.dumps(each | {"counts": traced(each["config"])}) + "\n" for each in variants))
