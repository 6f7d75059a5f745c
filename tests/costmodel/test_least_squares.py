"""The solver against problems with known answers, and the fit of the built-in constants."""

from functools import partial

import numpy as np
import pytest

from costmodel.calibration.fit_constants import fit_kind
from costmodel.calibration.least_squares import NORMAL_DOF, Objective, Stopping, forward_differences, minimise
from costmodel.core.constants import builtin_constants, read_constants_file

EXACT = Stopping(max_nfev=200, ftol=1e-12)


def solve(residuals, weights, unknowns=1, dof=NORMAL_DOF, **options):
    model = partial(forward_differences, residuals, step=1e-7)
    return minimise(Objective(np.array(weights), dof), model, np.zeros((len(weights), unknowns)), EXACT, **options)


def test_with_normal_errors_each_fit_is_ridge_regression_on_its_own_readings():
    rng = np.random.default_rng(0)
    design, wanted = rng.normal(size=(6, 3)), rng.normal(size=6)
    weights = [[1, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1], [4, 1, 0.25, 0, 1, 1]]
    found = solve(lambda points: wanted - points @ design.T, weights, unknowns=3)
    for row, point, residuals in zip(weights, found.points, found.residuals, strict=True):
        ridge = np.linalg.solve(design.T * row @ design + np.eye(3), design.T * row @ wanted)
        assert point == pytest.approx(ridge, abs=1e-4)
        assert residuals == pytest.approx(wanted - design @ ridge, abs=1e-3)


def test_an_outlier_drags_a_normal_fit_but_not_a_t_fit():
    def residuals(points):
        return (np.array([1, 1, 1, 41]) - points) / 0.1

    with_and_without = [[1, 1, 1, 1], [1, 1, 1, 0]]
    assert solve(residuals, with_and_without).points.ravel() == pytest.approx([11, 1], rel=0.01)
    assert solve(residuals, with_and_without, dof=3).points.ravel() == pytest.approx([1, 1], rel=0.01)


@pytest.mark.parametrize(("highest", "expected"), [(np.inf, np.log(5)), (1, 1)])
def test_a_nonlinear_fit_finds_its_root_or_stops_at_its_bound(highest, expected):
    found = solve(lambda points: ([2, 5] - np.exp(points)) / 0.001, [[1, 0], [0, 1]], bounds=(-np.inf, highest))
    assert found.points.ravel() == pytest.approx([np.log(2), expected], abs=1e-4)


@pytest.mark.parametrize("table", ["matmul", "collective"])
def test_a_refit_gives_the_shipped_constants(table):
    fitted = fit_kind(table, builtin_constants())
    assert fitted.on_all == pytest.approx({name: builtin_constants()[name] for name in fitted.on_all}, rel=0.02)
    assert all(values != fitted.on_all for values in fitted.without.values())


def test_the_constants_are_few_and_within_their_bounds():
    tables = read_constants_file()
    assert len(builtin_constants()) - len(tables["inference"]) - len(tables["rl"]) <= 54
    assert len(tables["inference"]) <= 39
    assert len(tables["rl"]) <= 4
    assert all(
        e["low"] <= e["value"] <= e["high"] and e["meaning"] for table in tables.values() for e in table.values()
    )
