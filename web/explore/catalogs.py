"""The hardware and model catalogs."""

import json

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from costmodel.catalog.offers import Offer, offer
from costmodel.catalog.resolve import resolve_model
from costmodel.core.units import TERA
from costmodel.core.wording import exact
from hardware_catalog.models import Accelerator, Cluster
from planner.accounts.models import User
from planner.catalog.tables import access_entry, current_catalog
from planner.model_configs.models import ModelConfig
from planner.presentation.kinds import summarise
from planner.presentation.summary import Row, Section
from planner.presentation.words import number
from web.charts.attention import attention_chart
from web.charts.explore import cheapest_chart
from web.explore.forms import ModelForm
from web.explore.sorting import Columns, sorted_by
from web.pages import page

PAGE_SIZE = 100
OFFER_COLUMNS: Columns[Offer] = {
    "name": ("Accelerator", "", lambda row: row.name.casefold()),
    "memory": ("Memory", "GB", lambda row: row.hardware.sheet.memory_gb),
    "bandwidth": ("Bandwidth", "GB/s", lambda row: row.roof.bytes_per_s),
    "peak": ("16-bit peak", "TFLOP/s", lambda row: row.roof.flops_per_s),
    "ridge": ("Ridge point", "FLOPs a byte", lambda row: row.roof.ridge_point),
    "price": ("Price", "an hour", lambda row: row.hardware.usd_per_gpu_hour),
    "flop-price": ("Compute", "an exaFLOP", lambda row: row.usd_per_exaflop),
    "bandwidth-price": ("Bandwidth", "a TB/s for an hour", lambda row: row.usd_per_hour_per_tb_s),
}
MODEL_COLUMNS: Columns[ModelConfig] = {
    "name": ("Model", "", lambda row: (row.name or row.key).casefold()),
    "parameters": ("Parameters", "", lambda row: row.counts.get("params_total")),
    "active": ("Active", "", lambda row: row.counts.get("params_active")),
    "layers": ("Layers", "", lambda row: row.counts.get("layers")),
    "width": ("Width", "", lambda row: row.counts.get("hidden")),
    "kv": ("KV cache a token", "", lambda row: row.counts.get("kv_bytes_per_token")),
}


@page
def hardware_list(request: HttpRequest, user: User) -> HttpResponse:
    catalog = current_catalog()
    offers = [offer(key, catalog) for key in catalog.accelerators]
    rows, headings = sorted_by(offers, OFFER_COLUMNS, request.GET.get("sort", ""))
    compute = [(row.name, row.usd_per_exaflop) for row in offers if row.usd_per_exaflop is not None]
    bandwidth = [(row.name, row.usd_per_hour_per_tb_s) for row in offers if row.usd_per_hour_per_tb_s is not None]
    charts = [
        cheapest_chart("Cheapest compute", "10¹⁸ 16-bit FLOPs at peak, which is what training mostly buys.", compute),
        cheapest_chart("Cheapest bandwidth", "A TB/s for an hour, which is what decoding mostly buys.", bandwidth),
    ]
    clusters = Cluster.objects.select_related("accelerator", "price")
    context = {"offers": rows, "headings": headings, "charts": charts if compute else [], "clusters": clusters}
    return render(request, "web/explore/hardware.html", context)


@page
def accelerator_detail(request: HttpRequest, user: User, key: str) -> HttpResponse:
    row, catalog = access_entry(user, Accelerator, key), current_catalog()
    own = offer(row.key, catalog)
    peaks = [Row([name, exact(roof.flops_per_s / TERA), number(roof.ridge_point)]) for name, roof in own.roofs.items()]
    prices = (price for price in catalog.prices.values() if price.accelerator == row.key)
    cheapest_first = sorted(prices, key=lambda price: price.effective_usd_per_gpu_hour)
    context = {
        "sheet": row,
        "offer": own,
        "peaks": Section("Dense peaks", ["Format", "TFLOP/s", "Ridge point"], peaks),
        "prices": Paginator(cheapest_first, PAGE_SIZE).get_page(request.GET.get("page")),
        "clusters": row.clusters.select_related("accelerator", "price"),
    }
    return render(request, "web/explore/accelerator.html", context)


@page
def model_list(request: HttpRequest, user: User) -> HttpResponse:
    models = ModelConfig.objects.all()
    for word in request.GET.get("q", "").replace("\0", "").split()[:10]:
        models = models.filter(Q(key__icontains=word) | Q(name__icontains=word))
    rows, headings = sorted_by(models, MODEL_COLUMNS, request.GET.get("sort", ""))
    shown = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "web/explore/models.html", {"page": shown, "headings": headings})


@page
def model_detail(request: HttpRequest, user: User, key: str) -> HttpResponse:
    row, form = access_entry(user, ModelConfig, key), ModelForm(request.GET)
    context = {"model": row, "form": form, "config": json.dumps(row.hf_config, indent=2, ensure_ascii=False)}
    if result := form.answer(model=row.key):
        chart = attention_chart(resolve_model(row.key, current_catalog()).model, result["seq_len"], "This length")
        context |= {"summary": summarise(result), "charts": [chart]}
    return render(request, "web/explore/model.html", context)
