"""Importing a model by its Hugging Face id or its config file."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.catalog.model_imports import ImportedModel, ModelImport, import_model
from planner.catalog.tables import require_contributor
from planner.model_configs.config_files import MAX_CONFIG_BYTES, QUANT_CONFIG, is_quant_config, read_config
from planner.model_configs.models import ModelConfig
from web.account.document_forms import typed
from web.imports import samples
from web.imports.previews import FileChooser, Files, Import, ImportForm, preview_then_confirm
from web.pages import page, posted


class ModelForm(ImportForm):
    file = forms.Field(required=False, widget=FileChooser(multiple=True))
    hf_id = forms.CharField(
        label="Hugging Face id",
        required=False,
        widget=forms.TextInput({"placeholder": "Qwen/Qwen3-8B"}),
        help_text="Or the address of the model's page. Only its config files are fetched.",
    )
    key = forms.CharField(
        required=False, help_text="What specs will call it. By default, from the id or the file's name."
    )
    name = forms.CharField(required=False, help_text="Optional.")


def _configs(files: Files) -> tuple[str, dict[str, Any]]:
    """The config's file name, and the import's fields. Browsers rename downloads, so contents tell the files apart."""
    read = []
    for name, data in files:
        try:
            read.append((name, read_config(data)))
        except SpecError as error:
            raise SpecError.at("file", f"{name}: {error}" if len(files) > 1 else str(error)) from None
    (name, config), *others = sorted(read, key=lambda each: is_quant_config(each[1]))
    if len(others) > 1 or not all(is_quant_config(other) for _, other in others):
        raise SpecError.at("file", f"Choose one config.json, and its {QUANT_CONFIG} if it has one.")
    return name, {"hf_config": config, "hf_quant_config": others[0][1] if others else None}


@page
def model_import(request: HttpRequest, user: User) -> HttpResponse:
    require_contributor(user, ModelConfig)
    form = ModelForm(posted(request))

    def run(files: Files, dry_run: bool) -> ImportedModel:
        fields, file_name = typed(form, ModelImport), ""
        if bool(files) == ("hf_id" in fields):
            raise SpecError.at("hf_id", f"Give an id or a file{', not both' if files else ''}.")
        if files:
            file_name, configs = _configs(files)
            fields |= configs
        return import_model(user=user, asked=ModelImport.parse(fields), file_name=file_name, dry_run=dry_run)

    def finish(report: ImportedModel) -> HttpResponse:
        messages.success(request, f"The model is imported. Scenarios can now name it as {report['key']}.")
        return redirect("explore-model", report["key"])

    error_fields = dict.fromkeys(("hf_config", "hf_quant_config"), "file")
    steps = Import("web/imports/model.html", MAX_CONFIG_BYTES, run, finish, samples.model, error_fields)
    return preview_then_confirm(request, user, form, steps)
