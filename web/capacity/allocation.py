"""A pool's proposed allocation: on the calendar and request by request, with one button to approve it."""

from dataclasses import replace
from http import HTTPStatus
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from costmodel.core.errors import SpecError
from planner.accounts.access import require_reviewer
from planner.accounts.models import User
from planner.capacity.access import access_pool
from planner.capacity.allocation.proposal import Proposal, approve_proposal, own_grants, propose
from planner.capacity.decisions import Reason
from planner.capacity.levels import Level
from planner.capacity.terms import Terms
from planner.core.errors import Conflict, Forbidden, Stale
from planner.core.moments import DAY, midnight
from web.capacity import fields
from web.capacity.stage_bars import DateScale
from web.capacity.timeline import timelines
from web.capacity.timeline_chart import PROPOSED
from web.charts import Chart
from web.errors import error_page
from web.ids import ids_in
from web.pages import page, posted

MARGIN = 3 * DAY


class ApprovalForm(fields.Form):
    version = forms.CharField(required=False)
    reason = fields.prose("Reason", "Each team sees this, beside the sentence on its own grant.")


@page
def allocation(request: HttpRequest, user: User, slug: str) -> HttpResponse:
    """A POST with no `approve` only proposes again, for the requests that are ticked."""
    pool, sent = access_pool(user, slug), posted(request) or request.GET
    try:
        leave_out = ids_in(sent, "leave_out")
    except SpecError as refusal:
        return error_page(HTTPStatus.BAD_REQUEST, refusal.errors[0]["message"], request)
    form = ApprovalForm(request.POST if "approve" in request.POST else None, initial={"reason": sent.get("reason")})
    if form.is_valid():
        require_reviewer(user)
        try:
            reason, versions = Reason.parse(form.given("reason")).reason, [form.cleaned_data["version"]]
            approved = approve_proposal(user=user, slug=slug, versions=versions, leave_out=leave_out, reason=reason)
        except (SpecError, Stale, Conflict, Forbidden) as refusal:
            form.refuse(refusal)
        else:
            count = len(approved["grants"])
            messages.success(request, f"{count:,} request{pluralize(count, ' is,s are')} approved.")
            return redirect("pool", pool.slug)
    proposal = propose(pool, leave_out=leave_out)
    context = {
        "pool": pool,
        "form": form,
        "leave_out": leave_out,
        "own": own_grants(user, proposal),
        **_shown(proposal),
    }
    template = "proposal" if "HX-Request" in request.headers else "allocation"
    return render(request, f"web/capacity/{template}.html", context, status=form.http_status)


def _shown(proposal: Proposal) -> dict[str, Any]:
    queue, grants = proposal.queue, proposal.grants
    asked = {pk: Terms.of(queue.requests[pk]).in_whole_nodes(queue.pool) for pk in proposal.reasons}
    scale = DateScale.around([*asked.values(), *grants.values()])
    rows = [
        {"asked": queue.requests[pk], "reason": proposal.reasons[pk], "wanted": wanted, "terms": grants.get(pk)}
        | {"bar": scale.bar(grants[pk]) if pk in grants else None}
        | {"asked_bar": scale.bar(wanted) if grants.get(pk) != wanted else None}
        for pk, wanted in asked.items()
    ]
    smaller = sum(terms.gpus < asked[pk].gpus for pk, terms in grants.items())
    as_asked = sum(terms == asked[pk] for pk, terms in grants.items())
    return {
        "version": proposal.version,
        "warnings": proposal.warnings,
        "rows": rows,
        "scale": scale,
        "granted": len(grants),
        "counts": {
            "As asked": as_asked,
            "Later": len(grants) - as_asked - smaller,
            "On fewer GPUs": smaller,
            "Left out": len(asked) - len(grants),
        },
        "timeline": _chart(proposal, scale) if rows else None,
    }


def _chart(proposal: Proposal, scale: DateScale) -> Chart:
    (timeline,) = timelines([proposal.queue.pool], midnight(scale.start - MARGIN), midnight(scale.end + MARGIN))
    added = Level.of(interval for each in proposal.placed for interval in each.added)
    description = "The proposed grants on top of the bookings, under the pool’s size."
    return replace(timeline, asked={PROPOSED: added}).chart("On the calendar", description)
