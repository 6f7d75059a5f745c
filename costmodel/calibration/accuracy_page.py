"""The accuracy tables as Markdown, and the chart of predicted against measured."""

import re
from pathlib import Path

from costmodel.calibration.gains import measured_gains
from costmodel.calibration.measurements import tables_of
from costmodel.calibration.score import FIGURES, Prediction, fits_recall, layout_regret, measuring, score
from costmodel.calibration.whole_runs import totals
from costmodel.core.constants import builtin_constants, read_constants_file
from costmodel.core.results import measured_errors
from costmodel.kinds.inference_predictor import KV_POOL_GIB

TITLES = {
    "searched": "Training tokens/s a GPU, layout searched",
    "training": "Training tokens/s a GPU, layout given",
    "training_memory": "Training memory, GiB",
    "finetune": "Fine-tuning tokens/s a GPU",
    "finetune_memory": "Fine-tuning memory, GiB",
    "inference": "Serving output tokens/s",
    "inference_tpot": "TPOT, ms",
    "inference_ttft": "TTFT, ms",
    "open_loop_tpot": "TPOT at a rate of requests, ms",
    "open_loop_ttft": "TTFT at a rate of requests, ms",
    "advanced": "Advanced serving, tokens/s",
    "advanced_tpot": "Advanced serving, TPOT ms",
    "advanced_ttft": "Advanced serving, TTFT ms",
    "rl": "RL step, s",
    "matmul": "Matmul time, µs",
    "collective": "Collective time, µs",
}
_SERVING_BY_SOURCE = ("inference", "inference_tpot", "open_loop_tpot", "advanced_tpot")
Predictions = dict[str, list[Prediction]]


def markdown_table(headings: list[str], rows: list[list[str]], *, align_right: bool = True) -> str:
    lines = [headings, ["---", *["---:" if align_right else "---"] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def with_tables(page: str, tables: dict[str, str]) -> str:
    """The Markdown with each table put between the `<!-- name -->` and the `<!-- end -->` that mark its place."""
    for name, table in tables.items():
        page = re.sub(f"(<!-- {name} -->).*?(<!-- end -->)", f"\\1\n{table}\n\\2", page, flags=re.DOTALL)
    return page


def tables(predictions: Predictions) -> dict[str, str]:
    """The Markdown tables, by the name of the comment that marks each one's place in `docs/accuracy.md`."""
    headline, ranges = [], []
    for figure, title in TITLES.items():
        table, field = FIGURES[figure]
        fitted, unseen = score(field, predictions[table]), measured_errors()[figure]["left_out"]
        errors = (fitted.median, fitted.p90, unseen["median"], unseen["p90"])
        headline.append([title, str(fitted.rows), *(f"{error:.1%}" for error in errors)])
        shares = (unseen["in_range"], unseen["in_unseen_range"])
        ranges.append([title, f"{unseen['range_ratio']:.2f}", *(f"{share:.0%}" for share in shares)])
    pool = score(KV_POOL_GIB, predictions["kv_pool"])
    headline.insert(-3, ["KV pool, GiB", str(pool.rows), f"{pool.median:.1%}", f"{pool.p90:.1%}", "One source", ""])
    serving = [prediction for table in tables_of("inference") for prediction in predictions[table]]
    training, fine_tunes = predictions["training"], predictions["finetune"]
    verdicts = [
        ["Training runs that worked and are said to fit", f"{fits_recall(training, worked=True):.1%}"],
        ["Training runs that ran out of memory and are said not to", f"{fits_recall(training, worked=False):.1%}"],
        ["Fine-tunes that worked and are said to fit", f"{fits_recall(fine_tunes, worked=True):.1%}"],
        ["Fine-tunes that ran out of memory and are said not to", f"{fits_recall(fine_tunes, worked=False):.1%}"],
        ["Serving runs that are said to fit", f"{fits_recall(serving, worked=True):.1%}"],
        ["Throughput lost by the choice of layout", f"{layout_regret(training):.1%}"],
    ]
    whole_runs = [
        [run.id, run.organisation, f"{run.reported_gpu_hours:,.0f}", f"{run.steady_gpu_hours:,.0f}", f"{run.ratio:.2f}"]
        for run in totals(builtin_constants())
    ]
    return {
        "headline": markdown_table(["Figure", "Rows", "Median", "p90", "Left out: median", "Left out: p90"], headline),
        "verdicts": markdown_table(["Verdict", "Share"], verdicts),
        "ranges": markdown_table(
            ["Figure", "Median high/low", "Left-out runs held", "With the widths left out too"], ranges
        ),
        "training": _by_source("training", predictions),
        "searched": _by_source("searched", predictions),
        "finetune": _by_source("finetune", predictions),
        **{figure: _by_source(figure, predictions) for figure in _SERVING_BY_SOURCE},
        "rl": _by_source("rl", predictions),
        "rl-constants": _constants("rl", most_sources=3),
        "decode": _decode_pools(predictions["decode"]),
        "totals": markdown_table(["Run", "By", "Reported GPU-hours", "Steady plan", "Ratio"], whole_runs),
        "whole-run": _whole_run(),
        "constants": _constants("training"),
        "serving-constants": _constants("inference", most_sources=1),
        "gains": _gains("source"),
        "gains-by-accelerator": _gains("accelerator"),
        "gains-by-source": _gains_by_source(),
    }


def _whole_run() -> str:
    fitted = measured_errors()["whole_run"]
    unseen = fitted["left_out"]
    cells = {
        "Ratio": f"{fitted['ratio']:.2f}",
        "Left out: median": f"{unseen['median']:.1%}",
        "Left out: p90": f"{unseen['p90']:.1%}",
        "High/low": f"{unseen['range_ratio']:.2f}",
        "Left-out runs held": f"{unseen['in_range']:.0%}",
        "With the width left out too": f"{unseen['in_unseen_range']:.0%}",
    }
    return markdown_table(list(cells), [list(cells.values())])


def _decode_pools(predictions: list[Prediction]) -> str:
    rows = []
    for each in predictions:
        gpus, field = each.result["gpus"], "output_tokens_per_s"
        rates = (f"{rate / gpus:,.0f}" for rate in (each.run.measured[field], each.predicted(field)))
        rows.append([each.run.id, str(gpus), *rates, f"{each.error(field):+.0%}"])
    return markdown_table(["Run", "GPUs", "Measured tokens/s a GPU", "Predicted", "Error"], rows)


def _constants(kind: str, most_sources: int = 2) -> str:
    rows = [
        [f"`{name}`", f"{entry['value']:.3g}", ", ".join(entry["sources"]) or "None"]
        for name, entry in read_constants_file()[kind].items()
        if len(entry["sources"]) <= most_sources
    ]
    return markdown_table(["Constant", "Value", "Supported by"], rows, align_right=False)


def _change(pair: list[float], form: str) -> str:
    return " → ".join(format(value, form) for value in pair)


def _gains(grouping: str) -> str:
    gains, rows = measured_gains(), []
    for figure, by_grouping in gains["unseen"].items():
        unseen, seen = by_grouping[grouping], gains["builtin"][figure][grouping]
        changes = (("median", ".1%"), ("p90", ".0%"), ("held", ".0%"), ("range_ratio", ".2f"))
        cells = [_change(unseen[name], form) for name, form in changes]
        rows.append([TITLES[figure], str(unseen["rows"]), *cells, _change(seen["median"], ".1%")])
    return markdown_table(["Figure", "Rows", "Median", "p90", "In range", "High/low", "Source seen: median"], rows)


def _gains_by_source() -> str:
    rows = []
    for figure in ("training", "inference"):
        whole, apart = (
            measured_gains()["unseen"][figure][grouping]["median_by_source"] for grouping in ("source", "accelerator")
        )
        for source, medians in whole.items():
            rows.append([source, _change(medians, ".1%"), _change(apart[source], ".1%") if source in apart else ""])
    return markdown_table(["Source", "As one cluster", "As one for each accelerator"], rows)


def _by_source(figure: str, predictions: Predictions) -> str:
    table, field = FIGURES[figure]
    rows = []
    for source, unseen in measured_errors()[figure]["left_out"]["median_by_source"].items():
        fitted = score(field, [prediction for prediction in predictions[table] if prediction.run.source == source])
        rows.append([source, str(fitted.rows), f"{fitted.median:.1%}", f"{fitted.bias:+.1%}", f"{unseen:.1%}"])
    return markdown_table(["Source", "Rows", "Median", "Bias", "Left out: median"], rows)


def draw(predictions: Predictions, path: Path) -> None:
    from matplotlib.figure import Figure  # only the `fit` extra has it

    chart = Figure(figsize=(16, 15.5), layout="constrained")
    for axes, (figure, title) in zip(chart.subplots(4, 4).flat, TITLES.items(), strict=True):
        table, field = FIGURES[figure]
        among = measuring(field, predictions[table])
        measured, predicted = [a.run.measured[field] for a in among], [a.predicted(field) for a in among]
        ends = [0.8 * min(measured + predicted), 1.25 * max(measured + predicted)]
        axes.fill_between(ends, [end / 1.25 for end in ends], [end * 1.25 for end in ends], color="0.9")
        axes.scatter(measured, predicted, s=9, alpha=0.55, linewidths=0, color="#1f5fa8")
        axes.set(title=title, xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="Measured", ylabel="Predicted")
    chart.savefig(path, dpi=80)
