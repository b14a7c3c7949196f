"""Numerical safeguards of the solvers."""

import subprocess
import sys

import numpy as np
import pytest
from assertions import assert_raises_code

from probdem import concurrency
from probdem.analysis.formula import Effect
from probdem.analysis.solvers import fixed_effects, get_family
from probdem.analysis.solvers.algebra import find_independent_columns
from probdem.analysis.solvers.families import FAMILIES
from probdem.analysis.solvers.fixed_effects import Absorber, BatchAbsorber, FixedEffects
from probdem.analysis.solvers.least_squares import solve_irls, solve_least_squares
from probdem.family_specs import FAMILY_NAMES

COUNTRIES, YEARS = np.divmod(np.arange(32), 4)
WEIGHTS = np.ones(32)
VALUES = np.random.default_rng(0).normal(size=(32, 1))
TWO_WAY = [Effect("country", COUNTRIES), Effect("year", YEARS)]


def residualize_dense(*blocks):
    matrix = np.hstack(blocks)
    return VALUES - matrix @ np.linalg.lstsq(matrix, VALUES)[0]


def test_every_family_spec_has_a_solver_and_imports_without_numpy():
    assert tuple(FAMILIES) == FAMILY_NAMES
    code = "import sys, probdem.family_specs; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["logit", "probit", "poisson"])
def test_extreme_predictors_give_finite_positive_weights(name):
    family = get_family(name)
    mean, derivative = family.invert_link(np.array([-1000.0, 1000.0]))
    weights = derivative**2 / family.compute_variance(mean)
    assert np.isfinite(weights).all() and (weights > 0).all()


def test_binary_variance_is_positive_at_the_bounds():
    assert (get_family("logit").compute_variance(np.array([0.0, 1.0])) > 0).all()


def test_integrated_inverse_link_equals_lognormal_mean():
    mean, _ = get_family("poisson").integrate_inverse_link(np.array([1.0]), np.array([0.5]))
    assert mean == pytest.approx(np.exp(1 + 0.5 / 2))


def test_step_halving_converges_from_a_distant_start():
    x, y = np.ones((32, 1)), (YEARS > 1).astype(float)
    no_effects, offset = FixedEffects([]), np.zeros(32)
    start = solve_least_squares(x, np.full(32, 5.0), offset, WEIGHTS, Absorber(no_effects, WEIGHTS))
    solution = solve_irls(get_family("logit"), x, y, offset, WEIGHTS, no_effects, start)
    assert solution.params == pytest.approx([0], abs=1e-6)


def test_singular_matrix_is_rejected():
    absorber = Absorber(FixedEffects([]), WEIGHTS)
    with assert_raises_code("collinear_terms"):
        solve_least_squares(np.zeros((32, 1)), VALUES[:, 0], np.zeros(32), WEIGHTS, absorber)


def test_rounding_error_does_not_make_a_column_independent():
    assert not find_independent_columns(1e-12 * VALUES, VALUES, WEIGHTS).any()
    nearly_equal = np.hstack([VALUES, VALUES + 1e-8 * VALUES[::-1]])
    assert find_independent_columns(nearly_equal, nearly_equal, WEIGHTS).tolist() == [True, False]


def test_absorption_of_singular_two_way_system_equals_dense_regression():
    effects = FixedEffects(TWO_WAY)
    expected = residualize_dense(np.eye(8)[COUNTRIES], np.eye(4)[YEARS])
    np.testing.assert_allclose(Absorber(effects, WEIGHTS)(VALUES), expected, atol=1e-10)
    weights = WEIGHTS[:, None].astype(np.float32)
    (fitted,) = BatchAbsorber(effects, 2e-6).fit_effects(weights, [weights * VALUES])
    np.testing.assert_allclose(VALUES - fitted, expected, atol=1e-5)


def test_ill_conditioned_group_slopes_are_absorbed_accurately():
    slopes = [Effect("trend", COUNTRIES, (2000.0 + YEARS) ** power) for power in (1, 2)]
    absorber = Absorber(FixedEffects([Effect("country", COUNTRIES), *slopes]), WEIGHTS)
    dummies = np.eye(8)[COUNTRIES]
    expected = residualize_dense(*(dummies * YEARS[:, None] ** power for power in range(3)))
    np.testing.assert_allclose(absorber(VALUES), expected, atol=1e-7)


def test_slope_that_is_constant_within_groups_absorbs_nothing():
    slope = Effect("slope", COUNTRIES, 0.1 * COUNTRIES + 1e-14 * YEARS + 1)
    absorber = Absorber(FixedEffects([Effect("country", COUNTRIES), slope]), WEIGHTS)
    np.testing.assert_allclose(absorber(VALUES), residualize_dense(np.eye(8)[COUNTRIES]))


def test_conjugate_gradient_failure_is_reported(monkeypatch):
    monkeypatch.setattr(fixed_effects, "MAX_FACTORIZED_LEVELS", 0)
    monkeypatch.setattr(fixed_effects, "MAX_DENSE_CELLS", 0)
    monkeypatch.setattr(fixed_effects, "MAX_DENSE_CELLS_PER_ROW", 0)
    monkeypatch.setattr("scipy.sparse.linalg.cg", lambda _, column, **options: (column, 1))
    with assert_raises_code("not_converged"):
        Absorber(FixedEffects(TWO_WAY), WEIGHTS)(VALUES)


@pytest.mark.parametrize(
    ("setting", "n_rows", "expected"), [("1", 10, 1), ("64", 10, 4), ("64", 250_000, 2)]
)
def test_worker_count_is_limited(monkeypatch, setting, n_rows, expected):
    executor_type, worker_counts = concurrency.ThreadPoolExecutor, []

    def create_executor(worker_count):
        worker_counts.append(worker_count)
        return executor_type(worker_count)

    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    monkeypatch.setattr(concurrency, "ThreadPoolExecutor", create_executor)
    assert list(concurrency.map_blocks(lambda block: block.stop, [slice(1), slice(2)], n_rows)) == [
        1,
        2,
    ]
    assert worker_counts == ([expected] if expected > 1 else [])  # one worker needs no pool
