"""The Stan program, on simulated elections."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from scipy.special import log_ndtr, ndtr
from scipy.stats import norm

from probdem.estimation import convergence, democracy
from probdem.estimation.democracy import game, metropolis
from probdem.estimation.democracy.likelihood import find_modes
from probdem.estimation.democracy.model import KINDS, Model, load_stan_model
from probdem.estimation.democracy.simulation import (
    SPECIFICATION,
    TRUE_COEFFICIENTS,
    simulate_elections,
)

SQRT_2 = np.sqrt(2)


def compute_reference_likelihood(model, beta):
    """Return each election's log-likelihood and its gradient, by the paper's formulas."""
    a, b, c = (
        np.where(model.design.get_equation_mask(equation), model.matrix, 0)
        for equation in ("voter_manipulation", "voter_step_down", "leader")
    )
    manipulation, step_down, z_leader = a @ beta, b @ beta, c @ beta / SQRT_2
    p_leader, dp_leader = ndtr(z_leader), norm.pdf(z_leader)[:, None] * c / SQRT_2
    if model.specification.strategic:
        z = (p_leader * step_down + (1 - p_leader) * manipulation) / SQRT_2
        dz = (
            p_leader[:, None] * b
            + (1 - p_leader)[:, None] * a
            + dp_leader * (step_down - manipulation)[:, None]
        )
    else:
        z, dz = step_down / SQRT_2, b
    p_voter, dp_voter = ndtr(z), norm.pdf(z)[:, None] * dz / SQRT_2
    p_transfer, dp_transfer = (
        p_voter * p_leader,
        dp_voter * p_leader[:, None] + p_voter[:, None] * dp_leader,
    )
    masks = [
        (model.elections["kind"] == kind).to_numpy()
        for kind in ("transfer", "stayed", "fair win", "manipulated")
    ]
    p = np.select(masks, [p_transfer, 1 - p_transfer, 1 - p_voter, p_voter - p_transfer])
    dp = np.select(
        [mask[:, None] for mask in masks],
        [dp_transfer, -dp_transfer, -dp_voter, dp_voter - dp_transfer],
    )
    return np.log(p), dp / p[:, None]


def compute_stan_likelihood(model, beta):
    row = (
        load_stan_model()
        .log_prob({"beta": beta}, model.build_stan_data(use_priors=False), sig_figs=17)
        .iloc[0]
    )
    return row.iloc[0], row.iloc[1:].to_numpy()


def test_relative_manipulation_has_equal_densities_in_stan_and_numpy():
    model = replace_specification(simulate_elections(200, 50, seed=1), relative_manipulation=True)
    beta = TRUE_COEFFICIENTS
    probabilities = model.predict_probabilities(model.elections, beta[None])
    expected = game.compute_log_likelihood(model.elections["kind"].to_numpy(), *probabilities).sum()
    assert compute_stan_likelihood(model, beta)[0] == pytest.approx(expected)
    log_prior = -(beta**2) @ model.prior_precision / 2
    assert model.compute_log_density(beta[None])[0] == pytest.approx(expected + log_prior)


def replace_specification(model, **changes):
    return Model(model.specification.replace(**changes), model.elections)


@pytest.mark.parametrize("strategic", [True, False])
@pytest.mark.parametrize("kinds", [KINDS, *([kind] for kind in KINDS)])
def test_log_likelihood_and_gradient_match_reference(kinds, strategic):
    model = replace_specification(simulate_elections(300, 100, seed=1), strategic=strategic)
    model = model.select_elections(model.elections["kind"].isin(kinds))
    assert set(model.elections["kind"]) == set(kinds)
    beta = np.random.default_rng(2).normal(size=6) * model.free_mask
    expected, gradient = compute_reference_likelihood(model, beta)
    log_lik, stan_gradient = compute_stan_likelihood(model, beta)
    assert log_lik == pytest.approx(expected.sum(), rel=1e-10)
    np.testing.assert_allclose(stan_gradient, gradient.sum(axis=0), rtol=1e-8, atol=1e-9)


def test_log_likelihood_is_finite_in_the_tails():
    model = simulate_elections(300, None, seed=1)
    model = model.select_elections(model.elections["kind"] == "transfer")
    log_lik, gradient = compute_stan_likelihood(model, np.array([0, 0, 0, 0, -80.0, 0]))
    assert log_lik == pytest.approx(
        len(model.elections) * (np.log(0.5) + log_ndtr(-80 / SQRT_2)), rel=1e-6
    )
    assert np.isfinite(gradient).all()


@pytest.fixture(scope="module")
def fit():
    return democracy.maximum_likelihood(simulate_elections(4000, 200, seed=3), starts=4)


def test_maximum_likelihood_recovers_true_coefficients(fit):
    table = fit.coefficients()
    assert (abs(table["estimate"] - TRUE_COEFFICIENTS) < 3 * table["std_error"]).all()
    assert table["std_error"].max() < 0.3


def test_pointwise_likelihood_and_covariance_match_reference(fit):
    np.testing.assert_allclose(
        fit.log_lik, compute_reference_likelihood(fit.model, fit.estimate)[0], atol=1e-9
    )
    steps = 1e-5 * np.eye(6)
    hessian = [
        (
            compute_reference_likelihood(fit.model, fit.estimate + step)[1]
            - compute_reference_likelihood(fit.model, fit.estimate - step)[1]
        ).sum(axis=0)
        / 2e-5
        for step in steps
    ]
    np.testing.assert_allclose(
        fit.covariance, np.linalg.inv(-np.array(hessian)), rtol=1e-3, atol=1e-7
    )


def test_predicted_probabilities_match_the_likelihood(fit):
    transfer = (fit.model.elections["kind"] == "transfer").to_numpy()
    p_lose, p_step_down = fit.model.predict_probabilities(fit.model.elections, fit.estimate)
    np.testing.assert_allclose(
        np.log(p_lose * p_step_down)[transfer], fit.log_lik[transfer], atol=1e-9
    )


def test_posterior_recovers_true_coefficients_and_is_reproducible():
    model = simulate_elections(600, 150, seed=4)
    posterior = democracy.sample_posterior(model)
    table = posterior.coefficients()
    assert (abs(table["mean"] - TRUE_COEFFICIENTS) < 3 * table["sd"]).all()
    assert convergence.list_failures(posterior.diagnostics) == []
    assert "metropolis" not in posterior.sampler_settings
    assert posterior.draws.shape == (1000, 6)
    first, second = (democracy.sample_posterior(model, seed=7, quick=True).draws for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("strategic", [True, False])
def test_python_log_density_equals_stans(strategic):
    prior_sd = {"voter_manipulation": 0.5, "voter_step_down": 1.5, "leader": 2.5}
    model = replace_specification(
        simulate_elections(300, 100, seed=1), strategic=strategic, prior_sd=prior_sd
    )
    assert set(model.elections["kind"]) == set(KINDS)
    points = np.random.default_rng(2).normal(size=(250, 6))  # more than one batch
    data, indices = model.build_stan_data(use_priors=True), [0, 125, 249]
    expected = [
        load_stan_model().log_prob({"beta": beta}, data, sig_figs=17).iloc[0, 0]
        for beta in points[indices]
    ]
    np.testing.assert_allclose(model.compute_log_density(points)[indices], expected, rtol=1e-9)


def test_metropolis_runs_after_failed_diagnostics_and_is_recorded(monkeypatch):
    monkeypatch.setattr(convergence, "list_failures", lambda diagnostics: ["R-hat"])
    monkeypatch.setattr(metropolis, "sample_metropolis", lambda _, pilot, seed: pilot + 100)
    posterior = democracy.sample_posterior(simulate_elections(200, 100, seed=4), chains=2)
    assert posterior.draws.min() > 50
    assert posterior.sampler_settings["chains"] == 2
    assert posterior.sampler_settings["metropolis"] == asdict(metropolis.SETTINGS)


def test_metropolis_corrects_the_mode_weights_of_the_pilot_draws():
    def compute_log_density(points):
        major, minor = (-((points - center) ** 2).sum(axis=1) / 2 for center in (0, 8))
        return np.logaddexp(np.log(0.8) + major, np.log(0.2) + minor)

    pilot = np.random.default_rng(1).normal(size=(250, 4, 2)) + np.array([0, 8, 8, 8])[:, None]
    in_minor_mode = metropolis.sample_metropolis(compute_log_density, pilot, seed=1)[:, :, 0] > 4
    np.testing.assert_allclose(in_minor_mode.mean(axis=0), 0.2, atol=0.08)


def test_prior_sd_applies_only_to_its_equation():
    priors = {"voter_manipulation": 0.001, "voter_step_down": 2.5, "leader": 2.5}
    beta = find_modes(
        replace_specification(simulate_elections(600, 150, seed=4), prior_sd=priors),
        use_priors=True,
        starts=2,
        seed=1,
    ).beta
    assert abs(beta[:2]).max() < 0.001 < 0.5 < beta[5]


def test_vuong_test_detects_strategic_voting(fit):
    elections = fit.model.elections.assign(gdp_pc=1.0, ideal_distance=1.0, military=0)
    result = democracy.strategic_tests(
        democracy.maximum_likelihood(Model(SPECIFICATION, elections), starts=2)
    )
    assert (result.tests.query("test == 'Vuong'")["statistic"] > 3).all()
    assert len(result.non_strategic.coefficients()) == 4


def test_manipulation_probability_is_calibrated(fit):
    revealed = simulate_elections(4000, None, seed=3).elections["kind"]
    elections = fit.model.elections.assign(id=range(4000), cow=2, year=2000)
    table = democracy.election_estimates(
        democracy.maximum_likelihood(Model(SPECIFICATION, elections), starts=2)
    )
    is_unanchored = table["kind"] == "stayed"
    assert table["p_manipulated"][is_unanchored].mean() == pytest.approx(
        (revealed[is_unanchored] == "manipulated").mean(), abs=0.04
    )
    assert (table.query("kind == 'transfer'")[["p_manipulated", "p_deterred"]] == 0).all(axis=None)
    assert table["p_deterred"].max() > 0.9


@pytest.mark.parametrize(
    ("anchors", "changes", "value"),
    [
        (
            50,
            {"leader": "x_leader + I(2 * x_leader)"},
            "x_leader in leader",
        ),
        (50, {"leader": "x_leader + I(0 * x_leader)"}, "0 * x_leader"),
        (
            50,
            dict.fromkeys(["voter_manipulation", "voter_step_down", "leader"], "1"),
            "Intercept in",
        ),
        (0, {"leader": "x_step_down"}, "voter_step_down and leader"),
    ],
)
@pytest.mark.parametrize("estimator", [democracy.maximum_likelihood, democracy.sample_posterior])
def test_unidentified_model_is_rejected(anchors, changes, value, estimator):
    with assert_raises_code("not_identified", value):
        estimator(replace_specification(simulate_elections(400, anchors, seed=5), **changes))


def test_separation_error_names_the_term():
    elections = simulate_elections(800, 200, seed=6).elections
    elections["separator"] = ((elections["kind"] == "transfer") & (elections.index % 5 == 0)) * 1.0
    model = Model(SPECIFICATION.replace(leader="x_leader + separator"), elections)
    with assert_raises_code("separation", "separator in leader"):
        democracy.maximum_likelihood(model)


def test_anchors_reduce_estimation_error():
    errors = democracy.anchoring(6, anchors=[0, 200]).set_index("anchors")["median_rmse"]
    assert errors[0] > errors[200] > 0.9 * errors[pd.NA]
