"""What a fit found, as tables and a chart."""

import altair as alt

from costmodel.calibration.cluster_report import FitReport
from costmodel.catalog.corrections import NOUNS
from planner.calibrations.words import FIGURES, describe_figures
from planner.presentation import words
from planner.presentation.summary import Row, Section
from web.charts import INK, MUTED, SERIES, Chart, rows

STAGES = {"before": "Before", "left_out": "After, left out"}
# Errors are shares, so a figure's unit is left off.
TITLES = {
    "tokens_per_s_per_gpu": "Training speed",
    "output_tokens_per_s": "Serving speed",
    "tpot_ms": "TPOT",
    "ttft_ms": "TTFT",
    "time_us": "Collective time",
}


def error_table(report: FitReport) -> Section:
    lines = [
        Row([_figure(error["figure"]), words.whole(error["runs"]), *(f"{error[at]:.1%}" for at in ("before", "after"))])
        for error in report["errors"]
    ]
    return Section("Median error on left-out runs", ["Figure", "Runs", "Before", "After"], lines)


def factor_tables(report: FitReport) -> list[Section]:
    return [
        Section(
            f"Factors for {NOUNS[kind]} runs",
            [NOUNS[kind].capitalize(), "Factor"],
            [Row([name.replace("_", " "), f"{factor:.2f}"]) for name, factor in factors.items()],
        )
        for kind, factors in report["factors"].items()
    ]


def error_chart(report: FitReport) -> Chart:
    points, lines = [], []
    for run in report["runs"]:
        ids, measured = ", ".join(map(str, run["runs"])), describe_figures({run["figure"]: run["measured"]})
        errors = [predicted / run["measured"] - 1 for predicted in (run["before"], run["left_out"])]
        lines.append(Row([ids, measured, *(f"{error:+.1%}" for error in errors)]))
        points += [
            {"Run": ids, "Measured": measured, "figure": _figure(run["figure"]), "stage": stage, "Error": error}
            for stage, error in zip(STAGES.values(), errors, strict=True)
        ]
    stages, figures = list(STAGES.values()), [_figure(error["figure"]) for error in report["errors"]]
    marks = (
        alt.Chart(rows(points))
        .mark_point(size=70, filled=True, opacity=0.75)
        .encode(
            x=alt.X("Error:Q", title="Predicted against measured", axis=alt.Axis(format="+.2~%", tickCount=6)),
            y=alt.Y("figure:N", title=None, sort=figures),
            yOffset=alt.YOffset("stage:N", scale=alt.Scale(domain=stages)),
            color=alt.Color("stage:N", title=None, scale=alt.Scale(domain=stages, range=[MUTED, SERIES[0]])),
            shape=alt.Shape("stage:N", title=None, scale=alt.Scale(domain=stages, range=["diamond", "circle"])),
            tooltip=["Run:N", "Measured:N", alt.Tooltip("Error:Q", format="+.1%")],
        )
    )
    zero = alt.Chart(rows([{"Error": 0}])).mark_rule(color=INK).encode(x="Error:Q")
    return Chart(
        "Each run's error",
        "A mark on the line is a run that was predicted exactly.",
        zero + marks,
        table=Section("Each run's error", ["Run", "Measured", *stages], lines),
        height=100 + 55 * len(report["errors"]),
    )


def _figure(name: str) -> str:
    return TITLES.get(name, FIGURES[name])
