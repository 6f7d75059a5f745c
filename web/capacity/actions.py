"""What the buttons on a request's page do."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.db import transaction

from planner.accounts.models import User
from planner.capacity import decisions
from planner.capacity.access import access_request
from planner.capacity.filing import delete_request
from planner.capacity.life_cycle import ACTIONS
from planner.capacity.models import Booking
from planner.capacity.series import Series
from planner.core.editing import require_version
from planner.core.moments import written
from web.capacity import fields

_WITH_A_FORM_OF_THEIR_OWN = ("edit", "amend")
_NEED_A_REASON = {"send_back": "Say what the team should change.", "reject": "Say why, so that the team knows."}


class GrantForm(fields.Form):
    gpus = fields.text("GPUs", inputmode="numeric")
    start = fields.moment("Start")
    end = fields.moment("End", "Left empty, it lasts as long as was asked. Fewer GPUs may have longer.")

    def grant(self) -> decisions.Grant:
        return decisions.Grant.parse(self.given("gpus", "start", "end"))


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


@transaction.atomic
def take_action(user: User, request_id: int, form: ActionForm) -> None:
    """Takes the action that the form names, unless the request has changed since the page showed it."""
    asked, action = access_request(user, request_id, to_change=True), form.cleaned_data["action"]
    require_version(asked, form.cleaned_data["version"])
    reason = decisions.Reason.parse(form.given("reason")).reason
    if action == "approve":
        approval = decisions.Approval.parse(form.given("gpus", "start", "end", "reason"))
        decisions.approve(user=user, request=asked, approval=approval)
    elif action == "cancel":
        decisions.cancel(user=user, request=asked, reason=reason)
    elif action == "void":
        decisions.void(user=user, request=asked, reason=reason)
    elif action == "delete":
        delete_request(user=user, request=asked)
    else:
        decisions.move(user=user, request=asked, action=action, reason=reason)
