"""Form fields for the keys of a `Document`. They check nothing, since parsing the document does."""

import json
from collections.abc import Mapping
from typing import Any

from django import forms

from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
from planner.catalog.files.writing import plain
from planner.model_configs.config_files import read_config

LONG_TEXT = 1000


class ConfigField(forms.CharField):
    """A form field for a `config.json`, edited as text."""

    def prepare_value(self, value: Any) -> Any:
        return json.dumps(value, indent=2) if isinstance(value, dict) else value

    def clean(self, value: Any) -> Any:
        try:
            return read_config(value or "")
        except SpecError as error:
            raise forms.ValidationError(str(error)) from None


def fields_of(document: type[Document], labels: Mapping[str, str]) -> dict[str, forms.Field]:
    """A form field for each of the document's keys, in its order. A key with no label goes by its name."""
    schema = document.model_json_schema(mode="serialization")
    fields = {}
    for name, described in schema["properties"].items():
        field = _field(described.get("anyOf", [described])[0], described.get("default"))
        field.label, field.help_text = labels.get(name, name), described.get("description", "").replace("`", "")
        field.required = name in schema.get("required", [])
        fields[name] = field
    return fields


def _field(shape: Mapping[str, Any], default: object) -> forms.Field:
    if "enum" in shape:
        choices = [(choice, choice.replace("_", " ")) for choice in shape["enum"]]
        return forms.ChoiceField(choices=choices if default else [("", "–"), *choices], initial=default)
    if shape.get("type") == "boolean" and default is None:
        return forms.ChoiceField(choices=[("", "–"), ("true", "yes"), ("false", "no")])
    if shape.get("type") == "boolean":
        return forms.BooleanField(initial=default)
    if shape.get("type") == "object":
        return ConfigField(widget=forms.Textarea({"rows": 18, "spellcheck": "false"}))
    if shape.get("format") == "date":
        return forms.CharField(widget=forms.DateInput({"type": "date"}))
    return forms.CharField(widget=forms.Textarea({"rows": 2}) if shape.get("maxLength", 0) > LONG_TEXT else None)


def initial_of(entry: Document) -> dict[str, Any]:
    return {name: plain(value) for name, value in entry}


def typed(form: forms.BaseForm, document: type[Document]) -> dict[str, Any]:
    """The form's values for the document's keys, leaving out the blank ones."""
    return {name: value for name in document.model_fields if (value := form.cleaned_data.get(name, "")) != ""}
