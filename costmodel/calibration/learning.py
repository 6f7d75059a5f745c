"""Fits a cluster's corrections: a prior around the built-in constants, and a Student's t loss on the runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from costmodel.catalog.calibration import OVERALL, MeasuredKind, trait_factor_name
from costmodel.core.constants import PARTS, Constants, corrected
from costmodel.kinds.base import Predictor

Matrix = NDArray[Any]

# In log units, and set by judgement: how far a factor usually lies from 1, and a run from its corrected prediction.
_ANY_JOB = {OVERALL: 0.1, "stack": 0.05, "year": 0.04, "model": 0.04, "precision": 0.04}
PRIOR_WIDTHS: dict[MeasuredKind, dict[str, float]] = {
    "collective": {"link": 0.3, "network": 0.5, "link_latency": 0.4, "network_latency": 0.5, "collective": 0.1},
    "training": _ANY_JOB
    | {"maths": 0.08, "attention": 0.15, "memory": 0.15, "host": 0.4, "link": 0.25, "network": 0.4},
    "inference": _ANY_JOB
    | {"maths": 0.1, "memory": 0.08, "kv_reads": 0.12, "host": 0.4, "link": 0.25, "first_token": 0.6},
}
NOISE = {"time_us": 0.08, "ttft_ms": 0.2}
USUAL_NOISE = 0.05
DEGREES_OF_FREEDOM = 3.0

ROUNDS = 6
REWEIGHTINGS = 12
SETTLED = 0.003
LONGEST_STRIDE = 1.0
NUDGE = 0.01
TRUSTING_PULL = 0.1


@dataclass(frozen=True)
class Observation:
    predict: Predictor
    measured: dict[str, float]


@dataclass(frozen=True)
class Learned:
    factors: dict[str, float]
    misses: list[dict[str, float]]
    """For every observation, used or not: log(measured / predicted) under these factors."""


def learn(kind: MeasuredKind, observations: Sequence[Observation], constants: Constants, used: Matrix) -> list[Learned]:
    """One fit for each row of `used`, which marks the observations that it may see. All are priced in one pass."""
    problem = _Problem(kind, observations, constants)
    seen = used[:, problem.rows]
    logs = np.zeros((len(used), len(problem.names)))
    misses, slopes = problem.linearised(logs)
    for _ in range(ROUNDS):
        best = [problem.solved(*fit) for fit in zip(logs, misses, slopes, seen, strict=True)]
        stride = np.clip(best - logs, -LONGEST_STRIDE, LONGEST_STRIDE)
        if np.abs(stride).max() < SETTLED:
            break
        logs = logs + stride
        misses, slopes = problem.linearised(logs)
    return [problem.learned(*fit) for fit in zip(logs, misses, strict=True)]


def _t_loss(scaled: Matrix) -> Matrix:
    """Like a square near 0, and like a logarithm far out, so that an odd value pulls less the odder it is."""
    return np.asarray((DEGREES_OF_FREEDOM + 1) * np.log1p(scaled**2 / DEGREES_OF_FREEDOM))


def _t_weight(scaled: Matrix) -> Matrix:
    """Of the square that has the same slope as that loss."""
    return np.asarray((DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + scaled**2))


class _Problem:
    """The unknowns are the logs of the factors: first the parts', then those on a job's whole time."""

    def __init__(self, kind: MeasuredKind, observations: Sequence[Observation], constants: Constants) -> None:
        prior = PRIOR_WIDTHS[kind]
        self.observations, self.constants = observations, constants
        self.parts = [name for name in prior if name in PARTS]
        own = [
            {trait_factor_name(*trait): prior[trait[0]] for trait in traits.items() if trait[0] in prior}
            | ({OVERALL: prior[OVERALL]} if OVERALL in prior else {})
            for traits in (observation.predict.features.traits for observation in observations)
        ]
        wholes = dict(sorted({name: width for widths in own for name, width in widths.items()}.items()))
        self.names = [*self.parts, *wholes]
        self.widths = np.array([*(prior[name] for name in self.parts), *wholes.values()])
        self.applies = np.array([[name in widths for name in wholes] for widths in own], float)
        self.readings = [(row, field) for row, seen in enumerate(observations) for field in seen.measured]
        self.rows = np.array([row for row, _ in self.readings])
        self.noise = np.array([NOISE.get(field, USUAL_NOISE) for _, field in self.readings])

    def linearised(self, logs: Matrix) -> tuple[Matrix, Matrix]:
        """By fit and reading: the miss, and the slope of the log prediction along each unknown."""
        count = len(self.parts)
        nudges = np.vstack([np.zeros(count + 1), NUDGE * np.eye(count + 1)])
        misses, slopes = [], []
        for observation, applies in zip(self.observations, self.applies, strict=True):
            points = np.column_stack([logs[:, :count], logs[:, count:] @ applies])
            trials = np.exp(points[:, np.newaxis] + nudges).reshape(-1, count + 1)
            *parts, overall = trials.T[..., np.newaxis]
            predicted = observation.predict(
                corrected(self.constants, dict(zip(self.parts, parts, strict=True)), overall)
            )
            for field, measured in observation.measured.items():
                at = np.log(np.broadcast_to(predicted[field], overall.shape)).reshape(len(logs), -1)
                along = (at[:, 1:] - at[:, :1]) / NUDGE
                misses.append(np.log(measured) - at[:, 0])
                slopes.append(np.hstack([along[:, :count], along[:, count:] * applies]))
        return np.stack(misses, axis=1), np.stack(slopes, axis=1)

    def solved(self, logs: Matrix, misses: Matrix, slopes: Matrix, seen: Matrix) -> Matrix:
        """The likeliest factors, were the predictions linear in them.

        The loss has several valleys: runs far from the prediction may all be right, or all be odd. So it starts both
        from where it stands and from trusting every run, and keeps the better end.
        """
        design = slopes[seen] * self.widths / self.noise[seen, np.newaxis]
        wanted = (misses[seen] + slopes[seen] @ logs) / self.noise[seen]

        # Runs that agree may take the whole cluster far from the prior. A lone run, which nothing checks, may not.
        free = np.array([name == OVERALL for name in self.names]) & (len(set(self.rows[seen])) > 1)

        def ridge(weights: Matrix, pulls: Matrix) -> Matrix:
            weighted = design.T * weights
            return np.linalg.solve(weighted @ design + np.diag(pulls), weighted @ wanted)

        def reweighted(point: Matrix) -> Matrix:
            for _ in range(REWEIGHTINGS):
                point = ridge(_t_weight(wanted - design @ point), np.where(free, _t_weight(point), 1))
            return point

        def loss(point: Matrix) -> float:
            return float(_t_loss(wanted - design @ point).sum() + np.where(free, _t_loss(point), point**2).sum())

        starts = (logs / self.widths, ridge(np.ones(len(wanted)), np.where(free, TRUSTING_PULL, 1)))
        return np.asarray(min(map(reweighted, starts), key=loss) * self.widths)

    def learned(self, logs: Matrix, misses: Matrix) -> Learned:
        by_observation: list[dict[str, float]] = [{} for _ in self.observations]
        for (row, field), miss in zip(self.readings, misses.tolist(), strict=True):
            by_observation[row][field] = miss
        return Learned(dict(zip(self.names, np.exp(logs).round(4).tolist(), strict=True)), by_observation)
