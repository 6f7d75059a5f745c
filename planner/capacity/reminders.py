"""Events that come of time passing or the ledger changing. A periodic job looks for them, and tells each once."""

from collections.abc import Callable, Iterator
from functools import partial

from django.db.models import Q

from planner.accounts.access import named_teams
from planner.capacity.announcements import about, requesters
from planner.capacity.budgets import Overdraft, overdrafts
from planner.capacity.ledger.by_booking import usage_by_booking
from planner.capacity.models import Booking, Status
from planner.capacity.terms import Terms, gpus_in_words, holding, overlapping
from planner.core.moments import DAY, now, written
from planner.jobs.claims import Claim
from planner.jobs.runner import Save
from planner.notifications.models import EventType
from planner.notifications.outbox import Message, has_receivers, notify, reviewers
from planner.presentation import words

NOTICE = DAY
LATE_USAGE = 7 * DAY
"""How long after a period's end its budget is still watched, since its usage may be imported late."""

Reminder = Callable[[], None]


def find_reminders(claim: Claim) -> Save:
    found = [*_starts_and_ends(), *_idle_bookings(), *_crossed_budgets()] if has_receivers() else []
    return lambda: [remind() for remind in found]


def _reminder(event: EventType, booking: Booking, key: object, subject: str, text: str, **facts: object) -> Reminder:
    request = booking.request
    mail_to = requesters(request) | reviewers() if event == EventType.BOOKING_IDLE else requesters(request)
    message = partial(about, request, subject, [text], **facts)
    return partial(notify, event, message, team_id=booking.team_id, mail_to=mail_to, key=f"{event} {booking} {key}")


def _starts_and_ends() -> Iterator[Reminder]:
    """A booking that an amendment takes over from does not end: the amendment starts."""
    at = now()
    soon = Q(start__range=(at, at + NOTICE)) | Q(start__lte=at, end__lte=at + NOTICE, request__status=Status.APPROVED)
    for booking in Booking.objects.filter(overlapping(at), soon).select_related("request__team", "request__pool"):
        holds = f"{booking.request.team.name} has {Terms.of(booking)} in {booking.request.pool.name}."
        if booking.start >= at:
            subject = f"starts {written(booking.start)}"
            yield _reminder(EventType.BOOKING_STARTING, booking, booking.start, subject, holds)
        elif booking.end:
            text = f"{holds} Save a checkpoint before then, or amend the booking if it needs longer."
            yield _reminder(EventType.BOOKING_ENDING, booking, booking.end, f"ends {written(booking.end)}", text)


def _idle_bookings() -> Iterator[Reminder]:
    running = list(Booking.objects.filter(holding(now())).select_related("request__team", "request__pool"))
    usages = usage_by_booking(running)
    for booking in running:
        if (usage := usages.get(booking.pk)) and usage.is_idle:
            used = f"{words.percent(usage.used_share or 0)} of its {gpus_in_words(booking.gpus)}"
            text = f"{booking.request.team.name} has used {used} so far. Use them, or release them for others."
            yield _reminder(EventType.BOOKING_IDLE, booking, "", "idle", text, used_share=usage.used_share)


def _crossed_budgets() -> Iterator[Reminder]:
    """Of the periods yet to begin only the first is told of, since a service with no end would cross them all."""
    seen = set()
    for each in overdrafts(named_teams([]), now() - LATE_USAGE):
        if each.start <= now() or (each.team, each.unit) not in seen:
            yield _over_budget(each)
        if each.start > now():
            seen.add((each.team, each.unit))


def _over_budget(overdraft: Overdraft) -> Reminder:
    """It is told again if the budget is changed, and still crossed."""
    team, unit, event = overdraft.team, overdraft.unit, EventType.BUDGET_CROSSED
    data = {"team": team.slug, "period": team.budget_period, "period_start": overdraft.start}
    data |= {f"budget_{unit}": overdraft.budget, f"drawn_{unit}": overdraft.drawn}
    message = partial(Message, f"{team} is over its budget", [f"{overdraft}."], "/capacity/teams/", data)
    key = f"{event} {team.pk} {team.budget_period} {overdraft.start} {overdraft.budget} {unit}"
    return partial(notify, event, message, team_id=team.pk, mail_to=Q(teams=team) | reviewers(), key=key)
