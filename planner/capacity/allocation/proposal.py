"""A proposed schedule for a pool's waiting requests, and approving it."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db import transaction
from typing_extensions import TypedDict

from costmodel.core.errors import SpecError, listed
from planner.accounts.access import is_admin, require_reviewer
from planner.accounts.models import Team, User
from planner.capacity import decisions
from planner.capacity.access import access_pool, lock_pools
from planner.capacity.allocation.queue import Queue
from planner.capacity.allocation.reasons import reason
from planner.capacity.allocation.schedule import Placed, Slot, schedule
from planner.capacity.announcements import announced_together
from planner.capacity.budgets import overdrafts
from planner.capacity.levels import Interval
from planner.capacity.life_cycle import own_among
from planner.capacity.models import Pool, Request, Status
from planner.capacity.rates import rate_to_grant
from planner.capacity.terms import Terms, moment
from planner.core.editing import version_of
from planner.core.errors import Forbidden, Stale


class ProposedGrant(TypedDict):
    request: int
    team: str
    gpus: int
    start: datetime
    end: datetime | None
    reason: str


class LeftOut(TypedDict):
    request: int
    team: str
    reason: str


class Allocation(TypedDict):
    pool: str
    grants: list[ProposedGrant]
    """In the order of their turns."""
    left_out: list[LeftOut]
    """They stay in the queue."""
    warnings: list[str]


@dataclass(frozen=True)
class Proposal:
    queue: Queue
    placed: list[Placed]

    @cached_property
    def grants(self) -> dict[int, Terms]:
        return {each.ask.request: _terms(each.slot) for each in self.placed if each.slot}

    @cached_property
    def reasons(self) -> dict[int, str]:
        return {each.ask.request: reason(self.queue, each, self.placed[:turn]) for turn, each in enumerate(self.placed)}

    @cached_property
    def version(self) -> str:
        """Changes with the grants, and with the pool, the queue and the calendar on which they were judged."""
        queue = self.queue
        requests = [(each.pk, version_of(each), each.team.weight) for each in queue.requests.values()]
        bookings = [(each.pk, Terms.of(each)) for each in queue.bookings if each.phase_at(queue.at) != "ended"]
        return hashlib.sha256(repr((version_of(queue.pool), requests, bookings, self.grants)).encode()).hexdigest()

    def described(self) -> Allocation:
        rows: list[LeftOut] = [
            {"request": pk, "team": self.queue.requests[pk].team.slug, "reason": why}
            for pk, why in self.reasons.items()
        ]
        return {
            "pool": self.queue.pool.slug,
            "grants": [
                {**row, "gpus": terms.gpus, "start": terms.start, "end": terms.end}
                for row in rows
                if (terms := self.grants.get(row["request"]))
            ],
            "left_out": [row for row in rows if row["request"] not in self.grants],
            "warnings": self.warnings,
        }

    @property
    def warnings(self) -> list[str]:
        """Each team's first overdraft of each budget. As for one request, it informs the reviewer and bars nothing."""
        added: dict[Team, list[tuple[Interval, float]]] = defaultdict(list)
        for each in self.placed:
            if each.slot:
                rate = rate_to_grant(self.queue.pool, moment(each.slot.start_s)) or 0
                added[self.queue.requests[each.ask.request].team] += [(held, rate) for held in each.added]
        found = (each for each in overdrafts(list(added), self.queue.at, added) if each.added > 0)
        firsts = {(each.team.slug, each.unit): each for each in reversed(list(found))}
        return [f"With these grants, {each}." for _, each in sorted(firsts.items())]


def propose(pool: Pool, *, leave_out: Collection[int] = ()) -> Proposal:
    """It searches nothing, since each request has its scaling from when it was filed."""
    queue = Queue.of(pool)
    return Proposal(queue, schedule(queue.asks(leave_out), queue.standing))


def require_waiting(proposal: Proposal, leave_out: Collection[int]) -> None:
    """Raises for a mistyped id, which would otherwise let the request that was meant be approved."""
    if unknown := sorted(set(leave_out) - proposal.queue.requests.keys()):
        raise SpecError.at("leave_out", f"Request {unknown[0]} is not waiting for the pool {proposal.queue.pool}.")


def own_grants(user: User, proposal: Proposal) -> list[int]:
    """The granted requests that this user filed or submitted, and so may not approve."""
    return [] if is_admin(user) else sorted(own_among(user, proposal.grants))


@transaction.atomic
def approve_proposal(
    *, user: User, slug: str, versions: Collection[str], leave_out: Collection[int] = (), reason: str = ""
) -> Allocation:
    """Approves every grant or none, if the proposal is still one of the `versions` that the reviewer has seen."""
    require_reviewer(user)
    pool_id = access_pool(user, slug).pk
    lock_pools([pool_id])
    list(Request.objects.filter(pool=pool_id, status=Status.SUBMITTED).select_for_update(no_key=True).values_list("pk"))
    proposal = propose(access_pool(user, slug), leave_out=leave_out)
    if proposal.version not in versions:
        raise Stale("The queue or the calendar has changed since this was proposed. Read the new proposal first.")
    require_waiting(proposal, leave_out)
    if own := own_grants(user, proposal):
        raise Forbidden(f"You filed or submitted request {listed(own, most=10)}. Leave that out for another reviewer.")
    allocation = proposal.described()
    with announced_together():
        for request_id, terms in proposal.grants.items():
            approval = decisions.Approval.parse(vars(terms) | {"reason": reason})
            note = f"Allocated with the queue. {proposal.reasons[request_id]}"
            decisions.approve(user=user, request=proposal.queue.requests[request_id], approval=approval, note=note)
    return allocation


def _terms(slot: Slot) -> Terms:
    return Terms.lasting(slot.gpus, slot.start_s, slot.end_s - slot.start_s)
