"""The form of each catalog table's entries, and the columns of its list."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict

from costmodel.core.documents import Document
from costmodel.core.wording import exact
from hardware_catalog.models import Accelerator, Entry
from planner.catalog.tables import TABLES
from planner.core.editing import version_of
from planner.presentation import words
from web.account.document_forms import fields_of, initial_of, typed
from web.account.editing import VersionedForm

SOURCE = {"sources": "Sources", "as_of": "Date of the figures", "notes": "Notes"}
HINTS = {
    "key": "What specs call it. It cannot be changed.",
    "memory_gb": "As marketed.",
    "memory_mib_reported": "As nvidia-smi shows it.",
    "structured_sparsity": "",
    "as_of": "",
    "basis": "Only on-demand prices count toward the default.",
    "usd_per_gpu_hour": "Leave it blank for owned hardware.",
    "price": "A price's key. Blank means the median on-demand price.",
    "node_network_gbit_per_gpu": "One GPU's share, in one direction.",
}


@dataclass(frozen=True)
class TableLayout:
    groups: Mapping[str, Mapping[str, str]]
    """The form's headings, each with its fields and their labels."""
    columns: Mapping[str, Callable[[Any], str]]
    """The list's headings, each with the function that makes its cell from a row."""


TABLE_LAYOUTS = {
    "accelerators": TableLayout(
        {
            "The device": {"key": "Key", "name": "Name", "vendor": "Vendor", "year": "Year", "family": "Family"},
            "Memory": {
                "memory_gb": "Memory, GB",
                "memory_bandwidth_gb_s": "Bandwidth, GB/s",
                "memory_mib_reported": "Reported memory, MiB",
                "l2_mb": "L2 cache, MB",
            },
            "Dense peaks": {
                **{f"{name}_tflops": f"{name.upper()}, TFLOP/s" for name in ("bf16", "fp16", "fp8", "fp4", "tf32")},
                "fp32_tflops": "FP32, TFLOP/s",
                "int8_tops": "INT8, TOP/s",
                "measured_max_bf16_tflops": "Best measured BF16, TFLOP/s",
                "compute_units": "Compute units",
                "tdp_w": "Power limit, W",
                "structured_sparsity": "2:4 sparsity doubles these",
            },
            "Links": {
                "scale_up_link": "Scale-up link",
                "scale_up_topology": "Topology",
                "scale_up_gb_s_per_direction": "GB/s in one direction",
                "scale_up_domain": "Domain",
                "usual_gpus_per_node": "Usual GPUs a node",
                "usual_node_network_gbit_per_gpu": "Usual network, Gbit/s a GPU",
            },
        },
        {
            "Memory, GB": lambda row: words.whole(row.memory_gb),
            "GB/s": lambda row: words.whole(row.memory_bandwidth_gb_s),
            "16-bit TFLOP/s": lambda row: words.whole(row.bf16_tflops or row.fp16_tflops),
        },
    ),
    "clusters": TableLayout(
        {
            "The cluster": {"key": "Key", "name": "Name", "accelerator": "Accelerator", "price": "Price"},
            "Its nodes": {"gpus_per_node": "GPUs a node", "node_network_gbit_per_gpu": "Network, Gbit/s a GPU"},
        },
        {
            "Accelerator": lambda row: row.accelerator_id,
            "GPUs a node": lambda row: words.whole(row.gpus_per_node),
            "Gbit/s a GPU": lambda row: exact(row.node_network_gbit_per_gpu),
        },
    ),
    "prices": TableLayout(
        {
            "The price": {
                "key": "Key",
                "accelerator": "Accelerator",
                "basis": "Basis",
                "usd_per_gpu_hour": "USD a GPU-hour",
                "provider": "Provider",
                "instance_type": "Instance type",
                "region": "Region",
            },
            "If it is owned": {
                "purchase_usd_per_gpu": "Purchase, USD a GPU",
                "lifetime_years": "Lifetime, years",
                "power_w_per_gpu": "Power, W a GPU",
                "usd_per_kwh": "USD a kWh",
                "upkeep_usd_per_gpu_year": "Upkeep, USD a GPU-year",
                "utilization": "Utilization, from 0 to 1",
            },
        },
        {
            "Accelerator": lambda row: row.accelerator_id,
            "Basis": lambda row: row.basis.replace("_", " "),
            "A GPU-hour": lambda row: words.usd(row.as_document().effective_usd_per_gpu_hour),
        },
    ),
    "models": TableLayout(
        {"The model": {"key": "Key", "name": "Name", "hf_config": "config.json"}},
        {
            "Parameters": lambda row: words.count(row.counts["params_total"]),
            "Active": lambda row: words.count(row.counts["params_active"]),
        },
    ),
}


class EntryForm(VersionedForm):
    def __init__(self, table: str, data: QueryDict | None, row: Entry | None) -> None:
        super().__init__(data, initial=initial_of(row.as_document()) | {"version": version_of(row)} if row else {})
        self.kind = TABLES[table].document
        labels = {
            name: label for group in (*TABLE_LAYOUTS[table].groups.values(), SOURCE) for name, label in group.items()
        }
        self.fields |= fields_of(self.kind, labels)
        others = [name for name in self.kind.model_fields if name not in labels]
        self.layout = {**TABLE_LAYOUTS[table].groups, "Other figures": others, "Where it comes from": SOURCE}
        for name in self.fields.keys() & HINTS.keys():
            self.fields[name].help_text = HINTS[name]
        self.fields["key"].disabled = row is not None
        if "accelerator" in self.fields:
            keys = Accelerator.objects.values_list("key", flat=True)
            self.fields["accelerator"].widget = forms.Select(choices=[("", "–"), *((key, key) for key in keys)])

    def groups(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        return ((heading, [self[name] for name in names]) for heading, names in self.layout.items() if names)

    def document(self) -> Document:
        return self.kind.parse(typed(self, self.kind))
