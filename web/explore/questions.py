"""The matmul, chain and precision pages."""

from typing import Any, get_args

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from costmodel.kinds.matmul import MatmulSpec
from costmodel.kinds.precision import FloatFormat, PrecisionSpec, estimate_precision
from planner.accounts.models import User
from planner.catalog.tables import current_catalog
from planner.presentation.kinds import summarise
from planner.presentation.kinds.precision import formats_section
from web.charts.explore import chain_chart, formats_chart
from web.charts.matmul import matmul_charts
from web.explore.forms import ChainForm, MatmulForm, PrecisionForm, SpecForm
from web.pages import page


@page
def matmul(request: HttpRequest, user: User) -> HttpResponse:
    form = MatmulForm(request.GET)
    result = form.answer()
    charts = matmul_charts(MatmulSpec.parse(form.spec()), result, current_catalog()) if result else []
    return _result_page(request, "matmul", form, result, charts=charts)


@page
def chain(request: HttpRequest, user: User) -> HttpResponse:
    form = ChainForm(request.GET)
    result = form.answer()
    return _result_page(request, "chain", form, result, charts=[chain_chart(result)] if result else [])


@page
def precision(request: HttpRequest, user: User) -> HttpResponse:
    form = PrecisionForm(request.GET)
    result = form.answer()
    if result is None:
        return _result_page(request, "precision", form, None)
    every = [
        estimate_precision(PrecisionSpec.parse(form.spec() | {"precision": name})) for name in get_args(FloatFormat)
    ]
    more = {"charts": [formats_chart(every, result)], "sections": [formats_section(every, result["precision"])]}
    return _result_page(request, "precision", form, result, **more)


def _result_page(request: HttpRequest, name: str, form: SpecForm, result: Any, **more: object) -> HttpResponse:
    context = {"form": form, "summary": result and summarise(result), **more}
    return render(request, f"web/explore/{name}.html", context)
