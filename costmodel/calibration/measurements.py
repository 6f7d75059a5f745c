"""Published measurements, each as the spec that describes it. Nothing here is read when predicting."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from costmodel.core.constants import DATA

FOLDER = DATA / "measurements"
Row = dict[str, Any]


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
    loads = {"static": {"batch": row["batch"]}, "concurrent": {"concurrency": row["batch"]}}
    return _pick(row, "gpus input_tokens output_tokens") | {
        "model": {"hf_config": model_shapes()[row["model"]]},
        "stack": {"name": row["engine"], "year": row["year"]},
        "precision": {
            "weights": row["weight_precision"],
            "activations": row["activation_precision"],
            "kv": row["kv_precision"],
        },
        "layout": _pick(row, "tp pp ep"),
        "load": loads.get(row["load"], {"saturated": True}),
    }


# For each table, how a row becomes a spec, and the column that holds each measured field. In the order of fitting.
TABLES: dict[str, tuple[Callable[[Row], Row], dict[str, str]]] = {
    "matmul": (lambda row: _pick(row, "precision m n k"), {"time_us": "time_us"}),
    "collective": (lambda row: _pick(row, "collective gpus message_bytes"), {"time_us": "time_us"}),
    "training": (_training_spec, {"tokens_per_s_per_gpu": "tokens_per_s_per_gpu", "memory_gib": "peak_memory_gib"}),
    "inference": (_inference_spec, {name: name for name in ("output_tokens_per_s", "tpot_ms", "ttft_ms")}),
}


@cache
def runs(table: str) -> list[Run]:
    spec_of, columns = TABLES[table]
    return [
        Run(
            id=row["id"],
            source=row["source"],
            spec={"kind": table, "hardware": _pick(row, "accelerator gpus_per_node node_network_gbit_per_gpu")}
            | spec_of(row),
            measured={field: float(row[column]) for field, column in columns.items() if row[column]},
            worked=row.get("outcome", "ok") == "ok",
        )
        for row in read_rows(f"{table}_runs")
    ]


def source_weights(sources: Sequence[Hashable]) -> list[float]:
    """A weight of 1/sqrt(n) for each of a source's n rows, which are correlated, so the source weighs sqrt(n)."""
    rows = Counter(sources)
    return [rows[source] ** -0.5 for source in sources]
