"""Fields in which a catalog entry or a pool is picked by typing. They show its name, and give the form its key."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from costmodel.catalog import Catalog
from costmodel.catalog.entries import Accelerator, Cluster, ModelConfig
from costmodel.catalog.names import aliases
from planner.presentation.words import rate, usd
from web.spec_forms.pools import PoolChoice


@dataclass(frozen=True)
class Option:
    key: str
    name: str
    note: str = ""
    other_names: Sequence[str] = ()


class Picker(forms.TextInput):
    """A text field with a `<datalist>`, which picker.js turns into a combobox.

    Text that is no option's name goes to the cost model as it is, to be read as a key or an alias, or refused.
    """

    options: Sequence[Option] = ()

    def offer(self, options: Iterable[Option]) -> None:
        options = list(options)
        uses = Counter(option.name for option in options)
        self.options = [
            option if uses[option.name] == 1 else replace(option, name=f"{option.name} ({option.key})")
            for option in options
        ]

    def key_of(self, typed: str) -> str:
        return next((option.key for option in self.options if option.name == typed.strip()), typed)

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> str:
        return self.key_of(data.get(name) or "")

    def format_value(self, value: Any) -> str | None:
        return next((option.name for option in self.options if option.key == value), super().format_value(value))

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        list_id = f"{name}-options"
        options = format_html_join(
            "",
            '<option value="{}" label="{}" data-names="{}"></option>',
            ((option.name, option.note, "|".join([option.key, *option.other_names])) for option in self.options),
        )
        field = super().render(name, value, {**(attrs or {}), "list": list_id}, renderer)
        return format_html('<div class="picker">{}<datalist id="{}">{}</datalist></div>', field, list_id, options)


def picker(label: str | None = None, *, help_text: str = "", blank: str = "Type a name") -> forms.CharField:
    widget = Picker({"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false", "placeholder": blank})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def model_options(catalog: Catalog) -> list[Option]:
    options = [_option(model) for model in catalog.models.values()]
    return _by_name(replace(option, note=_also(option)) for option in options)


def hardware_options(catalog: Catalog, pools: Iterable[PoolChoice]) -> list[Option]:
    """The pools first, as they are what a team can book, and then the accelerators and the clusters."""
    options = []
    for choice in pools:
        sheet, usd_now = _option(catalog.accelerators[choice.pool.accelerator_id]), choice.usd_per_gpu_hour
        facts = [sheet.name, f"{rate(usd_now)} a GPU-hour" if usd_now else ""]
        facts.append("calibrated" if choice.pool.cluster_id in catalog.calibrations else "")
        options.append(Option(choice.key, f"Pool: {choice.pool.name}", " · ".join(filter(None, facts)), [sheet.key]))
    options += _by_name(_option(sheet) for sheet in catalog.accelerators.values())
    clusters = []
    for cluster in catalog.clusters.values():
        sheet = _option(catalog.accelerators[cluster.accelerator])
        note = f"{cluster.gpus_per_node} × {sheet.name}{' · calibrated' * (cluster.key in catalog.calibrations)}"
        clusters.append(_option(cluster, note))
    return options + _by_name(clusters)


def price_options(catalog: Catalog) -> list[Option]:
    options = []
    for key, price in catalog.prices.items():
        sheet = _option(catalog.accelerators[price.accelerator])
        name = f"{sheet.name} from {price.provider or key}, {price.basis.replace('_', ' ')}"
        facts = [f"{usd(price.effective_usd_per_gpu_hour)} a GPU-hour", price.instance_type, price.region]
        options.append(Option(key, name, " · ".join(filter(None, facts))))
    return _by_name(options)


def _option(entry: Accelerator | Cluster | ModelConfig, note: str = "") -> Option:
    return Option(entry.key, entry.name or entry.key, note, [name for name in aliases(entry) if name != entry.name])


def _also(option: Option) -> str:
    return f"Also {', '.join(option.other_names)}" if option.other_names else ""


def _by_name(options: Iterable[Option]) -> list[Option]:
    return sorted(options, key=lambda option: option.name.casefold())
