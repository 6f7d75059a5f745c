"""Listing, adding, editing and deleting catalog entries."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from hardware_catalog.models import Entry
from planner.accounts.access import can_write, is_admin
from planner.accounts.models import User
from planner.catalog.edits import save_if_warnings_accepted
from planner.catalog.tables import TABLES, access_entry, require_contributor
from planner.core.editing import delete_unless_used
from planner.model_configs.models import ModelConfig
from web.account.editing import form_page, refusals_in, require_unchanged
from web.account.entry_forms import TABLE_LAYOUTS, EntryForm
from web.pages import page, posted

PAGE_SIZE = 50


@page
def entry_list(request: HttpRequest, user: User, table: str) -> HttpResponse:
    """Lists a catalog table, with the entries that someone added or edited first."""
    typed, columns = request.GET.get("q", "").replace("\0", "").strip(), TABLE_LAYOUTS[table].columns
    entries = TABLES[table]._default_manager.filter(key__contains=typed.lower()).order_by("is_builtin", "key")
    shown = Paginator(entries, PAGE_SIZE).get_page(request.GET.get("page"))
    rows = [(row, [(title, cell(row)) for title, cell in columns.items()], _may_edit(user, row)) for row in shown]
    context = {
        "page": shown,
        "rows": rows,
        "columns": columns,
        "typed": typed,
        "tables": TABLE_LAYOUTS,
        **_named(table),
    }
    return render(request, "web/account/entries.html", context)


def _may_edit(user: User, row: Entry) -> bool:
    """Whether to show the edit link. The edit page checks the permission itself, through `access_entry`."""
    return is_admin(user) or (can_write(user) and isinstance(row, ModelConfig) and row.author_id == user.pk)


@page
def new_entry(request: HttpRequest, user: User, table: str) -> HttpResponse:
    require_contributor(user, TABLES[table])
    return _edit(request, user, table, None)


@page
def edit_entry(request: HttpRequest, user: User, table: str, key: str) -> HttpResponse:
    with transaction.atomic():
        row = access_entry(user, TABLES[table], key, to_change=True)
    return _edit(request, user, table, row)


def _edit(request: HttpRequest, user: User, table: str, row: Entry | None) -> HttpResponse:
    form, warnings = EntryForm(table, posted(request), row), []
    if form.is_valid():
        with refusals_in(form), transaction.atomic():
            locked = access_entry(user, TABLES[table], row.key, to_change=True) if row else None
            if locked:
                require_unchanged(request, locked)
            entry, accepted = form.document(), request.POST.getlist("accepted")
            warnings = save_if_warnings_accepted(
                user=user, table=TABLES[table], row=locked, entry=entry, accepted=accepted
            )
            if not warnings:
                messages.success(request, f"{dict(entry)['key']} is saved. New plans use it, and stored plans stay.")
                return redirect("catalog", table)
    return form_page(request, "web/account/entry.html", form, row=row, warnings=warnings, **_named(table))


@page
@require_POST
@transaction.atomic
def delete_entry(request: HttpRequest, user: User, table: str, key: str) -> HttpResponse:
    row = access_entry(user, TABLES[table], key, to_change=True)
    require_unchanged(request, row)
    delete_unless_used(row=row)
    messages.success(request, f"{key} is deleted. Stored plans keep their copy of it.")
    return redirect("catalog", table)


def _named(table: str) -> dict[str, Any]:
    return {"table": table, "noun": TABLES[table]._meta.verbose_name}
