"""The list of all requests, and the review queue."""

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from planner.accounts.access import named_teams
from planner.accounts.models import User
from planner.capacity.access import listed_requests, named_pools, review_queue, with_voided
from planner.capacity.calendar import shortfalls_if_granted
from planner.capacity.models import Request, Status
from planner.capacity.stage_order import faults
from web.capacity import fields
from web.pages import page

PAGE_SIZE, QUEUE_PAGE_SIZE = 50, 25
STATUS_LABELS = dict(Status.choices) | {Status.SUBMITTED: "In review", Status.CHANGES_REQUESTED: "Sent back"}
VOIDED = "voided"
"""Shown as a status of its own, though it is stored as cancelled."""


class RequestFilters(fields.Form):
    q = fields.text("Search", placeholder="Purpose, author or number")
    status = forms.ChoiceField(required=False, choices=[("", "Any"), *STATUS_LABELS.items(), (VOIDED, "Voided")])
    pool = forms.ChoiceField(required=False)
    team = forms.ChoiceField(required=False)
    mine = forms.BooleanField(label="Mine and my teams’", required=False)

    def matches(self, user: User) -> QuerySet[Request]:
        if not self.is_valid():
            return listed_requests().none()
        given = self.cleaned_data
        exact = {"pool__slug": given["pool"], "team__slug": given["team"]}
        found = with_voided(listed_requests()).filter(**{name: value for name, value in exact.items() if value})
        if status := given["status"]:
            found = found.filter(Q(is_voided=True) if status == VOIDED else Q(status=status, is_voided=False))
        if words := given["q"]:
            found = found.filter(
                Q(purpose__icontains=words) | Q(author__username__icontains=words) | Q(id__iexact=words)
            )
        return found.filter(of_user(user)) if given["mine"] else found


def of_user(user: User) -> Q:
    return Q(author=user) | Q(team__in=user.teams.all())


@page
def request_list(request: HttpRequest, user: User) -> HttpResponse:
    form = RequestFilters(request.GET)
    form.offer("pool", fields.by_slug(named_pools([]), "Any"))
    form.offer("team", fields.by_slug(named_teams([]), "Any"))
    shown = Paginator(form.matches(user), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "page": shown, "faults": faults(shown)}
    return render(request, "web/capacity/requests.html", context, status=form.http_status)


@page
def queue(request: HttpRequest, user: User) -> HttpResponse:
    shown = Paginator(review_queue(), QUEUE_PAGE_SIZE).get_page(request.GET.get("page"))
    context: dict[str, object] = {"page": shown, "rows": with_shortfalls(list(shown)), "faults": faults(shown)}
    context["queues"] = (
        review_queue().order_by("pool__slug").values_list("pool__slug", "pool__name").annotate(Count("id"))
    )
    return render(request, "web/capacity/queue.html", context)


def with_shortfalls(waiting: list[Request]) -> list[tuple[Request, int | None]]:
    """Pairs each request with the GPUs that its pool lacks for the rest of its window, or None if that is over."""
    short = shortfalls_if_granted(waiting)
    return [(asked, short.get(asked.pk)) for asked in waiting]
