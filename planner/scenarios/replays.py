"""Replaying a trace of requests against a serving plan, as a job."""

import json
from functools import partial
from typing import IO

import numpy as np
from django.db import transaction

import costmodel
from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from costmodel.inference.simulation import Requests
from costmodel.kinds import prepare_replay
from planner.core.editing import Write
from planner.files.traces import Trace, TraceOptions, read_trace
from planner.jobs.claims import Claim
from planner.jobs.queue import enqueue
from planner.jobs.runner import Save
from planner.scenarios.models import Plan, Replay

STORED_AS = "<f8"


def prepare_trace(*, plan: Plan, trace: bytes | IO[bytes], options: TraceOptions | None = None) -> Write[Replay]:
    """Validates a trace. The write queues its replay.

    The plan comes from `access_plan(to_change=True)`. All validation is done here, not in the job.
    """
    read = read_trace(trace, options)
    try:
        prepare_replay(plan.spec, read.requests, Catalog.from_stored(plan.catalog))
    except SpecError as error:
        raise error.under("spec") from None
    stored = _packed(read)

    @transaction.atomic
    def write() -> Replay:
        return Replay.objects.create(
            plan=plan, job=enqueue(kind="replay"), trace=stored, cost_model_version=costmodel.__version__
        )

    return write


def compute_replay(claim: Claim) -> Save:
    replays = Replay.objects.filter(job=claim.job_id)
    replay = replays.select_related("plan").get()
    trace = _unpacked(bytes(replay.trace))
    result = prepare_replay(replay.plan.spec, trace.requests, Catalog.from_stored(replay.plan.catalog))()
    return partial(replays.update, result=trace.noted_in(result), cost_model_version=costmodel.__version__)


def _packed(trace: Trace) -> bytes:
    """The reader's notes as a line of JSON, and then the columns."""
    requests = trace.requests
    columns = np.array([requests.arrival_s, requests.input_tokens, requests.output_tokens], dtype=STORED_AS)
    return json.dumps(trace.notes).encode() + b"\n" + columns.tobytes()


def _unpacked(stored: bytes) -> Trace:
    """Earlier releases stored the columns alone. They start with the time 0, and so never with a brace."""
    notes, columns = stored.split(b"\n", 1) if stored.startswith(b"{") else (b"", stored)
    requests = Requests(*np.frombuffer(columns, dtype=STORED_AS).reshape(3, -1))
    return Trace(requests, json.loads(notes)) if notes else Trace(requests)
