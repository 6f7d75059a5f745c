"""Attention's share of the FLOPs, against the context."""

import altair as alt

from costmodel.models.model import Model
from planner.presentation.summary import Row, Section
from planner.presentation.words import percent, whole
from web.charts.chart import Chart, rows
from web.charts.marks import DASHED, MAX_TICKS, chosen, tooltip
from web.charts.theme import SERIES

CONTEXTS = [2**power for power in range(9, 21)]
COUNTS = ["Causal", "Full square"]
_AS_CONTEXT = "datum.value < 1024 ? datum.value : datum.value < 1048576 ? datum.value / 1024 + 'k' : '1M'"


def attention_chart(model: Model, tokens: int, label: str = "This plan") -> Chart:
    """Attention's share of the FLOPs at contexts from 512 tokens to a million, and at the job's own."""
    contexts = sorted({*CONTEXTS, tokens})
    shares = {each: [model.attention_share(each, causal=causal) for causal in (True, False)] for each in contexts}
    own = shares[tokens][0]
    points = [
        {"tokens": context, "share": part, "Count": name, "Tokens": whole(context), "Share": percent(part)}
        for context in contexts
        for name, part in zip(COUNTS, shares[context], strict=True)
    ]
    legend = alt.Legend(title=None, symbolType="stroke")
    lines = (
        alt.Chart(rows(points))
        .mark_line()
        .encode(
            x=alt.X(
                "tokens:Q",
                scale=alt.Scale(type="log", base=2, nice=False, padding=12),
                axis=alt.Axis(
                    title="Context in tokens", values=CONTEXTS[1::2], labelExpr=_AS_CONTEXT, tickCount=MAX_TICKS
                ),
            ),
            y=alt.Y("share:Q", scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(title="Share of FLOPs", format="%")),
            color=alt.Color("Count:N", scale=alt.Scale(domain=COUNTS, range=[SERIES[0], SERIES[7]]), legend=legend),
            strokeDash=alt.StrokeDash("Count:N", scale=alt.Scale(domain=COUNTS, range=[[1, 0], DASHED]), legend=legend),
            tooltip=tooltip("Count", "Tokens", "Share"),
        )
    )
    title = "Attention against context"
    table = [Row([whole(each), *map(percent, shares[each])], marked=each == tokens) for each in contexts]
    return Chart(
        title,
        f"At {whole(tokens)} tokens, causal attention is {percent(own)} of a forward pass's FLOPs. "
        "Kernels that compute the full square do more.",
        alt.layer(lines, *chosen({"tokens": tokens, "share": own}, "tokens", "share", label)),
        Section(title, ["Tokens", *COUNTS], table),
        height=300,
    )
