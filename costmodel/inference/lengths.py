"""The spread of requests' lengths, taken as log-normal."""

from statistics import NormalDist

import numpy as np

from costmodel.core.table import Column
from costmodel.core.units import Array

LONGEST_QUANTILE = 0.999
"""The request at this quantile counts as the longest."""
_DEVIATES = np.linspace(-3, 3.5, 27)
PROBABILITIES = np.exp(-(_DEVIATES**2) / 2) / np.exp(-(_DEVIATES**2) / 2).sum()
"""Of each of `spread_over`'s lengths."""


def log_normal(mean: Array, stdev: Array, deviates: Array) -> Column:
    """The length that lies so many normal deviates from the median."""
    sigma = np.sqrt(np.log1p((stdev / mean) ** 2))
    return np.asarray(mean * np.exp(sigma * deviates - sigma**2 / 2))


def largest_deviate(count: Array) -> Array:
    """The expected largest of so many normal deviates, at Blom's quantile by Tukey's approximation."""
    quantile = (count - 0.375) / (count + 0.25)
    return 4.91 * (quantile**0.14 - (1 - quantile) ** 0.14)


def longest(mean: float, stdev: float) -> float:
    return float(np.ceil(log_normal(mean, stdev, NormalDist().inv_cdf(LONGEST_QUANTILE))))


def spread_over(mean: float, stdev: float) -> Column:
    """Lengths that span the distribution, each with its share in `PROBABILITIES`."""
    return np.maximum(log_normal(mean, stdev, _DEVIATES), 1)


def length_biased(mean: float, stdev: float) -> float:
    """E[L²] / E[L]: the mean length of the request to which a token belongs. Long ones own more of the tokens."""
    return mean + stdev**2 / mean
