"""Importing a model by its Hugging Face id or its config file."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.catalog.model_imports import ImportedModel, ModelImport, import_model
from planner.catalog.tables import require_contributor
from planner.model_configs.config_files import MAX_CONFIG_BYTES, read_config
from planner.model_configs.models import ModelConfig
from web.account.document_forms import typed
from web.imports.previews import Files, Import, ImportForm, only_file, preview_then_confirm
from web.pages import page, posted


class ModelForm(ImportForm):
    hf_id = forms.CharField(
        label="Hugging Face id",
        required=False,
        widget=forms.TextInput({"placeholder": "Qwen/Qwen3-8B"}),
        help_text="Or the address of the model's page. Only its config.json is fetched.",
    )
    key = forms.CharField(
        required=False, help_text="What specs will call it. By default, from the id or the file's name."
    )
    name = forms.CharField(required=False, help_text="Optional.")


@page
def model_import(request: HttpRequest, user: User) -> HttpResponse:
    require_contributor(user, ModelConfig)
    form = ModelForm(posted(request))

    def run(files: Files, dry_run: bool) -> ImportedModel:
        fields, file_name = typed(form, ModelImport), ""
        if bool(files) == ("hf_id" in fields):
            raise SpecError.at("hf_id", f"Give an id or a file{', not both' if files else ''}.")
        if files:
            file_name, data = only_file(files)
            fields["hf_config"] = read_config(data)
        return import_model(user=user, asked=ModelImport.parse(fields), file_name=file_name, dry_run=dry_run)

    def finish(report: ImportedModel) -> HttpResponse:
        messages.success(request, f"The model is imported. Scenarios can now name it as {report['key']}.")
        return redirect("explore-model", report["key"])

    steps = Import("web/imports/model.html", MAX_CONFIG_BYTES, run, finish, {"hf_config": "file"})
    return preview_then_confirm(request, user, form, steps)
