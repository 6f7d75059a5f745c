"""Robust nonlinear least squares with a prior and bounds, for the built-in constants and for a cluster's factors.

A fit is a maximum a posteriori estimate with Student's t errors (Lange, Little and Taylor, "Robust Statistical Modeling
Using the t Distribution", 1989). `scipy.optimize.least_squares` finds it, by the trust region reflective method.

Cross-validation needs many fits of one model, and one pass of the cost model prices hundreds of settings almost as fast
as one. So the fits, which share no unknown, are solved together as one problem with a block-diagonal Jacobian.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from costmodel.core.constants import Constants
from costmodel.kinds.base import Predictor

Matrix = NDArray[Any]
Model = Callable[[Matrix], tuple[Matrix, Matrix]]
"""Maps points [fit, unknown] to residuals [fit, reading] and their Jacobian [fit, reading, unknown].

Both are standardised: a residual is in units of its reading's noise, and an unknown's prior has mean 0 and width 1.
"""

NORMAL_DOF = 1e12
"""Degrees of freedom at which Student's t is the normal distribution, and its loss a plain square."""


@dataclass(frozen=True)
class Observation:
    """A run's predictor, and its readings by result field."""

    predict: Predictor
    measured: dict[str, float]

    def log_residuals(self, constants: Constants, trials: int) -> Matrix:
        """log(measured / predicted) [trial, reading]. Each constant that varies is a column of `trials` values."""
        predicted = self.predict(constants)
        ratios = [np.broadcast_to(value / predicted[field], (trials, 1)) for field, value in self.measured.items()]
        return np.asarray(np.log(np.hstack(ratios)))


@dataclass(frozen=True)
class Objective:
    """What each fit minimises: sum(weight × t_loss(residual², residual_dof)) + sum(t_loss(unknown², prior_dof))."""

    weights: Matrix
    """[fit, reading]. A weight of 0 holds a reading out of a fit."""
    residual_dof: float
    prior_dof: Matrix | float = NORMAL_DOF
    """One number, or [fit, unknown]."""


@dataclass(frozen=True)
class Stopping:
    """When the search ends, under SciPy's names."""

    max_nfev: int
    """Evaluations of the model."""
    ftol: float
    """A step's relative gain in the loss."""
    gtol: float = 1e-8
    """The largest element of the gradient."""
    lsmr_tol: float = 1e-6
    """How exactly each step's linear system is solved."""


@dataclass(frozen=True)
class Solution:
    points: Matrix
    residuals: Matrix
    """[fit, reading], with the readings that were held out."""
    losses: Matrix


def t_loss(squares: Matrix, dof: Matrix) -> Matrix:
    """-2 log(Student's t density) + a constant. Quadratic near 0 and logarithmic far out, so outliers pull little."""
    return np.asarray((dof + 1) * np.log1p(squares / dof))


def minimise(
    objective: Objective, model: Model, start: Matrix, stopping: Stopping, bounds: tuple[Any, Any] = (-np.inf, np.inf)
) -> Solution:
    """Finds a local minimum for each row of `start`. `bounds` are the lowest and highest values of each unknown.

    SciPy's sparse solver needs at least two unknowns, counted over all the fits.
    """
    fits, unknowns = start.shape
    # The prior adds one residual for each unknown, which is the unknown itself.
    prior_jacobian = np.tile(np.eye(unknowns), (fits, 1, 1))
    weights = np.hstack([objective.weights, np.ones_like(start)])
    dof = np.full(weights.shape, objective.residual_dof, float)
    dof[:, -unknowns:] = objective.prior_dof
    used = weights > 0

    @lru_cache(maxsize=2)  # SciPy asks for the residuals and the Jacobian separately, and one pass gives both.
    def evaluate(*flat: float) -> tuple[Matrix, Matrix]:
        points = np.reshape(flat, start.shape)
        residuals, jacobian = model(points)
        return np.hstack([residuals, points]), np.hstack([jacobian, prior_jacobian])

    def block_diagonal(jacobian: Matrix) -> Any:
        rows, fit_of_row = jacobian[used], np.nonzero(used)[0]
        return sparse.bsr_array((rows[:, np.newaxis], fit_of_row, np.arange(len(rows) + 1))).tocsr()

    def loss(squares: Matrix) -> Matrix:
        """The loss and its two derivatives. The second is negative, and is given as 0 to keep each step convex."""
        slopes = (dof[used] + 1) / (dof[used] + squares)
        return np.asarray(weights[used] * [t_loss(squares, dof[used]), slopes, np.zeros_like(squares)])

    found = optimize.least_squares(
        lambda flat: evaluate(*flat)[0][used],
        start.ravel(),
        jac=lambda flat: block_diagonal(evaluate(*flat)[1]),
        bounds=[np.broadcast_to(bound, start.shape).ravel() for bound in bounds],
        loss=loss,
        max_nfev=stopping.max_nfev,
        ftol=stopping.ftol,
        gtol=stopping.gtol,
        tr_options={"atol": stopping.lsmr_tol, "btol": stopping.lsmr_tol},
    )
    residuals, _ = evaluate(*found.x)
    losses = (weights * t_loss(residuals**2, dof)).sum(axis=1)
    return Solution(found.x.reshape(start.shape), residuals[:, :-unknowns], losses)


def forward_differences(function: Callable[[Matrix], Matrix], points: Matrix, step: float) -> tuple[Matrix, Matrix]:
    """f(x) and (f(x + step) - f(x)) / step along each unknown, from one call of `function` on rows of points."""
    fits, unknowns = points.shape
    trials = points[:, np.newaxis] + step * np.eye(unknowns + 1, unknowns, k=-1)
    values = function(trials.reshape(-1, unknowns)).reshape(fits, unknowns + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]).swapaxes(1, 2) / step


def linearised(model: Model, at: Matrix) -> Model:
    """The model's first-order Taylor expansion, which costs almost nothing to evaluate."""
    residuals, jacobian = model(at)
    return lambda points: (residuals + np.matvec(jacobian, points - at), jacobian)
