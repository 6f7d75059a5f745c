"""Making and changing pools. The caller has checked that the user is an admin, and locks one only to delete it."""

import math
from typing import Annotated, Self

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from pydantic import Field, model_validator

from costmodel.catalog import Catalog
from costmodel.catalog.entries import UsdPerHour
from costmodel.core.documents import Document, Key, Name, Reference
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Whole
from costmodel.hardware.datasheet import MAX_GPUS, Devices, NetworkSpeed
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.calendar import capacity
from planner.capacity.hardware import pool_nodes, resolved
from planner.capacity.models import UNDECIDED, Pool, Request, SizeChange, UsageRecord
from planner.capacity.rates import record_rate
from planner.capacity.terms import moment, require_order
from planner.capacity.workload import check_workload
from planner.capacity.workload.scaling import request_scaling
from planner.catalog.tables import current_catalog
from planner.core.editing import Write, lock_unchanged
from planner.core.errors import Conflict, Outdated
from planner.core.moments import Moment, written
from planner.core.names import SchedulerName, Title


class SizeChangeFields(Document):
    gpus: Annotated[Whole, Field(ge=-MAX_GPUS, le=MAX_GPUS)]
    """Added or, if negative, taken away."""
    start: Moment
    end: Moment | None = None
    reason: Name = ""

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        require_order(self.start, self.end)
        return self


class PoolFields(Document):
    slug: Key
    name: Title
    accelerator: Reference
    """An accelerator's key, or a cluster's, whose nodes, price and calibration then apply."""
    gpus: Annotated[Whole, Field(ge=0, le=MAX_GPUS)]
    """Before any of the size changes."""
    gpus_per_node: Devices | None = None
    node_network_gbit_per_gpu: NetworkSpeed | None = None
    price: Reference | None = None
    """A price's key."""
    usd_per_gpu_hour: UsdPerHour | None = None
    rate_from: Moment | None = None
    """When this price takes effect, by default now. Bookings keep the rate at which they were granted."""
    partitions: Annotated[list[Annotated[SchedulerName, Field(min_length=1)]], Field(max_length=100)] = Field(
        default_factory=list
    )
    """Slurm's names for it. If there are any, usage is taken only from these."""
    size_changes: Annotated[list[SizeChangeFields], Field(max_length=1000)] = Field(default_factory=list)
    """Deliveries, maintenance, lease ends and lost hardware."""


def create_pool(*, user: User, fields: PoolFields) -> Pool:
    require_admin(user)
    return update_pool(user=user, pool=Pool(), fields=fields)


def update_pool(*, user: User, pool: Pool, fields: PoolFields) -> Pool:
    return prepare_pool(user=user, pool=pool, fields=fields)()


def prepare_pool(*, user: User, pool: Pool, fields: PoolFields) -> Write[Pool]:
    """The write saves a pool and its size changes. If its nodes change, the waiting requests are checked again first.

    A size below what is booked is accepted, since the hardware is gone either way. Reports flag the bookings.
    """
    accelerator_before, nodes_before = (pool.accelerator_id, pool_nodes(pool)) if pool.pk else (None, None)
    _set_hardware(pool, fields, current_catalog())
    _require_same_gpus(pool, accelerator_before)
    has_new_nodes = nodes_before not in (None, pool_nodes(pool))
    checks = {(each.pk, each.updated_at): _checked_again(each) for each in _waiting(pool)} if has_new_nodes else {}

    @transaction.atomic
    def write() -> Pool:
        if pool.pk:
            lock_unchanged(pool)
            pool.refresh_from_db(fields=["size_changes", "rates"])
        _require_same_gpus(pool, accelerator_before)
        _save(user, pool, fields)
        for request in _waiting(pool) if has_new_nodes else ():
            if (checked := checks.get((request.pk, request.updated_at))) is None:
                raise Outdated
            request.workload, request.scaling = checked.workload, checked.scaling
            request.save()
        return pool

    return write


def _checked_again(request: Request) -> Request:
    request.workload = check_workload(request)
    request.scaling = request_scaling(request)
    return request


def _waiting(pool: Pool) -> QuerySet[Request]:
    return pool.requests.filter(status__in=UNDECIDED, plan__isnull=False)


def _require_same_gpus(pool: Pool, accelerator_before: str | None) -> None:
    if accelerator_before not in (None, pool.accelerator_id) and pool.requests.exists():
        raise Conflict(f"Requests were checked on {accelerator_before}. Make a new pool for other GPUs.")


def _save(user: User, pool: Pool, fields: PoolFields) -> None:
    pool.slug, pool.name, pool.gpus, pool.partitions = fields.slug, fields.name, fields.gpus, fields.partitions
    try:
        pool.save()
    except IntegrityError:
        raise SpecError.at("slug", f"The pool {fields.slug} exists. Choose another slug.") from None
    pool.size_changes.all().delete()
    SizeChange.objects.bulk_create(SizeChange(pool=pool, **dict(change)) for change in fields.size_changes)
    if (negative_s := capacity(pool).first_below(0, -math.inf)) is not None:
        raise SpecError.at("size_changes", f"These take more GPUs than there are, from {written(moment(negative_s))}.")
    record_rate(pool, current_catalog(), start=fields.rate_from, author=user)


def delete_pool(*, pool: Pool) -> None:
    if UsageRecord.objects.filter(pool=pool).exists():
        raise Conflict(f"The pool {pool} has recorded usage. Clear that first, or keep the pool and end its size.")
    pool.delete()


def _set_hardware(pool: Pool, fields: PoolFields, catalog: Catalog) -> None:
    given = fields.model_dump(
        include={"accelerator", "gpus_per_node", "node_network_gbit_per_gpu", "price", "usd_per_gpu_hour"}
    )
    hardware = resolved(given, catalog)
    pool.accelerator_id, pool.cluster_id = hardware.sheet.key, next(iter(hardware.entries.clusters), None)
    pool.gpus_per_node, pool.node_network_gbit_per_gpu = hardware.gpus_per_node, hardware.network_gbit_per_gpu
    pool.price_id, pool.usd_per_gpu_hour = fields.price, fields.usd_per_gpu_hour
