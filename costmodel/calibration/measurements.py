"""Published measurements, each as the spec that describes it. Nothing here is read when predicting."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from costmodel.core.constants import DATA
from costmodel.kinds.inference_predictor import KV_POOL_GIB

FOLDER = DATA / "measurements"
Row = dict[str, Any]

SAME_RUNS = {"ultrascale-oom": "ultrascale"} | {
    f"inferencex-{part}": "inferencex" for part in ("b300", "base", "disagg", "mtp")
}
"""Sources that are parts of one benchmark, and so are left out of a fit together."""
NOT_TUNED = ("ultrascale", "ultrascale-oom", "simumax-b200", "zero-bubble", "llmq")
"""Samples of layouts, whose best is no tuned run, and CUDA written by hand, which is no stack that a spec can name."""
SEARCHED_SINCE = 2024


@dataclass(frozen=True)
class Run:
    """One measured job: the spec that describes it, and what was measured."""

    id: str
    source: str
    spec: dict[str, Any]
    measured: dict[str, float]
    """By the name of the result's field."""
    worked: bool = True
    """False for a run that went out of memory."""
    allocated_only: bool = False
    """Whether its memory is what PyTorch had allocated, not the whole device's."""


@cache
def model_shapes() -> dict[str, Any]:
    shapes: dict[str, Any] = json.loads((FOLDER / "model_shapes.json").read_text(encoding="utf-8"))
    return shapes


def read_rows(name: str) -> list[Row]:
    """Reads a table of measurements. An empty cell, where the source does not say, becomes None."""
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as table:
        words = {"": None, "true": True, "false": False}
        return [{column: words.get(cell, cell) for column, cell in row.items()} for row in csv.DictReader(table)]


def _pick(row: Row, names: str) -> Row:
    return {name: row.get(name) for name in names.split()}


def _training_spec(row: Row) -> Row:
    layout = _pick(row, "tp pp vpp cp ep micro_batch zero_stage zero_group sequence_parallel recompute")
    if row["zero_stage"] == "3":
        layout["zero_group"] = row["zero_group"] or row["dp"]
    offload = [part for part in (row.get("offload") or "").split("+") if part not in ("", "none")]
    return _pick(row, "precision seq_len global_batch gpus method lora_rank lora_targets") | {
        "model": {"hf_config": model_shapes()[row["model"]]},
        "tokens": "100B",
        "stack": {"name": row["framework"]} | _pick(row, "year flash_attention"),
        "recipe": _pick(row, "optimizer master_weights fused_loss compiled") | {"offload": offload},
        "layout": layout,
    }


def _inference_spec(row: Row) -> Row:
    loads = {
        "static": {"batch": row.get("batch")},
        "concurrent": {"concurrency": row.get("batch")},
        "rate": _pick(row, "requests_per_s arrivals"),
    }
    prefill = {"gpus": row.get("prefill_gpus"), "layout": {"tp": row.get("prefill_tp"), "ep": row.get("prefill_ep")}}
    drafts = {"drafter": row.get("speculation")} | _pick(row, "draft_tokens accepted_per_step")
    return _pick(row, "gpus input_tokens output_tokens input_tokens_stdev output_tokens_stdev") | {
        "model": {"hf_config": model_shapes()[row["model"]]},
        "stack": {"name": row["engine"], "year": row["year"]},
        "precision": {
            "weights": row["weight_precision"],
            "activations": row.get("activation_precision"),
            "kv": row["kv_precision"],
        },
        "layout": _pick(row, "tp pp ep"),
        "load": loads.get(row.get("load", ""), {"saturated": True}),
        "prefix_cache_hit_rate": row.get("prefix_hit_rate"),
        "engine": {
            "memory_share": row.get("gpu_memory_utilization"),
            "max_context": row.get("max_model_len"),
            "max_requests": row.get("max_num_seqs"),
            "max_batch_tokens": row.get("max_num_batched_tokens"),
        },
        "speculative": drafts if drafts["drafter"] else None,
        "prefill": prefill if prefill["gpus"] else None,
    }


def _started_spec(row: Row) -> Row:
    """An engine that logged its memory as it started, before any request."""
    return _inference_spec(row) | {"input_tokens": 1, "output_tokens": 1}


def _decoding_spec(row: Row) -> Row:
    """A decode pool measured alone: every prompt is in the cache, and its short answer is centred on the context."""
    users = row["requests_per_gpu"] and int(row["requests_per_gpu"]) * int(row["gpus"])
    lengths = {"input_tokens": int(row["context_tokens"]) - 50, "output_tokens": 100, "prefix_hit_rate": 1}
    load = {"load": "concurrent" if users else "saturated", "batch": users}
    return _inference_spec(
        row
        | lengths
        | load
        | {"tp": 1, "pp": 1, "weight_precision": "fp8", "activation_precision": "fp8", "kv_precision": None}
    )


def _rl_spec(row: Row) -> Row:
    layout = {name: row[f"train_{name}"] for name in ("tp", "pp", "cp", "ep")} | _pick(row, "recompute")
    batch = "prompts_per_step group_size samples_per_update prompt_tokens response_tokens max_tokens"
    return _pick(row, f"algorithm gpus precision {batch}") | {
        "model": {"hf_config": model_shapes()[row["model"]]},
        "steps": 100,
        "rollout": {"gpus": row["rollout_gpus"], "layout": {"tp": row["rollout_tp"]}},
        "trainer": {"layout": layout, "stack": {"name": row["train_backend"], "year": row["year"]}},
    }


def _by_model(rows: list[Row]) -> list[Row]:
    """For timings that are all from one framework, so that a fit leaves out one model at a time."""
    return [row | {"source": f"{row['source']} on {row['model']}"} for row in rows]


def _with_total_rate(rows: list[Row]) -> list[Row]:
    return [row | {"output_tokens_per_s": float(row["tokens_per_s_per_gpu"]) * int(row["gpus"])} for row in rows]


def _searched_spec(row: Row) -> Row:
    return _training_spec(row) | {"layout": None}


def _fastest_of_each_job(rows: list[Row]) -> list[Row]:
    """What a searched plan is held against: the best layout that was measured for a job, in recent software."""
    tuned = [row for row in rows if row["outcome"] == "ok" and row["source"] not in NOT_TUNED]
    recent = [row for row in tuned if int(row["year"]) >= SEARCHED_SINCE]
    recent.sort(key=lambda row: float(row["tokens_per_s_per_gpu"]))
    job = "source year model accelerator gpus precision seq_len global_batch"
    return list({tuple(_pick(row, job).values()): row for row in recent}.values())


class Table(NamedTuple):
    kind: str
    """Of its specs. It also names the constants that are fitted to the table."""
    file: str
    spec_of: Callable[[Row], Row]
    columns: dict[str, str]
    """The column that holds each measured field."""
    pick: Callable[[list[Row]], list[Row]] = list


_TIME = {"time_us": "time_us"}
_SPEED = {"tokens_per_s_per_gpu": "tokens_per_s_per_gpu"}
_SPEED_AND_MEMORY = _SPEED | {"memory_gib": "peak_memory_gib"}
_LATENCIES = {name: name for name in ("tpot_ms", "ttft_ms")}
_RATE = {"output_tokens_per_s": "output_tokens_per_s"}
_SERVING = _RATE | _LATENCIES
TABLES = {
    "matmul": Table("matmul", "matmul_runs", lambda row: _pick(row, "precision m n k"), _TIME),
    "collective": Table(
        "collective", "collective_runs", lambda row: _pick(row, "collective gpus message_bytes"), _TIME
    ),
    "training": Table("training", "training_runs", _training_spec, _SPEED_AND_MEMORY),
    "searched": Table("training", "training_runs", _searched_spec, _SPEED, _fastest_of_each_job),
    "finetune": Table("training", "finetune_runs", _training_spec, _SPEED_AND_MEMORY),
    "inference": Table("inference", "inference_runs", _inference_spec, _SERVING),
    "open_loop": Table("inference", "open_loop_runs", _inference_spec, _LATENCIES),
    "advanced": Table("inference", "advanced_runs", _inference_spec, _SERVING),
    "decode": Table("inference", "decode_runs", _decoding_spec, _RATE, _with_total_rate),
    "kv_pool": Table("inference", "kv_pool_runs", _started_spec, {KV_POOL_GIB: "kv_gib_per_gpu"}),
    "rl": Table("rl", "rl_runs", _rl_spec, {"step_time_s": "step_time_s"}, _by_model),
}
FITTED_KINDS = tuple(dict.fromkeys(table.kind for table in TABLES.values()))
"""In the order of fitting."""


def tables_of(kind: str) -> list[str]:
    return [name for name, table in TABLES.items() if table.kind == kind]


@cache
def runs(name: str) -> list[Run]:
    table = TABLES[name]
    return [
        Run(
            id=row["id"],
            source=row["source"],
            spec={"kind": table.kind, "hardware": _pick(row, "accelerator gpus_per_node node_network_gbit_per_gpu")}
            | table.spec_of(row),
            measured={field: float(row[column]) for field, column in table.columns.items() if row[column]},
            worked=row.get("outcome", "ok") == "ok",
            allocated_only=row.get("memory_reading") == "allocated",
        )
        for row in table.pick(read_rows(table.file))
    ]


def benchmark_of(source: str) -> str:
    return SAME_RUNS.get(source, source)


def source_weights(sources: Sequence[Hashable]) -> list[float]:
    """A weight of 1/sqrt(n) for each of a source's n rows, which are correlated, so the source weighs sqrt(n)."""
    rows = Counter(sources)
    return [rows[source] ** -0.5 for source in sources]
