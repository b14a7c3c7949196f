"""Each correction term of the covariance, against a direct computation of its definition."""

import numpy as np
import pytest

from probdem.analysis.covariance import level_covariance, score_error
from probdem.analysis.covariance.jackknife import Jackknife
from probdem.analysis.covariance.sandwich import combine_covariances, compute_solution_covariance
from probdem.analysis.formula import parse_formula
from probdem.analysis.model import build_model
from probdem.analysis.options import FitOptions

ALL = slice(None)


def solve_model(formula, panel, **options):
    model = build_model(parse_formula(formula), panel, FitOptions(**options))
    return model, model.problem.solve(model.design.means)


def with_country_dummy(panel):
    return panel.with_data(panel.data.assign(dummy=panel.data["cow"] == 70))


def test_jackknife_equals_delete_one_cluster_refits(simulated_panel):
    model, solution = solve_model("y ~ s + z | year", simulated_panel)
    design = model.design
    x, y = solution.absorber(design.build_matrix(design.means)), design.outcome
    y = solution.absorber(y[:, None])[:, 0]
    influence = np.random.default_rng(0).normal(scale=0.03, size=x.shape)
    clusters = design.countries[0]
    deviations = np.array(
        [
            solution.params
            - np.linalg.lstsq(x[clusters != cluster], y[clusters != cluster])[0]
            + solution.basis_to_params @ influence[clusters == cluster].sum(axis=0)
            for cluster in np.unique(clusters)
        ]
    )
    n_rows, n_clusters, n_years = len(y), len(deviations), 20
    factor = n_rows / (n_rows - n_years) * (n_clusters - 1) / n_clusters
    jackknife = Jackknife(solution, model.dependence)
    actual = jackknife.compute_covariance(influence, solution.basis_to_params)
    np.testing.assert_allclose(actual.matrix, factor * deviations.T @ deviations)


def test_iid_jackknife_adds_only_positive_part_of_influence(simulated_panel):
    model, solution = solve_model("y ~ s + z", simulated_panel, vcov="iid")
    jackknife = Jackknife(solution, model.dependence)
    expected = compute_solution_covariance(solution, model.dependence).matrix
    scores = solution.basis * solution.residuals[:, None]
    cancelled = jackknife.compute_covariance(-0.5 * scores, solution.basis_to_params)
    np.testing.assert_allclose(cancelled.matrix, expected, atol=1e-12)
    doubled = jackknife.compute_covariance(scores, solution.basis_to_params)
    np.testing.assert_allclose(doubled.matrix.diagonal(), 4 * expected.diagonal(), rtol=0.2)


def test_direction_identified_by_one_cluster_is_not_inflated(simulated_panel):
    model, solution = solve_model("y ~ s + dummy", with_country_dummy(simulated_panel))
    assert np.abs(Jackknife(solution, model.dependence).inflations[0]).max() < 2


@pytest.mark.parametrize("vcov", [None, "DK"])
def test_effective_df_equals_inverse_concentration_of_shares(simulated_panel, vcov):
    model, solution = solve_model("y ~ 0 + flag", simulated_panel, vcov=vcov)
    leverage = Jackknife(solution, model.dependence).build_cluster_leverage(
        solution.basis_to_params
    )
    design = model.design
    is_flagged = design.columns[1].observed
    counts = np.bincount(
        design.countries[0] if vcov is None else design.years.astype(int), is_flagged
    )
    shares, overlap = counts / counts.sum(), 1
    if vcov == "DK":
        shares = np.convolve(shares, np.ones(3) / 3)
        overlap = sum((1 - abs(distance) / 3) ** 2 for distance in range(-2, 3))
    assert leverage.compute_df(np.eye(2))[1] == pytest.approx(1 / (overlap * shares @ shares) - 1)


def test_multiway_covariance_is_positive_semidefinite(simulated_panel):
    model, _ = solve_model("y ~ s", simulated_panel, cluster=["cow", "year"])
    one_way = np.array([[1, 0.9], [0.9, 1]])
    covariance = combine_covariances(model.dependence, [one_way, one_way, np.eye(2)])
    np.testing.assert_allclose(covariance.matrix, np.ones((2, 2)))


def test_level_df_is_limited_by_the_reference_level(simulated_panel):
    data = simulated_panel.data
    level = np.where(data["cow"] == 70, 0, data["year"])  # the reference is a single cluster
    panel = simulated_panel.with_data(data.assign(level=level))
    model, solution = solve_model("y ~ s + factor(level)", panel)
    df = level_covariance.compute_level_df(model.problem, model.dependence, solution.weights)
    assert (df == 0).all()


def test_sparse_and_dense_level_covariances_agree(simulated_panel, monkeypatch):
    model, solution = solve_model("y ~ s + factor(year) | region", simulated_panel)
    arguments = model.problem, model.dependence, model.design.means, solution
    expected, _ = level_covariance.compute_joint_covariance(*arguments)
    monkeypatch.setattr(level_covariance, "MAX_DENSE_GROUPS", 0)
    actual, _ = level_covariance.compute_joint_covariance(*arguments)
    np.testing.assert_allclose(actual.matrix, expected.matrix, atol=1e-12)


def test_row_error_covariance_is_sample_variance_of_residualized_draws(simulated_panel):
    model, solution = solve_model("y ~ s + z | year", simulated_panel)
    terms = model.design.terms
    actual = score_error.compute_row_error_covariances(
        terms, solution.absorber, solution.basis, solution.weights
    )
    residuals = solution.residualize_outcomes(terms[0].get_draws(ALL, ALL))
    np.testing.assert_allclose(actual[:, 0, 0], residuals.var(axis=1, ddof=1), rtol=1e-4)


def test_shared_error_is_between_minus_within_covariance(simulated_panel):
    model, solution = solve_model("y ~ s + z", simulated_panel)
    terms, n_draws = model.design.terms, model.design.n_draws
    slopes = model.design.compute_term_slopes(model.design.means, solution.params)
    errors = solution.params[1] * terms[0].get_errors(ALL, ALL)
    jackknife = Jackknife(solution, model.dependence)
    within = jackknife.sum_outcome_covariances(lambda rows: errors[rows], n_draws)
    expected = (1 + 1 / n_draws) * (np.cov(solution.basis.T @ errors) - within / (n_draws - 1))
    actual = score_error.compute_shared_error_covariance(terms, slopes, jackknife)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_monte_carlo_se_equals_finite_difference(simulated_panel):
    model, solution = solve_model("y ~ s + z", simulated_panel)
    design, step = model.design, 1e-6
    (term,) = design.terms
    derivatives = [
        (model.problem.solve([term.mean + step * error.astype(float)]).params - solution.params)
        / step
        for error in term.get_errors(ALL, ALL).T
    ]
    expected = np.std(derivatives, axis=0, ddof=1) / np.sqrt(design.n_draws)
    actual = score_error.compute_monte_carlo_se(design, design.means, solution)
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_thinning_retains_a_minimum_number_of_draws(simulated_panel, monkeypatch):
    monkeypatch.setattr(score_error, "MIN_MOMENT_CELLS", 1)
    monkeypatch.setattr(score_error, "BLOCK_CELLS", 1)
    model, _ = solve_model("y ~ s", simulated_panel)
    blocks = score_error.iter_moment_blocks(model.design.terms)
    assert sum(block.stop - block.start for block in blocks) == model.design.n_draws


def test_effects_nested_in_clusters_cost_no_degrees_of_freedom(simulated_panel):
    model, _ = solve_model("y ~ s | cow + year", simulated_panel)
    assert model.dependence.n_params == 1 + 20  # the slope, the constant and 19 years
