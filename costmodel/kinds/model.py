"""`kind: model`: a model's exact counts."""

from functools import partial
from typing import Literal

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import NamedModel, resolve_model
from costmodel.catalog.spec import ModelChoice, Tokens
from costmodel.core.constants import Constants
from costmodel.core.documents import Document
from costmodel.core.formats import BYTES_PER_VALUE, Precisions
from costmodel.core.results import Result
from costmodel.kinds.base import Kind, Prepared
from costmodel.models.work import UNSPLIT

RECURRENT_CONVENTIONS = (
    "Recurrent state is fp32, and its convolution's 16-bit. A scan's FLOPs are those of going token by token."
)


class ModelSpec(Document):
    kind: Literal["model"]
    model: ModelChoice
    seq_len: Tokens | None = None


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
    index_bytes_per_token: int
    """What sparse attention caches beside the keys and values."""
    state_values: int
    state_bytes: int
    """What a hybrid's recurrent layers keep for a sequence of any length, beside the keys and values."""
    forward_flops: float
    forward_flops_causal: float
    forward_flops_matmuls: float
    attention_ratio: float
    attention_ratio_rule: float
    attention_crossover_tokens: float | None


def estimate_model(spec: ModelSpec, named: NamedModel) -> ModelResult:
    model, seq_len = named.model, spec.seq_len or named.default_seq_len
    full, ratio = model.forward_flops(seq_len, causal=False), model.attention_ratio(seq_len)
    state_bytes = int(model.state_bytes(Precisions()))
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
        "index_bytes_per_token": int(model.index_values_per_token * BYTES_PER_VALUE["bf16"]),
        "state_values": int(model.sum_over_blocks(lambda layer: layer.state_values(UNSPLIT))),
        "state_bytes": state_bytes,
        "forward_flops": full.total,
        "forward_flops_causal": model.forward_flops(seq_len, causal=True).total,
        "forward_flops_matmuls": full.layers + full.head,
        "attention_ratio": ratio,
        "attention_ratio_rule": model.attention_ratio_rule(seq_len),
        "attention_crossover_tokens": seq_len / ratio if ratio else None,
        "ranges": {},
        "assumptions": [
            *([] if spec.seq_len else [f"A sequence is {seq_len:,} tokens."]),
            *named.name_assumptions,
            *model.assumptions,
            "The KV cache is 16-bit. FLOPs count the full attention square and logits for every token.",
            *([RECURRENT_CONVENTIONS] if state_bytes else []),
        ],
        "warnings": model.context_warnings(seq_len),
    }


def _prepare(spec: ModelSpec, catalog: Catalog, _constants: Constants) -> Prepared:
    named = resolve_model(spec.model, catalog)
    return Prepared(partial(estimate_model, spec, named), named.entries)


KIND = Kind(ModelSpec, ModelResult, _prepare)
