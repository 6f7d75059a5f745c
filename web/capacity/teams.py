"""Utilization and budgets, by team."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from costmodel.core.errors import SpecError
from planner.accounts.access import named_teams
from planner.accounts.models import User
from planner.capacity.access import named_pools
from planner.capacity.levels import Level
from planner.capacity.models import Pool
from planner.capacity.usage.coverage import covered_windows
from planner.core.moments import DAY
from planner.presentation import words
from planner.presentation.summary import Row, Section
from planner.reports.teams import HOUR_COLUMNS, team_budgets, team_hours
from planner.reports.utilization import STEPS, utilization_report
from web.capacity import fields
from web.capacity.timeline_chart import time_axis
from web.capacity.windows import WindowForm, report_query
from web.charts import INK, SERIES, Chart, rows
from web.pages import page


class UtilizationForm(WindowForm):
    pool = forms.ChoiceField(required=False)
    team = forms.ChoiceField(required=False)


@page
def utilization(request: HttpRequest, user: User) -> HttpResponse:
    form, every_team = UtilizationForm(request.GET), named_teams([])
    form.offer("pool", fields.by_slug(named_pools([]), "All pools"))
    form.offer("team", fields.by_slug(every_team, "All teams"))
    start, end = form.window()
    pool, team = form.cleaned_data.get("pool"), form.cleaned_data.get("team")
    pools, teams = named_pools([pool] if pool else []), named_teams([team]) if team else []
    context: dict[str, Any] = {"form": form, "start": start, "end": end, "has_pools": bool(pools)}
    context["budgets"] = team_budgets(teams=teams or every_team)
    context["dollar_budgets"] = [
        row | {"last_day": row["period_end"] - DAY} for row in context["budgets"] if row["budget_usd"] is not None
    ]
    context["unpriced"] = [each.name for each in pools if not each.rates.all()]
    context["query"] = report_query(start, end, by="team", pool=pool, team=team)
    if pools:
        step = "day" if end - start <= 200 * DAY else "week"
        names = {each.slug: each.name for each in every_team}
        try:
            fleet = utilization_report(pools=pools, teams=teams, start=start, end=end, step=step, by="fleet")
            hours = team_hours(pools=pools, start=start, end=end)
        except SpecError as refusal:
            form.refuse(refusal)
        else:
            context["chart"] = _chart(fleet, _covered(pools), step, time_axis((end - start).total_seconds()))
            shown = [row for row in hours if not team or row["team"] == team]
            context["hours"] = [row | {"name": names.get(row["team"], row["team"])} for row in shown]
    return render(request, "web/capacity/teams.html", context, status=form.http_status)


def _covered(pools: list[Pool]) -> Level:
    """How many of the pools have their usage imported, over time."""
    by_pool = covered_windows([pool.pk for pool in pools])
    return Level.of((*window, 1) for windows in by_pool.values() for window in windows)


def _chart(report: pd.DataFrame, covered: Level, step: str, time: alt.X) -> Chart:
    report = report[report["capacity_gpu_hours"] > 0]
    starts_s = np.array([start.timestamp() for start in report["time"]])
    is_measured = covered.gpu_hours_from(starts_s, STEPS[step].total_seconds()) > 0
    days = [f"{start:%Y-%m-%d}" for start in report["time"]]
    booked, waiting, used = ((report[name] / report["capacity_gpu_hours"]).tolist() for name in HOUR_COLUMNS)
    used = [share if is_known else None for share, is_known in zip(used, is_measured, strict=True)]
    lines = {
        "Booked and waiting": [sum(pair) for pair in zip(booked, waiting, strict=True)],
        "Booked": booked,
        "Used": used,
    }
    points = [
        {"time": day, "name": name, "share": share}
        for name, shares in lines.items()
        for day, share in zip(days, shares, strict=True)
    ]
    colours, dashes = [SERIES[1], SERIES[0], INK], [[5, 3], [1, 0], [2, 2]]
    steps = alt.Chart(rows(points)).mark_line(interpolate="step-after")
    drawing = steps.encode(
        time,
        alt.Y("share:Q", title="Share of capacity", axis=alt.Axis(format="%")),
        alt.Color("name:N", title=None, scale=alt.Scale(domain=list(lines), range=colours)),
        alt.StrokeDash("name:N", title=None, scale=alt.Scale(domain=list(lines), range=dashes)),
    )
    cells = [
        Row([day, *("Not measured" if share is None else words.percent(share) for share in shares)])
        for day, *shares in zip(days, booked, waiting, used, strict=True)
    ]
    table = Section("Utilization", ["From", "Booked", "Waiting", "Used"], cells)
    return Chart("Utilization", f"Each {step}’s GPU-hours, as a share of what the pools hold.", drawing, table, 280)
