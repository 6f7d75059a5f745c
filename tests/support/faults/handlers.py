"""The real job handlers, with ways to go wrong. They run in the workers."""

import os
import signal
from contextlib import suppress

from django.conf import settings

from planner.scenarios import plans
from planner.scenarios.models import Plan
from planner.sweeps import chunks
from tests.support.faults.holds import wait_if_asked
from tests.support.faults.names import ENDLESS, POISON

chunks.TURN_S = 0  # A point a turn, so that even quick chunks pause and resume.


def compute_plan(claim):
    name = Plan.objects.values_list("scenario__name", flat=True).get(job=claim.job_id)
    if name == POISON:
        os.kill(os.getpid(), signal.SIGKILL)
    while name == ENDLESS:
        with suppress(Exception):
            plans.compute_plan(claim)
    save = plans.compute_plan(claim)
    wait_if_asked(settings.HOME, claim)
    return save


def compute_chunk(claim):
    outcome = chunks.compute_chunk(claim)
    wait_if_asked(settings.HOME, claim)
    return outcome
