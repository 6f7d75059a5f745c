"""Filters that say whether the job of a plan or a scenario is a run, a service, or made of stages."""

from django import template

from costmodel.kinds import KINDS
from planner.capacity.workload import kinds
from planner.scenarios.models import Plan, Scenario

register = template.Library()


@register.filter
def is_run(job: Plan | Scenario) -> bool:
    return kinds.is_run(job.kind, job.spec)


@register.filter
def is_service(job: Plan | Scenario) -> bool:
    return kinds.is_service(job.kind, job.spec)


@register.filter
def has_whole_run(job: Plan | Scenario) -> bool:
    return kinds.has_whole_run(job.kind, job.spec)


@register.filter
def has_stages(job: Plan | Scenario) -> bool:
    return KINDS[job.kind].stages is not None
