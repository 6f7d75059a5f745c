"""Made-up traces, and the ways that the tests run them."""

from statistics import NormalDist

import numpy as np

from costmodel.catalog.builtin import builtin_catalog
from costmodel.inference.layouts import Layouts
from costmodel.inference.simulation import Requests
from costmodel.inference.trials import Traced, Trial
from costmodel.kinds import prepare_replay
from tests.costmodel.specs import SERVING, SIZING, job_of


def requests(arrival_s, input_tokens=2000, output_tokens=300):
    lengths = (np.full(len(arrival_s), tokens, dtype=float) for tokens in (input_tokens, output_tokens))
    return Requests(np.asarray(arrival_s, dtype=float), *lengths)


def at_random(rate, count, *lengths):
    return requests(np.cumsum(np.random.default_rng(7).exponential(1 / rate, count)), *lengths)


def log_normal(mean, stdev, count, seed):
    """Evenly spaced quantiles in a random order, so that the sample's tail is the distribution's."""
    sigma = np.sqrt(np.log1p((stdev / mean) ** 2))
    deviates = np.random.default_rng(seed).permutation([NormalDist().inv_cdf((n + 0.5) / count) for n in range(count)])
    return np.maximum((mean * np.exp(sigma * deviates - sigma**2 / 2)).round(), 1)


def one_instance(model, tp, input_tokens, output_tokens, ep=1, **more):
    lengths = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return {"model": model, "gpus": max(tp, ep), "layout": {"tp": tp, "pp": 1, "ep": ep}} | lengths | more


def in_two_pools(spec):
    return spec | {"gpus": 2 * spec["gpus"], "prefill": {"gpus": spec["gpus"], "layout": spec["layout"]}}


def simulated_ms(spec, trace):
    """Each request's TTFT and TPOT, on one instance in each pool."""
    layouts = [Layouts.of(spec["layout"]).times(1)] * (2 if "prefill" in spec else 1)
    trial = Trial(Traced(job_of(SERVING | spec).service, trace, 1.0), *layouts)
    return 1000 * np.array(trial.times((1,) * len(layouts)).latencies_s(trace))


def replay(trace, **changes):
    return prepare_replay(SIZING | changes, trace, builtin_catalog())()
