"""Forms that write a spec. They check nothing themselves: the planner's errors are put beside their fields."""

import re
from typing import Any, ClassVar

from django import forms

from costmodel.errors import SpecError
from hardware_catalog.models import Accelerator, Cluster
from planner.accounts.access import teams_to_act_for
from planner.accounts.models import User
from planner.model_configs.models import ModelConfig
from planner.scenarios.services import ScenarioFields
from planner.spec_files import read_spec

STARTING_YAML = """\
kind: training
model: llama-3.1-70b
hardware: h100-sxm
tokens: 15T
seq_len: 8192
global_batch: 2048
deadline_days: 30
"""


def _text(label: str, help_text: str = "", initial: str = "") -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, initial=initial, required=False)


def _choice(label: str, *values: str, help_text: str = "", initial: str = "") -> forms.CharField:
    widget = forms.Select(choices=[(value, value or "As published") for value in values])
    return forms.CharField(label=label, help_text=help_text, initial=initial, required=False, widget=widget)


def _as_written(text: str) -> str | int:
    """Plain digits are a number in the saved spec, as they would be in a file."""
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,17}", text) else text


def _options(table: type[Accelerator | Cluster | ModelConfig]) -> list[tuple[str, str]]:
    return [(key, name or key) for key, name in table.objects.values_list("key", "name")]


class ScenarioForm(forms.Form):
    title: ClassVar[str]
    groups: ClassVar[dict[str, tuple[str, ...]]]
    """The fields that make the spec, under their headings."""

    name = forms.CharField(label="Name", required=False, widget=forms.TextInput({"required": True, "autofocus": True}))
    team = _choice("Team", help_text="Its members can change the scenario.")

    def __init__(self, user: User, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.fields["team"].widget.choices = [("", "No team"), *teams_to_act_for(user).values_list("slug", "name")]

    def spec(self) -> object:
        raise NotImplementedError

    def field_for(self, spec_path: str) -> str | None:
        """Where an error about this part of the spec is shown. None is the top of the form."""
        raise NotImplementedError

    def scenario_fields(self) -> ScenarioFields:
        name, team = self.cleaned_data["name"], self.cleaned_data["team"]
        return ScenarioFields.parse({"name": name, "team": team or None, "spec": self.spec()})

    def fieldsets(self) -> list[tuple[str, list[forms.BoundField]]]:
        groups = {"Scenario": ("name", "team"), **self.groups}
        return [(heading, [self[name] for name in names]) for heading, names in groups.items()]

    def show(self, refusal: SpecError) -> None:
        for error in refusal.errors:
            if error["field"] in ScenarioForm.base_fields:
                self.add_error(error["field"], error["message"])
                continue
            path = error["field"].removeprefix("spec").removeprefix(".")
            field = self.field_for(path)
            is_exact = field == path.replace(".", "__")
            self.add_error(field, error["message"] if is_exact or not path else f"{path}: {error['message']}")


class YamlForm(ScenarioForm):
    title = "YAML"
    groups: ClassVar = {"Spec": ("text",)}

    text = forms.CharField(
        label="YAML or JSON",
        help_text="The same document that ridgeline estimate and the API take, of any kind.",
        initial=STARTING_YAML,
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 14, "spellcheck": "false"}),
    )

    def spec(self) -> object:
        try:
            return read_spec(self.cleaned_data["text"])
        except SpecError as error:
            raise error.under("spec") from None

    def field_for(self, spec_path: str) -> str:
        return "text"


class JobForm(ScenarioForm):
    """Each field is named for its place in the spec, with `__` for a dot."""

    kind: ClassVar[str]

    model = _choice("Model", initial="llama-3.1-70b")
    hardware = _choice("Hardware", initial="h100-sxm")

    def __init__(self, user: User, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(user, data, initial)
        self.fields["model"].widget.choices = _options(ModelConfig)
        self.fields["hardware"].widget.choices = [
            ("Accelerators", _options(Accelerator)),
            ("Clusters", _options(Cluster)),
        ]

    def spec(self) -> object:
        spec: dict[str, Any] = {"kind": self.kind}
        for name in (name for names in self.groups.values() for name in names):
            if text := self.cleaned_data[name]:
                parent, _, key = name.rpartition("__")
                (spec.setdefault(parent, {}) if parent else spec)[key] = (
                    text if name in JobForm.base_fields else _as_written(text)
                )
        return spec

    def field_for(self, spec_path: str) -> str | None:
        """The field for that path, or else the first one inside it."""
        wanted = f"{spec_path.replace('.', '__')}__"
        return next((name for name in self.fields if f"{name}__".startswith(wanted)), None)


class TrainingForm(JobForm):
    title, kind = "Training", "training"
    groups: ClassVar = {
        "What to train": ("model", "tokens", "seq_len", "global_batch"),
        "Where, and how fast": ("hardware", "precision", "gpus", "deadline_days"),
    }

    tokens = _text("Tokens", "Like 15T, 300B or 1.4e12.", "15T")
    seq_len = _text("Sequence length", "Optional. 8k is 8,192 tokens.")
    global_batch = _text("Global batch", "Optional. Sequences in one step.")
    precision = _choice("Precision", "bf16", "fp16", "fp8", "fp4", "tf32", "fp32")
    gpus = _text("GPUs", "Give this, a deadline, or both.", "1024")
    deadline_days = _text("Deadline in days", "Alone, it finds the GPUs needed.")


class ServingForm(JobForm):
    title, kind = "Serving", "inference"
    groups: ClassVar = {
        "What to serve": ("model", "precision", "input_tokens", "output_tokens"),
        "Where": ("hardware", "gpus"),
        "Traffic": ("load__requests_per_s", "load__concurrency", "slo__ttft_ms", "slo__tpot_ms"),
    }

    precision = _choice("Precision", "", "bf16", "fp16", "fp8", "int8", "fp4", "int4")
    input_tokens = _text("Input tokens", "In a typical request.", "2000")
    output_tokens = _text("Output tokens", "In a typical answer.", "500")
    gpus = _text("GPUs", "Optional. Left empty, they are chosen for you.")
    load__requests_per_s = _text("Requests a second", "Give this or the users. With neither, as much as fits.")
    load__concurrency = _text("Concurrent users", "Each asks again as soon as it is answered.")
    slo__ttft_ms = _text("First token within, in ms", "Optional.")
    slo__tpot_ms = _text("Each later token within, in ms", "Optional.")


FORMS: dict[str, type[ScenarioForm]] = {"training": TrainingForm, "serving": ServingForm, "yaml": YamlForm}
