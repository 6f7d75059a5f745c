"""What each team is charged, by month."""

from datetime import UTC, datetime
from itertools import groupby
from math import isnan
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from costmodel.core.errors import SpecError
from planner.accounts.access import named_teams
from planner.accounts.models import User
from planner.capacity.access import named_pools
from planner.capacity.usage.accounts import UNASSIGNED
from planner.core.moments import EARLIEST, LATEST, OUT_OF_RANGE, now
from planner.files.writing import FORMATS
from planner.presentation import words
from planner.reports.chargeback import month_start
from planner.reports.chargeback_statement import (
    DOLLAR_NAMES,
    DOLLARS,
    HOUR_NAMES,
    HOURS,
    HOW_HOURS_ADD_UP,
    Statement,
    statement,
)
from planner.reports.chargeback_workbook import as_statement_workbook
from web.capacity import fields
from web.pages import page

PAGE_SIZE, USUAL_MONTHS, MAX_MONTHS = 100, 3, 36


class MonthField(forms.DateField):
    def __init__(self, label: str) -> None:
        super().__init__(
            label=label,
            required=False,
            input_formats=["%Y-%m", "%Y-%m-%d"],
            error_messages={"invalid": "Give a month like 2030-03."},
            widget=forms.TextInput({"type": "month", "placeholder": "2030-03"}),
        )

    def clean(self, value: Any) -> datetime | None:
        """The first instant of the month."""
        day = super().clean(value)
        if day and not EARLIEST.year <= day.year < LATEST.year:
            raise forms.ValidationError(OUT_OF_RANGE)
        return datetime(day.year, day.month, 1, tzinfo=UTC) if day else None


class ChargebackForm(fields.Form):
    start = MonthField("First month")
    end = MonthField("Last month")
    team = forms.ChoiceField(required=False)
    pool = forms.ChoiceField(required=False)

    def clean(self) -> None:
        """Fills in the months. By default they end with this one, unless the first is still to come."""
        if self.errors:
            return
        first, last = self.cleaned_data["start"], self.cleaned_data["end"]
        this = month_start(now())
        last = last or (month_start(first, USUAL_MONTHS - 1) if first and first > this else this)
        first = first or month_start(last, 1 - USUAL_MONTHS)
        if last < first:
            self.add_error("end", "The last month cannot come before the first.")
        elif last >= month_start(first, MAX_MONTHS):
            self.add_error("end", f"Choose at most {MAX_MONTHS} months.")
        self.window = first, month_start(last, 1)
        self.data = dict(self.data.items()) | {"start": f"{first:%Y-%m}", "end": f"{last:%Y-%m}"}


@page
def chargeback(request: HttpRequest, user: User) -> HttpResponse:
    form, pools, teams = ChargebackForm(request.GET), named_pools([]), named_teams([])
    form.offer("pool", fields.by_slug(pools, "All pools"))
    form.offer("team", [*fields.by_slug(teams, "All teams"), (UNASSIGNED, UNASSIGNED)])
    context: dict[str, Any] = {"form": form, "has_pools": bool(pools)}
    if form.is_valid():
        (start, end), chosen = form.window, form.given("pool", "team")
        try:
            shown = statement(start=start, end=end, **chosen)
        except SpecError as refusal:
            form.refuse(refusal, {"from": "start", "to": "end"})
        else:
            if request.GET.get("format") == "xlsx":
                return _download(shown)
            months = {"start": form.data["start"], "end": form.data["end"]}
            context |= {"statement": shown, "chosen": chosen}
            context["same_months"] = urlencode(months | {"pool": chosen["pool"] or ""})
            context["same_filters"] = urlencode({name: slug or "" for name, slug in chosen.items()})
            if not shown.rows.empty:
                context |= _summary(shown) | _breakdown(shown, request.GET.get("page"), by_pool=bool(chosen["team"]))
    return render(request, "web/capacity/chargeback.html", context, status=form.http_status)


def _download(shown: Statement) -> HttpResponse:
    name = f"chargeback-{shown.months[0]:%Y-%m}-to-{shown.months[-1]:%Y-%m}.xlsx"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(as_statement_workbook(shown), FORMATS["xlsx"].media_type, headers=headers)


def _summary(shown: Statement) -> dict[str, Any]:
    by_team = shown.charged_by_month("team_name", "team", "cost_centre")
    return {
        "teams": [(*keys, _dollars(charged)) for keys, charged in by_team],
        "in_all": _dollars(shown.charged_in_all()),
    }


def _breakdown(shown: Statement, page_number: str | None, *, by_pool: bool) -> dict[str, Any]:
    """A page of rows for each month and team, on each accelerator or in each pool, under their month's dollars."""
    table = shown.sums("time", "team_name", "team", *(("pool_name", "pool") if by_pool else ()), "accelerator")
    places = Paginator(range(len(table)), PAGE_SIZE).get_page(page_number)
    decimals = 2 if (shown.rows[HOUR_NAMES] % 1).any(axis=None) else 0

    def with_cells(row: dict[Any, Any]) -> dict[Any, Any]:
        hours = [f"{row[name]:,.{decimals}f}" if row[name] else words.ABSENT for name in HOUR_NAMES]
        return row | {"cells": hours + _dollars([row[name] for name in DOLLAR_NAMES])}

    rows = map(with_cells, table.iloc[places.start_index() - 1 : places.end_index()].to_dict("records"))
    monthly = shown.sums("time").set_index("time")[DOLLAR_NAMES]
    return {
        "page": places,
        "how_hours_add_up": HOW_HOURS_ADD_UP,
        "has_fractions": bool(decimals),
        "hour_columns": HOURS,
        "dollar_columns": DOLLARS,
        "months": [
            (month, _dollars(monthly.loc[month].tolist()), list(own))
            for month, own in groupby(rows, lambda row: row["time"])
        ],
        "accelerators": list(map(with_cells, shown.sums("accelerator").to_dict("records"))),
        "total": _dollars(list(shown.total.values())),
    }


def _dollars(figures: list[float]) -> list[str]:
    return ["No price" if isnan(usd) else words.exact_usd(usd) if usd else words.ABSENT for usd in figures]
