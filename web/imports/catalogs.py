"""Importing and exporting accelerators, prices and clusters."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header

from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.catalog.files.contents import DOCUMENTS, MAX_CATALOG_BYTES, NEEDED_COLUMNS, ImportOptions
from planner.catalog.files.services import CatalogImport, ExportOptions, export_catalog, import_catalog
from planner.catalog.files.writing import WRITERS
from web.account.document_forms import typed
from web.account.editing import form_page, refusals_in
from web.imports import samples
from web.imports.previews import Files, Import, ImportForm, only_file, preview_then_confirm
from web.pages import page, posted
from web.plain_forms import PlainForm

TABLES = [(table, table.capitalize()) for table in DOCUMENTS]


class CatalogForm(ImportForm):
    table = forms.ChoiceField(label="What it holds", required=False, choices=[("", "Tell from the file"), *TABLES])
    provider = forms.CharField(label="Cloud", required=False, help_text="For SkyPilot's prices, such as aws.")
    region = forms.CharField(required=False, help_text="For SkyPilot's prices: the only region to take.")
    as_of = forms.CharField(
        label="Date", required=False, widget=forms.DateInput({"type": "date"}), help_text="For SkyPilot's prices."
    )


class ExportForm(PlainForm):
    format = forms.ChoiceField(
        choices=[(name, name.upper()) for name in WRITERS], help_text="YAML gives the smallest diffs in git."
    )
    table = forms.ChoiceField(
        label="Tables", required=False, choices=[("", "All three"), *TABLES], help_text="A CSV file holds only one."
    )
    builtin = forms.BooleanField(label="Include built-in entries that nobody has edited", required=False, initial=True)


@page
def catalog_import(request: HttpRequest, user: User) -> HttpResponse:
    require_admin(user)
    form = CatalogForm(posted(request))

    def run(files: Files, dry_run: bool) -> CatalogImport:
        options = ImportOptions.parse(typed(form, ImportOptions))
        return import_catalog(user=user, data=only_file(files)[1], options=options, dry_run=dry_run)

    def finish(report: CatalogImport) -> HttpResponse:
        messages.success(request, f"The file is imported: {report['added']:,} added, {report['changed']:,} changed.")
        return redirect("catalog", next((change["table"] for change in report["changes"]), "accelerators"))

    steps = Import("web/imports/catalog.html", MAX_CATALOG_BYTES, run, finish, samples.catalog)
    return preview_then_confirm(request, user, form, steps, needed_columns=NEEDED_COLUMNS)


@page
def catalog_export(request: HttpRequest, user: User) -> HttpResponse:
    form = ExportForm(request.GET or None)
    if form.is_valid():
        with refusals_in(form):
            export = export_catalog(options=ExportOptions.parse(typed(form, ExportOptions)))
            headers = {"Content-Disposition": content_disposition_header(True, export.filename)}
            return HttpResponse(export.data, content_type=export.media_type, headers=headers)
    return form_page(request, "web/imports/export.html", form)
