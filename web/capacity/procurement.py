"""What to buy: a pool's unmet demand, and its cost against the GPUs reserved."""

import altair as alt
import numpy as np
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.capacity.access import named_pools
from planner.capacity.models import Pool
from planner.presentation import words
from planner.presentation.summary import Row, Section
from planner.reports.procurement import Prices, Purchase, purchases
from web.capacity import fields
from web.capacity.windows import DatesForm, report_query
from web.charts import Chart, rows
from web.charts.marks import chosen, horizontal_rule, short_axis, tooltip
from web.pages import page

MOST_POINTS = 40
_COLUMNS = ["GPUs reserved", "GPU-hours on demand", "Cost"]


class PurchaseForm(DatesForm):
    pool = forms.ChoiceField(required=False)
    reserved_usd = fields.text("Reserved, $ a GPU-hour", inputmode="decimal")
    on_demand_usd = fields.text("On demand, $ a GPU-hour", inputmode="decimal")
    field_order = ("pool",)

    def prices(self) -> dict[str, str | None]:
        return {name: self.cleaned_data[name] or None for name in Prices.model_fields}

    def purchase(self, pools: list[Pool]) -> Purchase | None:
        """For the chosen pool, or else the one that is shortest. What it took by default is then shown in the form."""
        if not (pools and self.is_valid()):
            return None
        given, start, end = self.cleaned_data, self.midnight_of("start"), self.midnight_of("end")
        try:
            prices = Prices.parse(self.prices())
            found = purchases(
                pools=named_pools([given["pool"]]) if given["pool"] else pools, start=start, end=end, prices=prices
            )
        except SpecError as refusal:
            self.refuse(refusal, {"from": "start", "to": "end"})
            return None
        shown = max(found, key=lambda each: each.short_gpu_hours)
        self.data = dict(self.data.items()) | {
            "pool": shown.pool.slug,
            "start": shown.start.date(),
            "end": shown.end.date(),
        }
        for name in Prices.model_fields:
            usd = getattr(shown, name)
            self.fields[name].widget.attrs["placeholder"] = "" if usd is None else words.rate(usd).removeprefix("$")
        return shown


@page
def what_to_buy(request: HttpRequest, user: User) -> HttpResponse:
    form, pools = PurchaseForm(request.GET), named_pools([])
    form.offer("pool", fields.by_slug(pools))
    context: dict[str, object] = {"form": form, "pools": pools}
    if purchase := form.purchase(pools):
        query = report_query(purchase.start, purchase.end, pool=purchase.pool.slug, **form.prices())
        context |= {"purchase": purchase, "query": query, "cost_chart": _cost_chart(purchase)}
    return render(request, "web/capacity/procurement.html", context, status=form.http_status)


def _cost_chart(purchase: Purchase) -> Chart | None:
    """The cost is straight between one level of shortage and the next, so those are its points."""
    best, shortage = purchase.reserve_gpus, purchase.shortage
    if best is None or not shortage.peak_gpus:
        return None
    corners = shortage.gpus[np.linspace(0, len(shortage.gpus) - 1, MOST_POINTS).round().astype(int)]
    points, table = {}, []
    for gpus in sorted({0, best, *map(int, corners)}):
        cost_usd = purchase.cost_with(gpus)
        cells = [words.whole(gpus), words.exact_hours(shortage.on_demand_gpu_hours(gpus)), words.exact_usd(cost_usd)]
        points[gpus] = {"gpus": gpus, "cost_usd": cost_usd} | dict(zip(_COLUMNS, cells, strict=True))
        table.append(Row(cells, marked=gpus == best))
    line = (
        alt.Chart(rows(points.values()))
        .mark_line(point=alt.OverlayMarkDef(size=30))
        .encode(
            x=alt.X("gpus:Q", axis=short_axis(_COLUMNS[0]), scale=alt.Scale(nice=False, padding=30)),
            y=alt.Y("cost_usd:Q", axis=short_axis("Cost", in_usd=True), scale=alt.Scale(zero=False, padding=30)),
            tooltip=tooltip(*_COLUMNS),
        )
    )
    all_on_demand = horizontal_rule("cost_usd", purchase.cost_with(0), "All on demand")
    drawing = alt.layer(line, *all_on_demand, *chosen(points[best], "gpus", "cost_usd", "Cheapest", below=True))
    title, description = "Cost against GPUs reserved", "Whatever the reserved GPUs do not cover is rented on demand."
    return Chart(title, description, drawing, Section(title, _COLUMNS, table), height=300)
