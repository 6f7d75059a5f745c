"""The list of imports, and the page of each, where an admin undoes it."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from planner.accounts.models import User
from planner.capacity.imports import jobs, words
from planner.capacity.imports.records import access_import, readable_imports
from planner.capacity.imports.undoing import undo_import
from planner.core.errors import Conflict
from planner.core.moments import parse_moment
from planner.uploads.staging import staged_files
from web.pages import page

PAGE_SIZE = 50


@page
def import_list(request: HttpRequest, user: User) -> HttpResponse:
    shown = Paginator(readable_imports(), PAGE_SIZE).get_page(request.GET.get("page"))
    waiting = [staged for staged in staged_files(user) if not jobs.is_imported(staged)]
    return render(request, "web/capacity/imports.html", {"page": shown, "waiting": waiting})


@page
def import_detail(request: HttpRequest, user: User, import_id: str) -> HttpResponse:
    record = access_import(user, int(import_id), to_change=request.method == "POST")
    context = {"record": record, **outcome_context(record.kind, record.summary)}
    if request.method != "POST":
        return render(request, "web/capacity/import.html", context)
    try:
        undo_import(user=user, record=record)
    except Conflict as refusal:
        # If another admin has undone it meanwhile, the list says who.
        if access_import(user, record.pk).undone_at is None:
            context["refusal"] = str(refusal)
            return render(request, "web/capacity/import.html", context, status=HTTPStatus.CONFLICT)
    else:
        messages.success(request, f"Import {record} was undone.")
    return redirect("imports")


def outcome_context(subject: str, outcome: Mapping[str, Any]) -> dict[str, Any]:
    """What `import_outcome.html` needs to show a preview, or what an import did."""
    return {
        "subject": subject,
        "outcome": outcome,
        "covered": [parse_moment(outcome[name]) for name in ("start", "end") if outcome.get(name)],
        "changes": [(each, words.subject_of(each), words.differences(each)) for each in outcome.get("changes", [])],
        "change_count": sum(outcome.get(name, 0) for name in ("changed", "changed_jobs", "removed_jobs")),
        "unread": words.columns_to_name(outcome),
        "by_team": list(outcome.get("gpu_hours_by_team", {}).items()),
    }
