"""What the buttons on a request's page do."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from django import forms
from django.db import transaction

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.capacity import decisions
from planner.capacity.access import access_request
from planner.capacity.filing import delete_request
from planner.capacity.life_cycle import ACTIONS
from planner.capacity.models import Booking, Request, Status
from planner.capacity.series import Series
from planner.core.editing import require_version
from planner.core.moments import written
from web.capacity import fields
from web.capacity.following_end import FollowingEndForm, filled, is_end_untouched

_WITH_A_FORM_OF_THEIR_OWN = ("edit", "amend")
_NEED_A_REASON = {"send_back": "Say what the team should change.", "reject": "Say why, so that the team knows."}


class GrantForm(FollowingEndForm):
    gpus = fields.text("GPUs", inputmode="numeric")
    start = fields.moment("Start")
    end = fields.moment("End", "Fewer GPUs fill in a later end. Left empty, it lasts as long as was asked.")

    def grant(self) -> decisions.Grant:
        return decisions.Grant.parse(self.given("gpus", "start", "end"))


def with_end_refilled(asked: Request, data: dict[str, Any]) -> dict[str, Any]:
    """A reviewer's terms, with the end that suits their GPUs and start unless they typed one."""
    form = GrantForm(data | {"end": ""})
    is_granting = asked.status == Status.SUBMITTED and data.get("action", "approve") == "approve"
    if is_granting and is_end_untouched(data) and form.is_valid():
        with suppress(SpecError):  # The check then says what is wrong with them.
            return data | filled(data.get("gpus"), decisions.end_on_fewer_gpus(asked, form.grant()))
    return data


class DecisionForm(fields.Form):
    """The base of the forms whose buttons each send an `action`."""

    version = forms.CharField(required=False)
    reason = fields.prose("Reason")

    def clean(self) -> None:
        if (advice := _NEED_A_REASON.get(self.cleaned_data.get("action", ""))) and not self.cleaned_data.get("reason"):
            self.add_error("reason", advice)


class ActionForm(DecisionForm, GrantForm):
    action = forms.ChoiceField(choices=[(name, name) for name in ACTIONS if name not in _WITH_A_FORM_OF_THEIR_OWN])


class VoidForm(ActionForm):
    """Voiding has a form of its own on the page, so that its reason is not taken for a release's."""

    reason = fields.prose("Why it was a mistake", "The history keeps this, with what was booked.")

    def __init__(self, data: dict[str, Any] | None) -> None:
        super().__init__(data, auto_id="void_%s")
        self.fields["reason"].widget.attrs["required"] = True


@dataclass(frozen=True)
class Cancelling:
    """What cancelling a booking would do: the button's label, and the consequence."""

    label: str
    effect: str


def cancelling(booking: Booking) -> Cancelling:
    series = Series.of(booking)
    if booking.phase == "active":
        effect = "Releasing gives the GPUs back now. The hours held so far stay charged."
        if following := series.scheduled:
            effect += f" Request {following.request_id}, which was to follow it, is cancelled too."
        return Cancelling("Release now", effect)
    if running := series.running:
        until = f"until {written(running.granted_end)}" if running.granted_end else "with no end"
        effect = f"If this is called off, request {running.request_id} goes on with its old terms, {until}."
        return Cancelling("Call off the amendment", effect)
    return Cancelling("Cancel the booking", "It has not begun, so cancelling frees all its hours and costs nothing.")


def take_action(user: User, shown: Request, form: ActionForm) -> None:
    """Takes the action that the form names, unless the request has changed since the page showed it."""
    act: Callable[[Request], object] = partial(_act, user, form)
    if form.cleaned_data["action"] == "approve":
        approval = decisions.Approval.parse(form.given("gpus", "start", "end", "reason"))
        act = decisions.prepare_approval(user=user, request=shown, approval=approval)
    with transaction.atomic():
        locked = access_request(user, shown.pk, to_change=True)
        require_version(locked, form.cleaned_data["version"])
        act(locked)


def _act(user: User, form: ActionForm, asked: Request) -> None:
    action, reason = form.cleaned_data["action"], decisions.Reason.parse(form.given("reason")).reason
    if action == "cancel":
        decisions.cancel(user=user, request=asked, reason=reason)
    elif action == "void":
        decisions.void(user=user, request=asked, reason=reason)
    elif action == "delete":
        delete_request(user=user, request=asked)
    else:
        decisions.move(user=user, request=asked, action=action, reason=reason)
