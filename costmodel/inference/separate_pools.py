"""Prefill and decode on separate GPUs, so that prompts never hold up answers: the two together, and their split."""

from dataclasses import replace
from functools import partial

import numpy as np

from costmodel.core.errors import SpecError
from costmodel.core.table import Column
from costmodel.core.units import MILLI, Array
from costmodel.inference.instances import DECODE_WAIT_FRACTION, PricedLayouts, Target, burst_ratio, priced
from costmodel.inference.layouts import Layouts, candidates
from costmodel.inference.loads import (
    ServingMetrics,
    closed_loop,
    outside_s,
    reading_s,
    room_for_users,
    saturated,
    static_batch,
)
from costmodel.inference.search import Choice, choose, fitting_or_nearest, judged_by_means, ranked, too_few
from costmodel.inference.spec import Headroom, Load, PrefillPool
from costmodel.inference.workload import Role, Service, Workload

CURVE_POINTS, BISECTIONS = 12, 40
SPLIT_RATIOS = (1 / 4, 1 / 2, 1, 1.5, 2.5, 4)
"""The prefill pools that are tried, relative to the one that just keeps a saturated decode pool fed."""


def _interpolated(x: Array, xs: Column, ys: Column) -> Column:
    """Piecewise linear along the first axis, for every other axis at once, and straight on past the last point."""
    widths = np.diff(xs, axis=0)
    slopes = np.diff(ys, axis=0) / widths
    return np.asarray(
        ys[0] + (slopes * np.clip(x - xs[:-1], 0, widths)).sum(axis=0) + slopes[-1] * np.maximum(x - xs[-1], 0)
    )


def _cycle_curve(workload: Workload, layouts: Layouts, most_users: Array) -> tuple[Column, Column]:
    """A pool's time for a request, against the number that it holds."""
    one_each = layouts.instances * layouts.pp
    ratio = np.maximum(np.minimum(most_users, room_for_users(workload, layouts)) / one_each, 2)
    powers = np.linspace(0, 1, CURVE_POINTS).reshape(-1, 1, 1)
    users = one_each * np.concatenate([ratio**powers, [2 * ratio * np.ones((1, 1))]])
    return users, np.asarray(users / closed_loop(workload, layouts, users).requests_per_s)


def closed_loop_of_pools(workload: Workload, prefill: Layouts, decode: Layouts, users: Array) -> ServingMetrics:
    """The users divide between the pools so that both complete requests at one rate."""
    reader, writer = workload.in_pool("prefill"), workload.in_pool("decode")
    reading, writing = _cycle_curve(reader, prefill, users), _cycle_curve(writer, decode, users)
    low, high = np.zeros(1), users * np.ones(1)
    for _ in range(BISECTIONS):
        decoding = (low + high) / 2
        keeps_up = (users - decoding) * _interpolated(decoding, *writing) > decoding * _interpolated(
            users - decoding, *reading
        )
        low, high = np.where(keeps_up, decoding, low), np.where(keeps_up, high, decoding)
    decoding = decoding[0] if len(decoding) == 1 else decoding  # the axis of a fit's trials, where there are none
    read, written = closed_loop(reader, prefill, users - decoding), closed_loop(writer, decode, decoding)
    # As in one pool, some of the users send their prompts all at once.
    burst_s = workload.constants["pools_burst_share"] * (users - 1) / 2 / saturated(reader, prefill).requests_per_s
    ttft_s = np.maximum(read.ttft_s + written.ttft_s, outside_s(reader, prefill) + reading_s(reader, prefill) + burst_s)
    requests_per_s = users / (ttft_s + (workload.output_tokens - 1) * written.tpot_s)
    return replace(written, ttft_s=ttft_s, requests_per_s=requests_per_s)


def _saturated(workload: Workload, prefill: Layouts, decode: Layouts, most_users: float) -> ServingMetrics:
    """The slower pool sets the rate. The prefill pool has a full step of prompts in hand, and no more."""
    reader, writer = workload.in_pool("prefill"), workload.in_pool("decode")
    in_hand = np.maximum(workload.step_tokens / workload.prompt_tokens, 1) * prefill.replicas * prefill.pp
    read = closed_loop(reader, prefill, np.minimum(in_hand, most_users))
    most_per_s = saturated(reader, prefill).requests_per_s
    users = np.minimum(room_for_users(writer, decode), most_users)
    for _ in range(CURVE_POINTS):  # a decode pool that is fed slowly holds fewer, and so is quicker
        written = closed_loop(writer, decode, users)
        users = users * np.minimum(most_per_s / written.requests_per_s, 1)
    return replace(written, ttft_s=read.ttft_s, requests_per_s=np.minimum(written.requests_per_s, most_per_s))


def serve_in_pools(workload: Workload, prefill: Layouts, decode: Layouts, load: Load) -> ServingMetrics:
    """As `loads.serve`, for each pair of a prefill and a decode layout."""
    if load.concurrency:
        return closed_loop_of_pools(workload, prefill, decode, float(load.concurrency))
    if not load.batch:
        return _saturated(workload, prefill, decode, load.requests or np.inf)
    reader = workload.in_pool("prefill")
    read, written = (
        static_batch(reader, prefill, load.batch),
        static_batch(workload.in_pool("decode"), decode, load.batch),
    )
    whole_s = outside_s(reader, prefill) + load.batch / read.requests_per_s + load.batch / written.requests_per_s
    ttft_s = outside_s(reader, prefill) + read.ttft_s + written.ttft_s
    return replace(written, ttft_s=ttft_s, requests_per_s=load.batch / whole_s)


def slower_pool(workload: Workload, prefill: Layouts, decode: Layouts) -> Role:
    """The one that a growing load fills first."""
    reads, writes = saturated(workload.in_pool("prefill"), prefill), saturated(workload.in_pool("decode"), decode)
    return "prefill" if np.all(reads.requests_per_s < writes.requests_per_s) else "decode"


def pool_candidates(service: Service, pool: PrefillPool) -> tuple[Layouts, Layouts]:
    """The layouts of the prefill pool and of the decode pool. Raises `SpecError` where the GPUs hold no pair."""
    workload, total = service.workload, service.gpus
    prefill = candidates(workload, pool.layout, pool.gpus, "prefill.layout")
    decode = candidates(workload, service.pinned, total - pool.gpus if total and pool.gpus else None)
    if total and (least := int(prefill.gpus.min() + decode.instance_gpus.min())) > total:
        raise SpecError.at("gpus", f"The two pools' layouts need at least {least:,} GPUs, not {total:,}.")
    return prefill, decode


def _pairs(service: Service, pool: PrefillPool, readers: Layouts, writers: Layouts) -> tuple[Layouts, Layouts]:
    """Each pair of layouts that start, under several splits. Without a total the decode pool is one instance."""
    workload, total = service.workload, service.gpus
    readers = fitting_or_nearest(workload.in_pool("prefill"), readers)
    writers = fitting_or_nearest(workload.in_pool("decode"), writers)
    reads = np.asarray(saturated(workload.in_pool("prefill"), readers).requests_per_s) / readers.gpus
    writes = np.asarray(saturated(workload.in_pool("decode"), writers).requests_per_s) / writers.gpus
    alone_s = np.asarray(reading_s(workload, readers))
    # Of the prefill layouts of each size, only the one that reads most and the quickest are worth trying.
    worth = {
        np.lexsort((key, readers.instance_gpus != size))[0]
        for size in readers.instance_gpus
        for key in (-reads, alone_s)
    }
    ratios = np.array([1.0] if pool.gpus else SPLIT_RATIOS)
    reader, writer, ratio = (grid.ravel() for grid in np.meshgrid(sorted(worth), np.arange(len(writers)), ratios))
    prefill, decode, wanted = readers[reader], writers[writer], ratio * writes[writer] / reads[reader]
    if not pool.gpus:
        gpus = total * wanted / (1 + wanted) if total else decode.gpus * wanted
        most = (total - decode.instance_gpus) // prefill.instance_gpus if total else np.inf
        prefill = prefill.times(np.maximum(np.minimum(np.round(gpus / prefill.instance_gpus), most), 1))
    if total:
        decode = decode.within(total - (pool.gpus or prefill.gpus))
        if not pool.gpus:
            prefill = prefill.within(total - np.maximum(decode.gpus, 0))
    return prefill[decode.gpus > 0], decode[decode.gpus > 0]


def best_pairs(service: Service, pool: PrefillPool) -> PricedLayouts:
    """Under a fixed load, the best pair of pools and then its alternatives, or where none starts the nearest."""
    workload = service.workload
    readers, writers = pool_candidates(service, pool)
    prefill, decode = _pairs(service, pool, readers, writers)
    if not len(decode):  # each pool would start, but not both within these GPUs
        assert service.gpus
        half = max(min(service.gpus // 2, service.gpus - writers.instance_gpus.min()), readers.instance_gpus.min())
        readers, writers = readers[readers.instance_gpus <= half], writers[writers.instance_gpus <= service.gpus - half]
        prefill, decode = _pairs(service, pool, readers, writers)
    return ranked(service, priced(decode, serve_in_pools(workload, prefill, decode, service.load), prefill))


def _joined(read: PricedLayouts, written: PricedLayouts) -> PricedLayouts:
    """One prefill pool before each of these decode pools. Two tails are added, which errs on the slow side."""
    metrics = ServingMetrics(
        ttft_s=read.ttft_s + written.ttft_s,
        tpot_s=written.tpot_s,
        requests_per_s=np.minimum(read.requests_per_s, written.requests_per_s),
        batch=written.batch,
        queued=written.queued,
        prefill_share=0.0,
    )
    utilization = np.maximum(read.utilization, written.utilization)
    tails = {
        "ttft_tail_s": read.ttft_tail_s + written.ttft_tail_s,
        "tpot_tail_s": written.tpot_tail_s + 0 * utilization,
    }
    return priced(written, metrics, read, utilization=utilization, **tails)


def _each_pool(service: Service, pool: PrefillPool, layouts_to_size: int = 1) -> tuple[Choice, Choice]:
    """Each pool on its own GPUs where the spec says how many, and otherwise sized."""
    workload, decode_gpus = service.workload, service.gpus and service.gpus - (pool.gpus or 0)
    written = choose(replace(service, workload=workload.in_pool("decode"), gpus=decode_gpus), layouts_to_size)
    slo = service.slo
    if slo and slo.ttft_ms:  # prompts get all the time that the wait for a decode slot leaves
        waited_ms = min(_longest_wait_s(service, written) / MILLI, DECODE_WAIT_FRACTION * slo.ttft_ms)
        slo = slo.model_copy(update={"ttft_ms": slo.ttft_ms - waited_ms})
    reading = replace(service, workload=workload.in_pool("prefill"), slo=slo, pinned=pool.layout, gpus=pool.gpus)
    return choose(reading, layouts_to_size=1), written


def _longest_wait_s(service: Service, written: Choice) -> float:
    """At the target's percentile. A sized pool is busiest with none to spare, under the load or in a burst."""
    if not written.sized:
        return float(np.nan_to_num(written.options.ttft_tail_s[0]))
    (pool,), rate = written.sized, service.peak_requests_per_s
    burst_rate = rate * burst_ratio(service.headroom) / (pool.counts.load + pool.counts.bursts)
    busiest = pool.instance.latency(max(rate / pool.counts.load, burst_rate))
    return busiest.ttft_tail_s if busiest else 0.0


def _prefill_gpus(service: Service, pool: PrefillPool) -> int:
    """Of a given total under a rate: what each pool needs, and the rest in proportion."""
    assert service.gpus
    bare = replace(service, gpus=None, headroom=Headroom(bursts=False, lost_replica=False))
    read, written = (choice.options[:1] for choice in _each_pool(bare, pool))
    spare_gpus = service.gpus - read.gpus - written.gpus
    if spare_gpus[0] < 0:
        return int(best_pairs(replace(service, slo=None), pool).prefill_gpus[0])
    decode = written.within(written.gpus + spare_gpus * written.gpus / (read.gpus + written.gpus))
    return int(read.within(service.gpus - decode.gpus).gpus[0])


def choose_pools(service: Service, pool: PrefillPool, layouts_to_size: int) -> Choice:
    if service.load.requests_per_s is None:
        return judged_by_means(service, best_pairs(service, pool))
    if service.gpus and not pool.gpus:
        pool = pool.model_copy(update={"gpus": _prefill_gpus(service, pool)})
    read, written = _each_pool(service, pool, layouts_to_size)
    join = partial(_joined, read.options[:1])
    options, find = join(written.options), written.tradeoffs
    if np.isnan(options.utilization[0]):
        decode = Layouts(options.tp, options.pp, options.ep, options.gpus)
        options = priced(
            decode, serve_in_pools(service.workload, options.prefill, decode, service.load), options.prefill
        )
    missed = too_few(Target.of(service), options)
    if missed and not service.gpus:
        causes = (("Prefill", read.missed), ("Decode", written.missed))
        missed = " ".join(f"{name} pool: {cause}" for name, cause in causes if cause) or missed
    return Choice(options, missed, read.sized + written.sized, find and (lambda: join(find())))
