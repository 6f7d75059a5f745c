from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from costmodel.core.errors import SpecError
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.comparisons.comparison import Comparison
from planner.scenarios.reruns import rerun_out_of_date, rerunnable
from planner.scenarios.search import recent_unarchived
from web.compare.download import spreadsheet_rows
from web.compare.selection import MAX_COMPARED, Selection
from web.compare.tables import lay_out
from web.downloads import download
from web.pages import page
from web.reruns import report_reruns, stale_notice


@page
def comparison(request: HttpRequest, user: User) -> HttpResponse:
    try:
        asked = Selection.read(request.GET)
        selection = asked.existing()
        compared = selection.compare() if selection.ids else Comparison({}, {})
    except SpecError as refusal:
        return _refused(request, refusal)
    context = {
        "by": selection.by,
        "kept": selection.parameters,
        "others": _others(selection),
        "deleted": len(asked.ids) - len(selection.ids),
    }
    return download(request, "comparison", lambda: spreadsheet_rows(compared)) or render(
        request, "web/compare/page.html", context | _findings(user, selection, compared)
    )


@require_POST
@page
def rerun(request: HttpRequest, user: User) -> HttpResponse:
    require_writer(user)
    try:
        selection = Selection.read(request.GET).existing()
        plans = selection.compare().plans.values() if selection.ids else ()
    except SpecError as refusal:
        return _refused(request, refusal)
    reruns = rerun_out_of_date(user=user, plan_ids=[plan.pk for plan in plans])
    report_reruns(request, reruns)
    return redirect(selection.after(reruns.newer).url())


def _refused(request: HttpRequest, refusal: SpecError) -> HttpResponse:
    problem = " ".join(error["message"] for error in refusal.errors)
    return render(request, "web/compare/page.html", {"problem": problem}, status=HTTPStatus.BAD_REQUEST)


def _findings(user: User, selection: Selection, compared: Comparison) -> dict[str, Any]:
    if len(compared.plans) < 2:
        return {"only": next(iter(compared.plans.items()), None)}
    plans = compared.plans.values()
    stale = {plan.pk: each.changes for each, plan in compared.plans.items() if each.changes}
    return {
        "groups": [lay_out(group, compared, selection) for group in compared.groups.values()],
        "is_waiting": not all(plan.job.is_finished for plan in plans),
        "stale": stale_notice(stale, rerunnable(user, plans)),
        "rerun_url": selection.url("rerun-compared"),
        "pinned_url": selection.pinned(plans).url(),
        "url": selection.url(),
    }


def _others(selection: Selection) -> list[tuple[int | None, str]]:
    """The scenarios that can be added."""
    if len(selection.ids) == MAX_COMPARED:
        return []
    offered = recent_unarchived().values_list("plan" if selection.by == "plans" else "id", "name")
    return [(key, name) for key, name in offered if key not in selection.ids]
