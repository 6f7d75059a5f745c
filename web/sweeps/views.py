import re
from http import HTTPStatus

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from costmodel.core.errors import SpecError, quoted
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.core.errors import Conflict, NotFound
from planner.presentation.inputs import describe_list
from planner.scenarios.access import access_scenario
from planner.scenarios.search import recent_unarchived
from planner.scenarios.services import CopyFields
from planner.sweeps.access import access_sweep, listed_sweeps
from planner.sweeps.frontier import frontiers
from planner.sweeps.services import cancel_sweep, delete_sweep, prepare_point, prepare_sweep
from web.pages import page, posted
from web.sweeps.charts import sweep_chart
from web.sweeps.forms import SweepForm
from web.sweeps.points import answers, points_page

PAGE_SIZE = 50


@page
def sweep_list(request: HttpRequest, user: User) -> HttpResponse:
    shown = Paginator(listed_sweeps(), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "web/sweeps/list.html", {"page": shown})


@page
def new_sweep(request: HttpRequest, user: User) -> HttpResponse:
    require_writer(user)
    if "scenario" not in request.GET:
        return render(request, "web/sweeps/choose.html", {"scenarios": recent_unarchived().values_list("id", "name")})
    form = _form(request, user)
    if form.is_valid():
        try:
            return redirect("sweep", prepare_sweep(user=user, fields=form.sweep_fields())().pk)
        except SpecError as refusal:
            form.show(refusal)
    context = {"form": form, "scenario": form.scenario, "preview": form.preview()}
    return render(
        request, "web/sweeps/new.html", context, status=HTTPStatus.BAD_REQUEST if form.errors else HTTPStatus.OK
    )


@require_POST
@page
def preview(request: HttpRequest, user: User) -> HttpResponse:
    return render(request, "web/sweeps/preview.html", {"preview": _form(request, user).preview()})


@page
def sweep_detail(request: HttpRequest, user: User, sweep_id: int) -> HttpResponse:
    sweep = access_sweep(user, sweep_id)
    best = frontiers(sweep)
    context = {
        "sweep": sweep,
        "axes": [(path, describe_list(values)) for path, values in sweep.vary.items()],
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
        messages.error(request, f"Point {number} cannot be saved with today’s catalog. {refusal}")
        return redirect("sweep", sweep_id)
    messages.success(request, f"Point {number} is now a scenario of its own.")
    return redirect("scenario", scenario.pk)


def _form(request: HttpRequest, user: User) -> SweepForm:
    scenario = access_scenario(user, _number(request.GET.get("scenario", ""), "scenario"))
    return SweepForm(scenario, posted(request))


def _number(text: str, noun: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise NotFound(f"There is no {noun} {quoted(text)}.")
    return int(text)
