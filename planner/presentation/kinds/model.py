"""A model's counts in words."""

from costmodel.kinds.model import ModelResult
from planner.presentation.kinds.base import Column, KindWords
from planner.presentation.summary import Figure, Summary
from planner.presentation.words import count, number, percent, size


def summarise_model(model: ModelResult) -> Summary:
    sparse = model["params_active"] < model["params_total"]
    active = f", {count(model['params_active'])} of them active for a token" if sparse else ""
    name, sequence = model["name"][0].upper() + model["name"][1:], f"for {model['seq_len']:,} tokens"
    crossover, state_bytes = model["attention_crossover_tokens"], model.get("state_bytes")
    index_bytes = model.get("index_bytes_per_token")
    return Summary(
        answer=f"{name} has {count(model['params_total'])} parameters{active}.",
        bottleneck=f"Attention costs as much as the matmuls at {crossover:,.0f} tokens." if crossover else None,
        figures=[
            Figure(
                "Parameters", f"{model['params_total']:,}", f"{model['layers']} layers of width {model['hidden']:,}"
            ),
            Figure("Active", f"{model['params_active']:,}"),
            Figure("Embedding", f"{model['params_embedding']:,}"),
            Figure("KV cache a token", size(model["kv_bytes_per_token"]), f"{size(model['kv_bytes'])} {sequence}"),
            *([Figure("Recurrent state", size(state_bytes), "a sequence, of any length")] if state_bytes else []),
            *([Figure("Index keys a token", size(index_bytes), "beside the KV cache")] if index_bytes else []),
            Figure(
                "Forward FLOPs",
                number(model["forward_flops"]),
                f"{sequence}; {number(model['forward_flops_causal'])} if causal",
            ),
            Figure(
                "Attention over matmuls",
                percent(model["attention_ratio"]),
                f"T/8D gives {percent(model['attention_ratio_rule'])}",
            ),
        ],
    )


WORDS = KindWords(
    label="Model",
    summarise=summarise_model,
    columns=(
        Column("params_total", "Parameters", count),
        Column("params_active", "Active", count),
        Column("kv_bytes", "KV cache", size, unit="bytes"),
        Column("forward_flops", "Forward FLOPs", number),
    ),
    swept=("params_total", "params_active", "kv_bytes_per_token", "kv_bytes", "forward_flops", "attention_ratio"),
)
