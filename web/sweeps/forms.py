"""The form that starts a sweep: rows of a field and its values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django import forms

from costmodel.core.errors import SpecError
from costmodel.models.hf.config import DECODER_KEYS
from planner.presentation.inputs import describe_list
from planner.scenarios.fields import given_keys
from planner.scenarios.models import Scenario
from planner.sweeps.grid import CONFIG_PREFIX, MAX_FIELDS, read_grid, size, variable_fields
from planner.sweeps.services import SweepFields
from web.form_errors import show_errors
from web.kinds import page_for
from web.sweeps.typed_values import read_typed

USUAL_ROWS = 3
_ROWS = [(f"field_{place}", f"values_{place}") for place in range(MAX_FIELDS)]


@dataclass(frozen=True)
class Preview:
    """The parsed grid's size and axes, or the errors that prevent parsing it."""

    points: int
    axes: list[tuple[str, str]]
    problems: list[str]


class SweepForm(forms.Form):
    name = forms.CharField(required=False, max_length=200, help_text="Optional.")

    def __init__(self, scenario: Scenario, data: Mapping[str, Any] | None) -> None:
        super().__init__(data, initial=_suggestion(scenario))
        self.scenario = scenario
        self.vary: dict[str, Any] = {}
        self._holders: dict[str, str] = {}
        choices = _choices(scenario)
        for field, values in _ROWS:
            label = "Vary" if field == "field_0" else "And vary"
            self.fields[field] = forms.ChoiceField(label=label, choices=choices, required=False)
            self.fields[values] = forms.CharField(label="Over", required=False, max_length=20_000)

    def usual_rows(self) -> list[list[forms.BoundField]]:
        return [[self[name] for name in row] for row in _ROWS[:USUAL_ROWS]]

    def further_rows(self) -> list[list[forms.BoundField]]:
        return [[self[name] for name in row] for row in _ROWS[USUAL_ROWS:]]

    def uses_further_rows(self) -> bool:
        return any(field.value() for row in self.further_rows() for field in row)

    def clean(self) -> None:
        for field, values in _ROWS:
            path, text = self.cleaned_data.get(field), self.cleaned_data.get(values)
            if path in self.vary:
                self.add_error(field, f"{path} is chosen twice. Put all its values in one row.")
            elif text and path == "":
                self.add_error(field, "Choose the field that these values are for.")
            elif path and text == "":
                self.add_error(values, f"Give values for {path}{self._such_as(path)}.")
            elif path and text:
                self._read(path, values, text)

    def sweep_fields(self) -> SweepFields:
        given = {"scenario": self.scenario.pk, "vary": self.vary, "name": self.cleaned_data["name"] or None}
        return SweepFields.parse(given)

    def show(self, refusal: SpecError) -> None:
        for error in refusal.errors:
            if error["field"] == "vary":
                self.add_error(None, error["message"])
            else:
                show_errors(self, SpecError([error]), fields=self._holders)

    def preview(self) -> Preview:
        if not self.is_bound:
            return SweepForm(self.scenario, self.initial).preview()
        if not self.is_valid():
            return Preview(0, [], [str(error) for errors in self.errors.values() for error in errors])
        try:
            grid = read_grid(self.scenario.kind, self.sweep_fields().vary) if self.vary else {}
        except SpecError as refusal:
            return Preview(0, [], [str(refusal)])
        return Preview(size(grid), [(path, describe_list(values)) for path, values in grid.items()], [])

    def _read(self, path: str, holder: str, text: str) -> None:
        self._holders[f"vary.{path}"] = holder
        try:
            self.vary[path] = read_typed(text)
        except SpecError as refusal:
            self.add_error(holder, str(refusal))

    def _such_as(self, path: str) -> str:
        field = variable_fields(self.scenario.kind).get(path)
        if field and field.choices:
            return f", from {describe_list(field.choices)}"
        examples = {
            "hardware": "h100-sxm, h200-sxm",
            "model": "llama-3.1-8b, llama-3.1-70b",
            "speculative.drafter": "null, mtp, eagle",
            "prefill": "[null, {}]",
        }
        return f", such as {examples[path]}" if path in examples else ""


def _choices(scenario: Scenario) -> list[Any]:
    """The fields that take plain values, grouped under the part of the spec that holds them."""
    paths = [
        path
        for path, field in variable_fields(scenario.kind).items()
        if (field.accepts_string or not field.document or path == "prefill")
        and not path.startswith("speculative.drafter.")
        and (field.suffixes or not path.startswith("hardware.accelerator."))
    ]
    paths = [path for path in paths if path not in ("model.hf_config", "stages")] + _config_paths(scenario)
    groups: dict[str, list[tuple[str, str]]] = {}
    for path in sorted(paths, key=lambda path: path.count(".")):
        groups.setdefault(path.rpartition(".")[0] or "main fields", []).append((path, path))
    return [("", "Choose a field"), *groups.items()]


def _config_paths(scenario: Scenario) -> list[str]:
    """The paths of the integers in the model's `config.json`, where it has one."""
    model = given_keys(scenario.spec).get("model")
    if isinstance(model, str) and scenario.plan:
        model = scenario.plan.catalog.get("models", {}).get(model.strip().lower())
    config = given_keys(model).get("hf_config", {}) if isinstance(model, dict) else {}
    prefix = CONFIG_PREFIX
    if decoder := next((key for key in DECODER_KEYS if isinstance(config.get(key), dict)), None):  # if multimodal
        prefix, config = f"{prefix}{decoder}.", config[decoder]
    return [prefix + key for key, value in config.items() if type(value) is int and not key.endswith("_id")]


def _suggestion(scenario: Scenario) -> dict[str, str]:
    """The form's initial values: the sweep that most people want first."""
    first = page_for(scenario.kind).first_sweep(scenario.plan.headline if scenario.plan else {})
    return {"field_0": first[0], "values_0": first[1]} if first else {}
