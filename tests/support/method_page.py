"""The tables of `docs/method.md`, from the example specs. `make method` writes them into the page."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml

from costmodel import estimate
from costmodel.calibration.accuracy_page import markdown_table, with_tables
from costmodel.catalog.builtin import builtin_catalog
from costmodel.hardware.device import Roof
from costmodel.inference.layouts import describe
from costmodel.kinds import prepare
from costmodel.training import layouts
from planner.presentation.kinds import summarise, training
from planner.presentation.kinds.inference import tables as serving
from planner.presentation.kinds.inference.formulas import serving_formulas
from planner.presentation.kinds.training_formulas import training_formulas
from planner.presentation.words import breakdown, count, days, number, percent, size

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "method.md"

CODE = {
    "Parameters, N": "models/model.py params_total",
    "KV cache of a token": "models/attention.py kv_values_per_token",
    "Forward FLOPs of a sequence": "models/model.py forward_flops",
    "Ridge point": "hardware/device.py ridge_point",
    "FLOPs by 6ND": "training/flops.py run_flops",
    "Attention by T/8D": "models/model.py attention_ratio_rule",
    "Attention, exactly": "models/model.py attention_ratio",
    "6ND at the datasheet peak": "training/plan.py _days_breakdown",
    "Napkin estimate": "training/plan.py plan_training",
    "Exact count of the matmuls": "training/flops.py run_flops",
    "Attention": "models/attention.py _core",
    "Kernels below peak": "hardware/operators.py operator_s",
    "Recomputation": "training/step.py _micro_batch_parts_s",
    "Tensor-parallel traffic": "training/layer_traffic.py _tensor_traffic",
    "Context-parallel traffic": "training/layer_traffic.py layer_traffic",
    "Pipeline bubble": "training/step.py bubble_s",
    "Pipeline traffic": "training/step.py _pipeline_traffic_s",
    "Data-parallel traffic": "training/step.py _data_traffic",
    "Optimizer step": "training/step.py _update_s",
    "Waiting for the slowest GPU": "training/step.py stragglers_s",
    "Failures and checkpoints": "training/reliability.py interruptions",
    "Tokens a second on a GPU": "training/plan.py training_options",
    "MFU": "training/plan.py plan_training",
    "Days": "training/reliability.py run_days",
    "GPU-hours": "training/sizing.py gpu_hours",
    "Cost": "catalog/resolve.py cost_usd",
    "Decode step at the roofline": "inference/roofline.py roofline_step_s",
    "Critical batch": "inference/roofline.py critical_batch",
    "Room for requests": "inference/memory.py max_requests",
    "Matmuls": "hardware/operators.py operator_s",
    "Norms and activations": "hardware/operators.py operator_s",
    "Traffic between GPUs": "inference/traffic.py all_reduce_s",
    "Waiting for the host": "inference/engine.py host_s",
    "Output tokens a second": "inference/loads.py closed_loop",
    "Cost of a million output tokens": "inference/options.py serving_options",
    "The load": "inference/instances.py count_for",
    "Bursts": "inference/instances.py InstanceCounts",
    "A lost replica": "inference/instances.py InstanceCounts",
}


class Worked(NamedTuple):
    """Arithmetic written out, and the cost model's own `value` for it. It has the fields of a page's `Formula`."""

    name: str
    rule: str
    worked: str
    value: float
    answer: str


def _example(name):
    prepared = prepare(yaml.safe_load((ROOT / "examples" / f"{name}.yaml").read_text()), builtin_catalog())
    return prepared.job, prepared.run()


def _by_hand(name, rule, worked, value, write):
    return Worked(name, rule, worked, value, write(value))


def _picked(formulas, *names):
    return [next(formula for formula in formulas if formula.name == name) for name in names]


def worked_tables():
    counts = estimate({"kind": "model", "model": "llama-3.1-70b", "seq_len": 8192})
    (trainer, run), (server, service) = _example("train-70b"), _example("serve-70b")
    of_run = training_formulas(run, Roof.of(trainer.run.workload.device, "bf16"))
    of_service = serving_formulas(service, server.workload)
    weights = "2 × 8,192 × (8,192 + 8 × 128) + 3 × 8,192 × 28,672"
    return {
        "model": [
            _by_hand(
                "Parameters, N",
                "L × (2d × (d + KV heads × head size) + 3dF) + 2Vd, and the norms",
                f"80 × ({weights}) + 2 × 128,256 × 8,192",
                counts["params_total"],
                count,
            ),
            _by_hand(
                "Forward FLOPs of a sequence",
                "2T × (N − Vd) + 4LT²d",
                "2 × 8,192 × (7.055e10 - 128,256 × 8,192) + 4 × 80 × 8,192 × 8,192 × 8,192",
                counts["forward_flops"],
                number,
            ),
            _by_hand(
                "KV cache of a token",
                "2 × L × KV heads × head size × 2 bytes",
                "2 × 80 × 8 × 128 × 2",
                counts["kv_bytes_per_token"],
                size,
            ),
            *_picked(of_run, "Ridge point"),
        ],
        "rules": [
            *_picked(of_run, "FLOPs by 6ND"),
            _by_hand("Attention by T/8D", "T ÷ 8d", "8,192 ÷ (8 × 8,192)", run["attention_ratio_rule"], percent),
            _by_hand(
                "Attention, exactly",
                "2Td ÷ a layer's weights",
                f"2 × 8,192 × 8,192 ÷ ({weights})",
                run["attention_ratio"],
                percent,
            ),
            _by_hand(
                "6ND at the datasheet peak",
                "6ND ÷ (GPUs × peak FLOP/s) ÷ 86,400",
                "6.35e24 ÷ (2,048 × 9.89e14) ÷ 86,400",
                run["days_breakdown"]["6nd_at_peak"],
                days,
            ),
            _by_hand(
                "Napkin estimate",
                "The same, at an assumed MFU",
                "6.35e24 ÷ (2,048 × 9.89e14 × 0.4) ÷ 86,400",
                run["napkin"]["days"],
                days,
            ),
        ],
        "run": _picked(of_run, "Tokens a second on a GPU", "MFU", "Days", "GPU-hours", "Cost"),
        "decode": _picked(of_service, "Decode step at the roofline", "Critical batch", "Room for requests"),
        "service": _picked(of_service, "Output tokens a second", "Cost of a million output tokens"),
    }


def _link(name, code=CODE):
    path, definition = code[name].split()
    return f"[`{definition}`](../costmodel/{path})"


_table = partial(markdown_table, align_right=False)


def _parts(section, *, linked=True, code=CODE):
    rows = [
        [*row.cells, *(["" if row.marked else _link(row.cells[0], code)] if linked else [])] for row in section.rows
    ]
    return _table([section.title, *section.columns[1:], *["Code"] * linked], rows)


def _verdict(plan, layout):
    summary = summarise(plan)
    lines = [f"{summary.answer} The layout is {layout}.", summary.budget, summary.bottleneck]
    return "\n>\n".join(f"> {line}" for line in lines if line)


def rewritten(worked):
    run, service, sized = (_example(name)[1] for name in ("train-70b", "serve-70b", "size-a-service"))
    tables = {
        name: _table(
            ["Figure", "Formula", "Here", "Result", "Code"],
            [[row.name, row.rule, row.worked, row.answer, _link(row.name)] for row in rows],
        )
        for name, rows in worked.items()
    }
    tables |= {
        "days": _parts(training.days_section(run), code=CODE | {"Waiting for the host": "training/stack.py host_s"}),
        "memory": _parts(training.memory_section(run), linked=False),
        "run-verdict": _verdict(run, layouts.describe(run["layout"])),
        "pool": _parts(serving.memory_section(service), linked=False),
        "step": _parts(serving.step_section(service)),
        "service-verdict": _verdict(service, describe(service["layout"])),
        "sizing": _parts(breakdown("What the GPUs are for", "GPUs", sized["gpus_breakdown"], serving.HEADROOM)),
        "sizing-verdict": _verdict(sized, describe(sized["layout"])),
    }
    return with_tables(PAGE.read_text(encoding="utf-8"), tables)


if __name__ == "__main__":
    PAGE.write_text(rewritten(worked_tables()), encoding="utf-8")
