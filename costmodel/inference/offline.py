"""An offline job, such as an evaluation: a number of requests, served as fast as the GPUs allow."""

from dataclasses import replace

import numpy as np

from costmodel.core import wording
from costmodel.core.pareto import pareto_front
from costmodel.core.table import Column
from costmodel.core.units import DAY_S
from costmodel.inference import lengths
from costmodel.inference.instances import PricedLayouts, Target, priced
from costmodel.inference.layouts import candidates
from costmodel.inference.loads import serve
from costmodel.inference.search import ALTERNATIVES, Choice, fitting_or_nearest, judged_by_means, starts
from costmodel.inference.separate_pools import best_pairs, serve_in_pools
from costmodel.inference.spec import Load, PrefillPool
from costmodel.inference.step import instance_step
from costmodel.inference.workload import Service

MOST_INSTANCES = 2**16
BISECTIONS = 17


def job_s(service: Service, options: PricedLayouts) -> Column:
    """The requests at the GPUs' full rate, and then the wait for the longest answer as the batches drain."""
    workload = service.workload
    longest = min(lengths.longest(workload.output_tokens, workload.output_tokens_stdev), workload.longest_tokens)
    beyond_steps = (
        max(longest - workload.output_tokens, 0) * ((service.load.requests or 1) > 1) / workload.tokens_per_step
    )
    draining_s = beyond_steps * instance_step(workload, options, decodes=1.0).time_s
    return np.asarray((service.load.requests or 1) / options.requests_per_s + draining_s)


def _scaled(service: Service, units: PricedLayouts, counts: Column) -> PricedLayouts:
    """So many copies of each of these deployments."""
    decode, prefill = units.times(units.instances * counts), units.prefill.times(units.prefill.instances * counts)
    if units.prefill_gpus.any():
        return priced(decode, serve_in_pools(service.workload, prefill, decode, service.load), prefill)
    return priced(decode, serve(service.workload, decode, service.load))


def _units(service: Service, pool: PrefillPool | None) -> PricedLayouts:
    """The smallest deployment of each layout."""
    workload, saturating = service.workload, Load(saturated=True)
    if pool:
        return best_pairs(replace(service, gpus=None, load=saturating), pool)
    layouts = fitting_or_nearest(workload, candidates(workload, service.pinned, None))
    return priced(layouts, serve(workload, layouts, saturating))


def size_for_deadline(service: Service, pool: PrefillPool | None) -> Choice:
    """The fewest GPUs that finish in time or, where none do, within a tenth of the soonest that any can."""
    assert service.deadline_s
    units = _units(service, pool)
    low, high = np.zeros(len(units)), np.full(len(units), float(MOST_INSTANCES))
    soonest_s = job_s(service, _scaled(service, units, high))
    reachable = soonest_s.min() <= service.deadline_s
    goal_s = service.deadline_s if reachable else 1.1 * soonest_s.min()
    for _ in range(BISECTIONS):
        middle = np.ceil((low + high) / 2)
        enough = job_s(service, _scaled(service, units, middle)) <= goal_s
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    options, target = _scaled(service, units, high), Target.of(service)
    too_slow = (options.ttft_s > target.ttft_s) | (options.tpot_s > target.tpot_s)
    order = np.lexsort((job_s(service, options), options.all_gpus, too_slow, soonest_s > goal_s))
    choice = judged_by_means(service, options[order[soonest_s[order] <= goal_s][: ALTERNATIVES + 1]])
    if reachable:
        return choice
    soonest = wording.days(soonest_s.min() / DAY_S)
    return replace(choice, missed=f"No number of GPUs meets the deadline. The job takes {soonest} at the least.")


def days_by_nodes(service: Service, pool: PrefillPool | None, most_gpus: int) -> dict[int, float]:
    """The days on each whole number of nodes that beats every smaller number, by its GPUs."""
    workload, units = service.workload, _units(service, pool)
    if pool:
        units = units[starts(workload.in_pool("prefill"), units.prefill) & starts(workload.in_pool("decode"), units)]
    else:
        units = units[starts(workload, units)]
    node = workload.nodes.gpus_per_node
    unit, gpus = (grid.ravel() for grid in np.meshgrid(np.arange(len(units)), np.arange(node, most_gpus + 1, node)))
    counts = gpus // units.all_gpus[unit]
    if not (holds := counts > 0).any():
        return {}
    days = job_s(service, _scaled(service, units[unit[holds]], counts[holds])) / DAY_S
    return {int(gpus[holds][row]): float(days[row]) for row in pareto_front(gpus[holds], days)}


def with_deadline(service: Service, choice: Choice) -> Choice:
    """A choice on given GPUs, which says so if it finishes late."""
    taken_s = job_s(service, choice.options[:1])[0]
    if choice.missed or not service.deadline_s or taken_s <= service.deadline_s:
        return choice
    late = f"The job takes {wording.seconds(taken_s)} against a deadline of {wording.seconds(service.deadline_s)}."
    return replace(choice, missed=f"{late} Leave gpus out to find how many it takes.")
