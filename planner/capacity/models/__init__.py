"""The tables of pools, requests, projects, progress, imports and usage."""

from planner.capacity.models.imports import Import, ImportedRow
from planner.capacity.models.pools import Pool, PoolRate, SizeChange
from planner.capacity.models.progress import Progress
from planner.capacity.models.projects import Project, Stage
from planner.capacity.models.prometheus import PrometheusSource
from planner.capacity.models.requests import EDITABLE, UNDECIDED, Booking, Event, Priority, Request, Status
from planner.capacity.models.usage import UsageBatch, UsageDay, UsageRecord, UsageVersion, UsageWindow

__all__ = [
    "EDITABLE",
    "UNDECIDED",
    "Booking",
    "Event",
    "Import",
    "ImportedRow",
    "Pool",
    "PoolRate",
    "Priority",
    "Progress",
    "Project",
    "PrometheusSource",
    "Request",
    "SizeChange",
    "Stage",
    "Status",
    "UsageBatch",
    "UsageDay",
    "UsageRecord",
    "UsageVersion",
    "UsageWindow",
]
