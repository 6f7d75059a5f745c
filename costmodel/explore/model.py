"""A model's exact counts."""

from costmodel.formats import BYTES_PER_VALUE
from costmodel.resolve import NamedModel
from costmodel.results import Result
from costmodel.spec.explore import ModelSpec


class ModelResult(Result):
    name: str
    layers: int
    hidden: int
    seq_len: int
    params_total: int
    params_active: int
    params_embedding: int
    kv_bytes_per_token: int
    kv_bytes: int
    forward_flops: float
    forward_flops_causal: float
    forward_flops_matmuls: float
    attention_ratio: float
    attention_ratio_rule: float
    attention_crossover_tokens: float


def estimate_model(spec: ModelSpec, named: NamedModel) -> ModelResult:
    model, seq_len = named.model, spec.seq_len or named.default_seq_len
    full, ratio = model.forward_flops(seq_len, causal=False), model.attention_ratio(seq_len)
    return {
        "kind": spec.kind,
        "name": named.name,
        "layers": len(model.blocks),
        "hidden": model.hidden,
        "seq_len": seq_len,
        "params_total": model.params_total,
        "params_active": model.params_active,
        "params_embedding": model.params_embedding,
        "kv_bytes_per_token": int(model.kv_values_per_token() * BYTES_PER_VALUE["bf16"]),
        "kv_bytes": int(model.kv_values(float(seq_len)) * BYTES_PER_VALUE["bf16"]),
        "forward_flops": full.total,
        "forward_flops_causal": model.forward_flops(seq_len, causal=True).total,
        "forward_flops_matmuls": full.layers + full.head,
        "attention_ratio": ratio,
        "attention_ratio_rule": model.attention_ratio_rule(seq_len),
        "attention_crossover_tokens": seq_len / ratio,
        "ranges": {},
        "assumptions": [
            *([] if spec.seq_len else [f"A sequence is {seq_len:,} tokens."]),
            *model.assumptions,
            "The KV cache is 16-bit. FLOPs count the full attention square and logits for every token.",
        ],
        "warnings": model.context_warnings(seq_len),
    }
