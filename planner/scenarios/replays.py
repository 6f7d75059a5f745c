"""Replaying a trace of requests against a serving plan, as a job."""

from functools import partial

import numpy as np
from django.db import transaction

import costmodel
from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from costmodel.inference.simulation import Requests
from costmodel.kinds import prepare_replay
from planner.core.editing import Write
from planner.files.traces import read_trace
from planner.jobs.claims import Claim
from planner.jobs.queue import enqueue
from planner.jobs.runner import Save
from planner.scenarios.models import Plan, Replay

STORED_AS = "<f8"


def prepare_trace(*, plan: Plan, trace: bytes) -> Write[Replay]:
    """Validates a trace. The write queues its replay.

    The plan comes from `access_plan(to_change=True)`. All validation is done here, not in the job.
    """
    requests = read_trace(trace)
    try:
        prepare_replay(plan.spec, requests, Catalog.from_stored(plan.catalog))
    except SpecError as error:
        raise error.under("spec") from None
    columns = np.array([requests.arrival_s, requests.input_tokens, requests.output_tokens], dtype=STORED_AS)

    @transaction.atomic
    def write() -> Replay:
        return Replay.objects.create(
            plan=plan, job=enqueue(kind="replay"), trace=columns.tobytes(), cost_model_version=costmodel.__version__
        )

    return write


def compute_replay(claim: Claim) -> Save:
    replays = Replay.objects.filter(job=claim.job_id)
    replay = replays.select_related("plan").get()
    requests = Requests(*np.frombuffer(replay.trace, dtype=STORED_AS).reshape(3, -1))
    result = prepare_replay(replay.plan.spec, requests, Catalog.from_stored(replay.plan.catalog))()
    return partial(replays.update, result=result, cost_model_version=costmodel.__version__)
