"""The access functions by which pages and the API look up pools, requests and projects. Any user may read them all."""

from collections.abc import Collection, Iterable

from django.db.models import Case, Exists, OuterRef, Prefetch, QuerySet, Subquery, When

from costmodel.core.errors import quoted
from planner.accounts.access import can_review, require_admin, require_team, require_writer
from planner.accounts.models import User
from planner.capacity.models import Event, Pool, PoolRate, Priority, Project, Request, Stage, Status
from planner.core.errors import NotFound
from planner.core.names import named


def readable_pools() -> QuerySet[Pool]:
    rates = Prefetch("rates", PoolRate.objects.select_related("author"))
    return Pool.objects.select_related("accelerator").prefetch_related("size_changes", rates)


def listed_requests() -> QuerySet[Request]:
    bookings = ("booking__progress", "amends__progress", "amends__request")
    return Request.objects.select_related("team", "pool", "author", "stage__project", *bookings)


def with_voided(requests: QuerySet[Request]) -> QuerySet[Request]:
    """The requests, each with `is_voided`."""
    return requests.annotate(is_voided=Exists(Event.objects.filter(request=OuterRef("pk"), action="void")))


def readable_requests() -> QuerySet[Request]:
    return listed_requests().prefetch_related(Prefetch("events", Event.objects.select_related("actor")))


def review_queue() -> QuerySet[Request]:
    """The submitted requests, by highest priority and then oldest first. A project's go together, in its order."""
    rank = Case(*(When(priority=name, then=rank) for rank, name in enumerate(Priority.values)))
    in_project = Request.objects.filter(stage__project=OuterRef("stage__project")).order_by("id")
    age = Case(When(stage=None, then="id"), default=Subquery(in_project.values("id")[:1]))
    return listed_requests().filter(status=Status.SUBMITTED).order_by(rank.desc(), age, "stage_id", "id")


def locked_pools() -> QuerySet[Pool]:
    """Pools under the row lock that every change to a pool's calendar takes first. It does not block usage imports."""
    return Pool.objects.select_for_update(no_key=True)


def lock_pools(pool_ids: Iterable[int | None]) -> None:
    """Locks several pools, always in the order of their ids, so that two changes never wait for each other."""
    list(locked_pools().filter(pk__in=list(pool_ids)).order_by("pk"))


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


def access_project(user: User, project_id: int, *, to_change: bool = False) -> Project:
    """Looks up a filed project. `to_change` needs a transaction, and locks its pools and then its requests.

    Each action then checks, for each request, who may take it.
    """
    if to_change:
        require_writer(user)
        requests = Request.objects.filter(stage__in=Stage.objects.filter(project=project_id))
        lock_pools(set(requests.values_list("pool", flat=True)))
        list(requests.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    project = Project.objects.filter(pk=project_id).first()
    if project is None:
        raise NotFound(f"There is no project {project_id}.")
    return project


def access_stage(user: User, stage_id: int) -> Stage:
    stage = Stage.objects.select_related("project").filter(pk=stage_id).first()
    if stage is None:
        raise NotFound(f"There is no stage {stage_id}.")
    return stage


def project_requests(project: Project) -> QuerySet[Request]:
    """In the order of its stages."""
    return readable_requests().filter(stage__project=project).order_by("stage_id", "id")


def require_requester(user: User, request: Request) -> None:
    require_writer(user)
    require_team(user, request.team)
