"""The access functions that pages and the API use to look up pools and requests. Any user may read them all."""

from collections.abc import Collection

from django.db.models import Case, Prefetch, QuerySet, When

from costmodel.core.errors import quoted
from planner.accounts.access import can_review, require_admin, require_team, require_writer
from planner.accounts.models import User
from planner.capacity.models import Event, Pool, PoolRate, Priority, Request, Status
from planner.core.errors import NotFound
from planner.core.names import named


def readable_pools() -> QuerySet[Pool]:
    rates = Prefetch("rates", PoolRate.objects.select_related("author"))
    return Pool.objects.select_related("accelerator").prefetch_related("size_changes", rates)


def listed_requests() -> QuerySet[Request]:
    return Request.objects.select_related("team", "pool", "author", "booking", "amends")


def readable_requests() -> QuerySet[Request]:
    return listed_requests().prefetch_related(Prefetch("events", Event.objects.select_related("actor")))


def review_queue() -> QuerySet[Request]:
    """The submitted requests, by highest priority and then oldest first."""
    rank = Case(*(When(priority=name, then=rank) for rank, name in enumerate(Priority.values)))
    return listed_requests().filter(status=Status.SUBMITTED).order_by(rank.desc(), "id")


def locked_pools() -> QuerySet[Pool]:
    """Pools under the row lock that every change to a pool's calendar takes first. It does not block usage imports."""
    return Pool.objects.select_for_update(no_key=True)


def access_pool(user: User, slug: str, *, to_change: bool = False) -> Pool:
    """Looks up a pool. `to_change` needs an admin and a transaction, and locks the row until that ends."""
    pool = (locked_pools() if to_change else readable_pools()).filter(slug=slug.lower()).first()
    if pool is None:
        raise NotFound(f"There is no pool {quoted(slug)}.")
    if to_change:
        require_admin(user)
    return pool


def named_pools(slugs: Collection[str]) -> list[Pool]:
    """The pools in a `pool` field or filter, or all of them if it names none."""
    return named(readable_pools(), slugs, field="pool")


def access_request(user: User, request_id: int, *, to_change: bool = False) -> Request:
    """Looks up a request. `to_change` needs a transaction, and locks its pool and then it until that ends.

    `to_change` admits the request's team and the reviewers. Each action then checks which of them may take it.
    """
    requests = Request.objects.filter(pk=request_id)
    if to_change:
        list(locked_pools().filter(pk__in=requests.values("pool")))
    request = (
        requests.select_for_update(no_key=True) if to_change else readable_requests().filter(pk=request_id)
    ).first()
    if request is None:
        raise NotFound(f"There is no request {request_id}.")
    if to_change and not can_review(user):
        require_requester(user, request)
    return request


def require_requester(user: User, request: Request) -> None:
    require_writer(user)
    require_team(user, request.team)
