"""Whole published training runs beside the plans for them. None of these is fitted on."""

from dataclasses import dataclass

from costmodel.calibration.measurements import Row, model_shapes, read_rows
from costmodel.dispatch import estimate

# What the sources leave unsaid.
USUAL_GPUS = 2048
USUAL_SEQ_LEN = 2048
SOFTWARE_YEAR = {"a100-sxm-40gb": 2023, "a100-sxm-80gb": 2023, "h100-sxm": 2024}


@dataclass(frozen=True)
class Total:
    id: str
    reported_gpu_hours: float
    planned_gpu_hours: float


def _spec(row: Row) -> Row:
    return {
        "kind": "training",
        "model": {"hf_config": model_shapes()[row["model"]]},
        "hardware": row["accelerator"],
        "tokens": row["tokens"],
        "gpus": row["gpus"] or USUAL_GPUS,
        "seq_len": row["seq_len"] or USUAL_SEQ_LEN,
        "stack": {"year": SOFTWARE_YEAR[row["accelerator"]]},
    }


def totals() -> list[Total]:
    rows = read_rows("training_totals")
    return [Total(row["id"], float(row["gpu_hours"]), estimate(_spec(row))["gpu_hours"]) for row in rows]
