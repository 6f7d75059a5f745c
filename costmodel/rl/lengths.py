"""The lengths of a step's answers: log-normal, with those that would pass the cap piled up at it."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from costmodel.core.table import Column
from costmodel.inference.lengths import largest_deviate, log_normal

SPREAD = 1.0
"""The assumed standard deviation of uncapped lengths, over their mean."""
BISECTIONS = 40
_DEVIATES = np.linspace(-6, 6, 601)
_PROBABILITIES = np.exp(-(_DEVIATES**2) / 2) / np.exp(-(_DEVIATES**2) / 2).sum()


@dataclass(frozen=True)
class AnswerLengths:
    mean_tokens: float
    """After the cap, as a framework logs it."""
    cap_tokens: float
    count: int

    def _lengths(self, uncapped_mean: float, deviates: Column = _DEVIATES) -> Column:
        return np.minimum(log_normal(uncapped_mean, SPREAD * uncapped_mean, deviates), self.cap_tokens)

    @cached_property
    def _uncapped_mean(self) -> float:
        """That for which the capped lengths have the given mean."""
        low, high = self.mean_tokens, 1e3 * self.cap_tokens
        for _ in range(BISECTIONS):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if _PROBABILITIES @ self._lengths(middle) < self.mean_tokens else (low, middle)
        return high

    @cached_property
    def tokens(self) -> Column:
        return self._lengths(self._uncapped_mean)

    def longest_of(self, count: float) -> float:
        return max(float(self._lengths(self._uncapped_mean, np.asarray(largest_deviate(count)))), self.mean_tokens)

    @property
    def longest_tokens(self) -> float:
        """Of a usual step's answers."""
        return self.longest_of(self.count)

    @property
    def capped_share(self) -> float:
        return float(_PROBABILITIES @ (self.tokens >= self.cap_tokens))

    def outlasted_by(self, share: float) -> float:
        """The length that only this share of the answers passes."""
        return float(self._lengths(self._uncapped_mean, np.asarray(NormalDist().inv_cdf(1 - share))))

    def running_share(self, edges_tokens: Column) -> Column:
        """The share of answers that are still being written, on average between each two of these lengths."""
        written = _PROBABILITIES @ np.minimum(self.tokens[:, np.newaxis], edges_tokens)
        return np.asarray(np.diff(written) / np.diff(edges_tokens))

    def attended_tokens(self, prompt_tokens: float) -> float:
        """The length of the sample to which a token belongs, on average. It is what attention's cost goes by."""
        samples = prompt_tokens + self.tokens
        return float(_PROBABILITIES @ samples**2 / (_PROBABILITIES @ samples))
