import re
from http import HTTPStatus

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from costmodel.core.errors import SpecError, quoted
from planner.accounts.access import can_write, require_writer
from planner.accounts.models import User
from planner.core.errors import Conflict, NotFound
from planner.presentation.inputs import list_in_words
from planner.presentation.labels import in_words, label
from planner.scenarios.access import access_plan, changeable, newest_plan
from planner.scenarios.models import Plan
from planner.scenarios.names import title_of
from planner.scenarios.search import recent_unarchived
from planner.scenarios.services import CopyFields
from planner.sweeps.access import access_sweep, listed_sweeps
from planner.sweeps.frontier import frontiers
from planner.sweeps.hardware import price_notes
from planner.sweeps.services import cancel_sweep, delete_sweep, prepare_point, prepare_sweep, rerun_sweeps
from planner.sweeps.staleness import later_runs, out_of_date_sweeps
from web.downloads import download
from web.ids import chosen_ids
from web.pages import page
from web.reruns import stale_notice
from web.sweeps.charts import sweep_chart
from web.sweeps.download import spreadsheet_rows
from web.sweeps.forms import USUAL_ROWS, SweepForm
from web.sweeps.points import answers, points_page

PAGE_SIZE = 50


@page
def sweep_list(request: HttpRequest, user: User) -> HttpResponse:
    shown = Paginator(listed_sweeps(), PAGE_SIZE).get_page(request.GET.get("page"))
    stale = out_of_date_sweeps(sweep.pk for sweep in shown)
    later = later_runs(stale)
    waiting = {key: changes for key, changes in stale.items() if key not in later}
    context = {
        "page": shown,
        "rows": [(sweep, later.get(sweep.pk)) for sweep in shown],
        "stale_sweeps": stale,
        "stale": stale_notice(waiting, (sweep.pk for sweep in changeable(user, shown))),
    }
    return render(request, "web/sweeps/list.html", context)


@page
def new_sweep(request: HttpRequest, user: User) -> HttpResponse:
    require_writer(user)
    if not request.GET.keys() & {"scenario", "plan"}:
        return render(request, "web/sweeps/choose.html", {"scenarios": recent_unarchived().values_list("id", "name")})
    plan, is_sent = _plan(request, user), request.method == "POST"
    form = SweepForm(plan, request.POST, to_start=True) if is_sent else SweepForm.as_asked(plan, request.GET)
    if is_sent and form.is_valid():
        return redirect("sweep", prepare_sweep(user=user, fields=form.sweep_fields(), plan=plan)().pk)
    rows = form.rows()
    context = {
        "form": form,
        "title": title_of(plan),
        "usual_rows": rows[:USUAL_ROWS],
        "further_rows": rows[USUAL_ROWS:],
        "uses_further_rows": any(field.value() for row in rows[USUAL_ROWS:] for field in row.fields),
    }
    return render(request, "web/sweeps/new.html", context, status=HTTPStatus.BAD_REQUEST if is_sent else HTTPStatus.OK)


@require_POST
@page
def preview(request: HttpRequest, user: User) -> HttpResponse:
    return render(request, "web/sweeps/live.html", {"form": SweepForm(_plan(request, user), request.POST)})


@page
def sweep_detail(request: HttpRequest, user: User, sweep_id: int) -> HttpResponse:
    sweep = access_sweep(user, sweep_id)
    stale = out_of_date_sweeps([sweep.pk])
    if file := download(request, "sweep", lambda: spreadsheet_rows(sweep, stale.get(sweep.pk, ()))):
        return file
    best, later = frontiers(sweep), later_runs(stale).get(sweep.pk)
    context = {
        "sweep": sweep,
        "axes": [(label(path), list_in_words(path, values, sweep.entries)) for path, values in sweep.vary.items()],
        "stale": stale_notice(stale, [sweep.pk] if can_write(user) and not later else []),
        "later": later,
        "price_notes": price_notes(sweep.kind, sweep.spec, sweep.vary, sweep.entries),
        "answers": answers(sweep, best),
        "chart": sweep_chart(sweep, best),
        **points_page(sweep, best, request.GET),
    }
    return render(request, "web/sweeps/sweep.html", context)


@page
def progress(request: HttpRequest, user: User, sweep_id: int) -> HttpResponse:
    """The progress fragment that a sweep's page polls.

    It reloads the page for the first points and the last. In between, a reload would disturb the reader.
    """
    sweep, shown = access_sweep(user, sweep_id), _number(request.GET.get("shown", "0"), "count")
    if sweep.is_finished or (sweep.points_done and not shown):
        return HttpResponseClientRefresh()
    return render(request, "web/sweeps/progress.html", {"sweep": sweep, "shown": shown})


@require_POST
@page
def rerun(request: HttpRequest, user: User) -> HttpResponse:
    started = rerun_sweeps(user=user, sweep_ids=chosen_ids(request.POST, "sweeps")[:PAGE_SIZE])
    if len(started) == 1:
        messages.success(request, "This is a new run with today’s catalog. The earlier one is still in the list.")
        return redirect("sweep", started[0].pk)
    if started:
        messages.success(request, f"{len(started)} sweeps are being run again with today’s catalog.")
    else:
        messages.info(request, "None of these needed to be run again.")
    return redirect("sweeps")


@require_POST
@page
def cancel(request: HttpRequest, user: User, sweep_id: int) -> HttpResponse:
    try:
        cancel_sweep(sweep=access_sweep(user, sweep_id, to_change=True))
    except Conflict as ended:
        messages.info(request, str(ended))
    return redirect("sweep", sweep_id)


@require_POST
@page
def delete(request: HttpRequest, user: User, sweep_id: int) -> HttpResponse:
    delete_sweep(sweep=access_sweep(user, sweep_id, to_change=True))
    messages.success(request, "The sweep is deleted.")
    return redirect("sweeps")


@require_POST
@page
def save(request: HttpRequest, user: User, sweep_id: int) -> HttpResponse:
    sweep, number = access_sweep(user, sweep_id), _number(request.POST.get("point", ""), "point")
    try:
        scenario = prepare_point(user=user, sweep=sweep, number=number, fields=CopyFields())()
    except SpecError as refusal:
        messages.error(request, f"Point {number} cannot be saved with today’s catalog. {in_words(str(refusal))}")
        return redirect("sweep", sweep_id)
    messages.success(request, f"Point {number} is now a scenario of its own.")
    return redirect("scenario", scenario.pk)


def _plan(request: HttpRequest, user: User) -> Plan:
    """The plan whose spec is to be varied. An address that names a scenario means its newest."""
    if "plan" in request.GET:
        return access_plan(user, _number(request.GET["plan"], "plan"))
    return newest_plan(user, _number(request.GET.get("scenario", ""), "scenario"))


def _number(text: str, noun: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise NotFound(f"There is no {noun} {quoted(text)}.")
    return int(text)
