from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.scenarios.models import Plan
from planner.scenarios.search import recent_unarchived
from web.compare.selection import MAX_COMPARED, Selection
from web.compare.tables import lay_out
from web.compare.verdicts import Labels
from web.pages import page


@page
def comparison(request: HttpRequest, user: User) -> HttpResponse:
    try:
        context = _context(Selection.read(request.GET))
    except SpecError as refusal:
        problem = " ".join(error["message"] for error in refusal.errors)
        return render(request, "web/compare/page.html", {"problem": problem}, status=HTTPStatus.BAD_REQUEST)
    return render(request, "web/compare/page.html", context)


def _context(selection: Selection) -> dict[str, Any]:
    context: dict[str, Any] = {"by": selection.by, "kept": selection.parameters, "others": _others(selection)}
    if not selection.ids:
        return context
    compared = selection.compare()
    plans: list[Plan] = compared.plans
    if len(plans) == 1:
        return context | {"only": plans[0]}
    return context | {
        "groups": [lay_out(group, Labels(plans), selection) for group in compared.groups.values()],
        "is_waiting": not all(plan.job.is_finished for plan in plans),
        "pinned_url": selection.pinned(plans).url(),
        "report_url": selection.url("api:comparison-report"),
    }


def _others(selection: Selection) -> list[tuple[int | None, str]]:
    """The scenarios that can be added."""
    if len(selection.ids) == MAX_COMPARED:
        return []
    offered = recent_unarchived().values_list("plan" if selection.by == "plans" else "id", "name")
    return [(key, name) for key, name in offered if key not in selection.ids]
