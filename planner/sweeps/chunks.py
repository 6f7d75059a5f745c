"""Computing a sweep, a short turn at a time.

A chunk's job works for one turn, saves its points, and goes back in the queue behind a higher rank. Plans have rank 0,
so a sweep holds one up for a turn at most. Each turn that a sweep takes raises its rank by the size of a chunk. So a
new sweep goes ahead of one that has run for long, and a small one gets many turns for each of a large one's.
"""

import logging
import math
import time
from functools import partial

from django.db.models import F

import costmodel
from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from costmodel.kinds import prepare
from planner.core.storage import storable
from planner.jobs.claims import Claim
from planner.jobs.queue import enqueue_ranked
from planner.jobs.runner import Pause, Save
from planner.presentation.figures import figure
from planner.presentation.kinds import Traded, words_for
from planner.sweeps.models import Chunk, Point, Sweep
from planner.sweeps.tradeoff import traded_in
from planner.sweeps.variation import spec_at

logger = logging.getLogger(__name__)

TURN_S = 1.0
MAX_CHUNKS = 32
"""The most chunks in a sweep, and so the most workers that it can use."""
LEAST_POINTS_PER_CHUNK = 4
"""With fewer points in a chunk, reading the catalog would be a large share of the work."""


def queue_chunks(*, sweep: Sweep) -> None:
    """Splits a sweep into chunks and queues a job for each. Call it in the transaction that saves the sweep."""
    count = min(math.ceil(sweep.points_total / LEAST_POINTS_PER_CHUNK), MAX_CHUNKS)
    jobs = enqueue_ranked(kind="sweep", ranks=[1 + place * sweep.points_total // count for place in range(count)])
    Chunk.objects.bulk_create(
        Chunk(sweep=sweep, job=job, first=first, stride=count) for first, job in enumerate(jobs, 1)
    )


def compute_chunk(claim: Claim) -> Save | Pause:
    turn_ends_s = time.monotonic() + TURN_S
    chunk = Chunk.objects.select_related("sweep").filter(job=claim.job_id).first()
    if chunk is None:
        return lambda: None  # The sweep was deleted just after this job was claimed.
    sweep, points = chunk.sweep, []
    catalog, traded = sweep.entries, traded_in(sweep)
    remaining = range(chunk.first, sweep.points_total + 1, chunk.stride)[chunk.done :]
    for number in remaining:
        points.append(_compute_point(sweep, number, catalog, traded))
        if time.monotonic() >= turn_ends_s:
            break
    save = partial(_save_points, chunk, points)
    return save if len(points) == len(remaining) else Pause(save, rank=claim.rank + sweep.points_total)


def _compute_point(sweep: Sweep, number: int, catalog: Catalog, traded: Traded | None) -> Point:
    point = Point(sweep=sweep, number=number, cost_model_version=costmodel.__version__)
    try:
        result = prepare(spec_at(sweep.kind, sweep.spec, sweep.vary, number, catalog), catalog).run()
        words = words_for(sweep.kind)
        point.figures = storable({name: figure(result, name) for name in words.swept + words.appended})
    except SpecError as error:
        point.error = str(error)
    except Exception as error:
        logger.exception("Point %s of sweep %s failed", number, sweep.pk)
        point.error = f"Ridgeline failed with {type(error).__name__}. The worker's log has the cause."
    else:
        if traded:
            point.time, point.cost_usd = traded.tradeoff.position(result) or (None, None)
    return point


def _save_points(chunk: Chunk, points: list[Point]) -> None:
    Point.objects.bulk_create(points)
    failed = sum(bool(point.error) for point in points)
    Chunk.objects.filter(pk=chunk.pk).update(done=F("done") + len(points), failed=F("failed") + failed)
