"""Form fields that write a spec. They check nothing themselves: the cost model's errors are put beside them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

from costmodel.core.wording import SOFTWARE_NAMES
from hardware_catalog.models import Accelerator, Cluster
from planner.model_configs.models import ModelConfig

Options = list[tuple[str, Any]]
_NAMES = {
    **{"full": "Full", "lora": "LoRA", "qlora": "QLoRA", "none": "None", "selective": "Selective"},
    **{"causal": "Next-token prediction", "dpo": "DPO", "distill": "Distillation"},
    **{"all": "All linear layers", "attention": "Attention", "qv": "Query and value"},
    **{"grpo": "GRPO", "dapo": "DAPO", "ppo": "PPO"},
    **SOFTWARE_NAMES,
    **{"trl": "TRL", "axolotl": "Axolotl", "llama-factory": "LLaMA-Factory", "other": "Another engine"},
    **{"random": "At random", "even": "Evenly spaced", "true": "Yes", "false": "No"},
}
"""What menus call the spec's own words."""


def text(label: str | None = None, help_text: str = "", *, blank: str = "") -> forms.CharField:
    """An optional text field. `blank` is its placeholder, which says what leaving it empty means."""
    widget = forms.TextInput({"autocomplete": "off"} | ({"placeholder": blank} if blank else {}))
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def choice(label: str, values: Iterable[object] = (), help_text: str = "", *, blank: str = "") -> forms.CharField:
    options = ({"": blank} if blank else {}) | {str(value): str(value) for value in values}
    return labelled_choice(label, options, help_text)


def labelled_choice(label: str | None, options: Mapping[str, str], help_text: str = "") -> forms.CharField:
    widget = forms.Select(choices=list(options.items()))
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def menu(values: Iterable[str], help_text: str = "", *, blank: str = "", default: str = "") -> forms.CharField:
    """A choice among the spec's own words. Its first option leaves the key out, which means `default` or `blank`."""
    names = {value: _NAMES.get(value, value) for value in values}
    return labelled_choice(None, {"": blank or f"{_NAMES.get(default, default)} (the default)"} | names, help_text)


def yes_or_no(help_text: str, *, blank: str) -> forms.CharField:
    return menu(("true", "false"), help_text, blank=blank)


def code(label: str, help_text: str = "", *, rows: int) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "spellcheck": "false", "autocapitalize": "off"})
    return forms.CharField(label=label, help_text=help_text, required=False, strip=False, widget=widget)


def as_written(typed: str) -> str | int | float:
    """Typed text as a spec's value. Digits, true and false read as in a file. The rest stays text, like 15T."""
    if typed in ("true", "false"):
        return typed == "true"
    if re.fullmatch(r"0|[1-9][0-9]{0,17}", typed):
        return int(typed)
    return float(typed) if re.fullmatch(r"[0-9]{1,7}\.[0-9]{1,8}", typed) else typed


def options_of(table: type[Accelerator | Cluster | ModelConfig]) -> Options:
    named = ((key, name or key) for key, name in table.objects.values_list("key", "name"))
    return sorted(named, key=lambda option: option[1].casefold())


def labels_of(options: Options) -> dict[str, str]:
    """Each option's label by its value, with option groups flattened."""
    groups = (label if isinstance(label, list) else [(value, label)] for value, label in options)
    return dict(option for group in groups for option in group)
