"""The path, its two sources and the detection probability, on simulated states."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_expit, logit
from scipy.stats import multivariate_normal

from probdem import countries
from probdem.estimation import democracy
from probdem.estimation.democracy import game, path
from probdem.estimation.democracy.filtering import compute_filtered_scores, forecast_with_path
from probdem.estimation.democracy.inputs.vdem import QUESTIONS
from probdem.estimation.democracy.model import Model, load_stan_model, scale_years
from probdem.estimation.democracy.posterior import Posterior
from probdem.estimation.democracy.replicated_rates import compare_replicated_rates
from probdem.estimation.democracy.simulation import simulate_replicate

WARNINGS = ["doubts", "boycott", "harassment", "media_bias"]
SPEC = democracy.Specification(
    "toy",
    "1",
    "1",
    "x",
    path=True,
    warnings=WARNINGS,
    prior_sd=1.0,
    voter_path=True,
    relative_manipulation=True,
)
TRUE_SCALARS = {
    "detection": 0.4,
    "false_report_ratio": 0.1,
    "path_sd": 2.0,
    "persistence": 0.95,
    "voter_slope": -0.3,
    "vdem_intercept": 0.3,
    "vdem_loading": 1.2,
    "vdem_error_sd": 0.5,
    "vdem_persistence": 0.9,
    "vdem_noise_sd": 0.15,
    "nelda_error_sd": 0.6,
    "nelda_persistence": 0.85,
}


def build_fixed_path(nodes, values, persistence, draws):
    ones = np.ones((draws, len(WARNINGS)))
    sd = np.full(draws, TRUE_SCALARS["path_sd"])
    return path.PathDraws(
        nodes, values, sd, np.full(draws, persistence), -ones, ones / 2, 2 * ones, seed=1
    )


def simulate_panel(state_count, seed, spec=SPEC):
    """Return the truth for states in which each source, and the outcome, has gaps."""
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([range(1000, 1000 + state_count), range(1970, 2011, 5)])
    rows = index.to_frame(index=False, name=["cow", "year"]).assign(x=rng.normal(size=len(index)))
    conduct = rows.join(pd.DataFrame(0.0, rows.index, WARNINGS).mask(rows["x"] > 1.5, axis=0))
    conduct["boycott"] = conduct["boycott"].mask(conduct.index % 3 == 0)
    is_unrated = (rng.random(len(rows)) < 0.3) | (rows["cow"] == 1001)
    conduct = conduct.join(pd.DataFrame(0.0, rows.index, list(QUESTIONS)).mask(is_unrated, axis=0))
    elections = rows.assign(id=rows.index, kind="stayed", verified=rows["cow"] % 3 == 0)
    model = Model(spec, elections[rows["year"] != 1980], conduct)
    beta = np.array([[-0.3, 0.2, 1.0, 0.5]])
    zero_path = build_fixed_path(model.nodes, np.zeros((len(model.nodes), 1)), 0.95, 1)
    scalars = {name: np.array([value]) for name, value in TRUE_SCALARS.items()}
    fit = Posterior(model, beta[0], beta, pd.DataFrame(), zero_path, scalars=scalars)
    return simulate_replicate(fit, seed)


def build_correlation(keys, persistence):
    lags = np.abs(keys[:, None] - keys)
    return np.where(lags < 100, persistence**lags, 0)


def compute_reference_density(model, point):
    """Return the log posterior at Stan's `point`, up to a constant, with dense covariances."""
    scalars = {
        name: expit(point[f"logit_{name}"][0]) if f"logit_{name}" in point else point[name][0]
        for name in TRUE_SCALARS
    }
    beta, nodes = point["beta"], model.nodes
    rated, records, elections = model.rated_records, model.conduct_records, model.elections

    def compute_terms(rows):
        return model.design.build_block(rows, "leader")[:, 1] * beta[3]

    def find_nodes(rows):
        return np.searchsorted(nodes, path.encode_nodes(rows))

    prior, indices = build_correlation(nodes, scalars["persistence"]), find_nodes(rated)
    error = build_correlation(nodes[indices], scalars["vdem_persistence"])
    covariance = prior[np.ix_(indices, indices)] + scalars["vdem_error_sd"] ** 2 * error
    loading = scalars["vdem_loading"]
    residual = (rated["rating"] - scalars["vdem_intercept"]) / loading - compute_terms(rated)
    residual -= scalars["vdem_noise_sd"] * point["vdem_noise"]
    log_density = multivariate_normal(cov=loading**2 * covariance).logpdf(loading * residual)
    gain = prior[:, indices] @ np.linalg.inv(covariance)
    # Stan draws the rated nodes from last to first, and then the others from first to last.
    order = np.r_[indices[::-1], np.setdiff1d(np.arange(len(nodes)), indices)]
    factor = np.linalg.cholesky((prior - gain @ prior[indices])[np.ix_(order, order)])
    values = gain @ residual
    values[order] += factor @ point["innovation"][order]

    election_values = values[find_nodes(elections)]
    p_step_down = game.compute_choice_probability(
        beta[2] + scalars["path_sd"] * (election_values + compute_terms(elections))
    )
    p_lose = game.compute_choice_probability(
        beta[1] + (1 - p_step_down) * beta[0] + scalars["voter_slope"] * election_values
    )
    d = np.where(elections["verified"], 1, scalars["detection"])
    e = np.where(elections["verified"], 0, d * scalars["false_report_ratio"])
    p_known = (1 - p_step_down) * (d * p_lose + e * (1 - p_lose))
    p_transfer = p_lose * p_step_down
    masks = [elections["kind"] == kind for kind in ("transfer", "manipulated")]
    log_density += np.log(np.select(masks, [p_transfer, p_known], 1 - p_transfer - p_known)).sum()

    error = build_correlation(path.encode_nodes(records), scalars["nelda_persistence"])
    measured = scalars["nelda_error_sd"] * np.linalg.cholesky(error) @ point["nelda_innovation"]
    measured += values[find_nodes(records)] + compute_terms(records)
    shift = (rated["rating"].mean() - scalars["vdem_intercept"]) / loading
    base_rate = point["centered_base_rate"] + point["loading"] * shift
    logits = base_rate + np.outer(scale_years(records), point["trend"])
    logits -= np.outer(measured, point["loading"])
    log_density += np.nansum(log_expit((2 * records[WARNINGS].to_numpy() - 1) * logits))
    standardized = [
        *(
            point[name]
            for name in ("beta", "innovation", "nelda_innovation", "vdem_noise", "trend")
        ),
        base_rate / 3,
        point["loading"] / 2.5,
        [scalars["voter_slope"], scalars["vdem_intercept"] / 2, logit(scalars["persistence"]) - 3],
        [logit(scalars["detection"]) / 1.5, logit(scalars["false_report_ratio"]) + 2],
        logit([scalars["vdem_persistence"], scalars["nelda_persistence"]]) - 2.5,
        np.log([scalars["path_sd"] / 2, loading, scalars["vdem_noise_sd"] / 0.15]) / 0.5,
        np.log([scalars["vdem_error_sd"] / 0.5, scalars["nelda_error_sd"] / 0.5]) / 0.3,
    ]
    # Stan's Jacobians cancel those of the lognormal priors, but not that of `loading`.
    log_prior = np.log(point["loading"]).sum() - (np.concatenate(standardized) ** 2).sum() / 2
    return log_density + log_prior


def test_stan_density_matches_dense_reference():
    model, rng = simulate_panel(9, seed=1).model, np.random.default_rng(2)
    data, differences = model.build_stan_data(use_priors=True), []
    assert model.elections.query("kind == 'manipulated'")["verified"].nunique() == 2
    for _ in range(3):
        point = {name: rng.normal(size=4) for name in ("beta", "centered_base_rate", "trend")}
        point["loading"] = rng.uniform(1, 2, 4)
        point["innovation"] = rng.normal(size=len(model.nodes))
        point["nelda_innovation"] = rng.normal(size=len(model.conduct_records))
        point["vdem_noise"] = rng.normal(size=len(model.rated_records))
        for name, value in TRUE_SCALARS.items():
            is_probability = name.endswith(("persistence", "detection", "ratio"))
            key, center = (f"logit_{name}", logit(value)) if is_probability else (name, value)
            point[key] = [center * rng.uniform(0.7, 1.3)]
        actual = load_stan_model().log_prob(point, data, sig_figs=15).iloc[0, 0]
        differences.append(actual - compute_reference_density(model, point))
    assert np.ptp(differences) < 1e-6


@given(*[st.floats(0, 1)] * 4)
def test_outcome_probabilities_sum_to_one(p_lose, p_step_down, detected, ratio):
    rates = detected, detected * ratio
    unverified = game.compute_outcome_probabilities(p_lose, p_step_down, rates)
    verified = game.compute_outcome_probabilities(p_lose, p_step_down, (1.0, 0.0))
    assert unverified["transfer"] + unverified["manipulated"] + unverified[
        "stayed"
    ] == pytest.approx(1)
    assert min(unverified.values()) > -1e-12
    assert verified["stayed"] == pytest.approx(verified["fair win"])


@settings(max_examples=15, deadline=None)
@given(st.sets(st.integers(1990, 2000), min_size=1, max_size=4), st.floats(0.3, 0.98))
def test_interpolated_path_has_the_exact_conditional_distribution(node_years, persistence):
    years, draws = np.arange(1988, 2003), 20_000
    rows = pd.DataFrame({"cow": 20, "year": years})
    is_node = np.isin(years, list(node_years))
    node_values = np.linspace(-1, 2, is_node.sum())
    adjacent_nodes = path.encode_nodes(pd.DataFrame({"cow": [2, 31], "year": [2002, 1988]}))
    nodes = np.insert(adjacent_nodes, 1, path.encode_nodes(rows[is_node]))
    values = np.tile(np.insert([9.0, 9.0], 1, node_values)[:, None], draws)
    samples = build_fixed_path(nodes, values, persistence, draws).sample_values(rows)
    prior = persistence ** np.abs(years[:, None] - years)
    gain = prior[:, is_node] @ np.linalg.inv(prior[np.ix_(is_node, is_node)])
    np.testing.assert_allclose(samples.mean(axis=1), gain @ node_values, atol=0.04)
    np.testing.assert_allclose(np.cov(samples), prior - gain @ prior[is_node], atol=0.05)


@pytest.fixture(scope="module")
def truth():
    return simulate_panel(50, seed=3)


@pytest.fixture(scope="module")
def fit(truth):
    return democracy.sample_posterior(truth.model, quick=True, seed=7)


def test_intervals_cover_true_scores(truth, fit):
    rows = pd.concat([truth.model.conduct, truth.model.conduct.eval("year = year + 2")])
    low, high = np.quantile(fit.predict_step_down(rows), [0.05, 0.95], axis=1)
    true_values = truth.predict_step_down(rows)[:, 0]
    assert 0.8 < ((low <= true_values) & (true_values <= high)).mean() < 0.98
    assert np.corrcoef(true_values, (low + high) / 2)[0, 1] > 0.7
    for name, value in TRUE_SCALARS.items():
        assert abs(fit.scalars[name].mean() - value) < 3.5 * fit.scalars[name].std()
    table = fit.coefficients().set_index(["equation", "term"])
    assert table["mean"]["vdem", "loading"] == pytest.approx(fit.scalars["vdem_loading"].mean())
    assert set(fit.diagnostics["fit"]) == {"toy", "toy path"}


def test_filtered_scores_equal_smoothed_scores_only_in_the_last_year(fit):
    rows = fit.model.conduct
    difference = np.abs(compute_filtered_scores(fit, rows) - fit.predict_step_down(rows).mean(1))
    assert difference[rows["year"] == 2010].mean() < 0.015
    assert difference[rows["year"] == 1970].mean() > 0.03


def test_filtered_scores_ignore_later_evidence(truth):
    model, rows = truth.model, truth.model.conduct
    earlier = Model(SPEC, model.elections, rows.query("year <= 1990"))
    original = compute_filtered_scores(truth, rows)
    truncated = compute_filtered_scores(replace(truth, model=earlier), rows)
    is_later = rows["year"] > 1990
    np.testing.assert_allclose(truncated[~is_later], original[~is_later])
    assert np.abs(truncated - original)[is_later].mean() > 0.05


def test_manipulation_probabilities_are_calibrated(truth, monkeypatch):
    monkeypatch.setattr(countries, "get_state_names", lambda cow, year: cow)
    table = democracy.election_estimates(truth.select_draws([0, 0]))
    manipulation_count = (table["p_lose"] * (1 - table["p_step_down"])).sum()
    assert table["p_manipulated"].sum() == pytest.approx(manipulation_count, rel=0.15)
    assert (table.query("kind in ['transfer', 'fair win']")["p_manipulated"] == 0).all()


def test_replicated_rates_detect_a_wrong_detection_probability(fit):
    table = compare_replicated_rates(fit)
    assert table["p_value"].min() > 0.02
    assert table["observed"][:5].sum() == pytest.approx(
        fit.model.elections["kind"].eq("transfer").sum()
    )
    wrong_fit = replace(fit, scalars=fit.scalars | {"detection": np.zeros(len(fit.draws))})
    assert compare_replicated_rates(wrong_fit)["p_value"].min() < 0.02


@pytest.mark.parametrize(
    ("changes", "absent_source"),
    [({"vdem": False}, "vdem"), ({"warnings": [], "vdem": True}, "nelda")],
)
def test_either_source_can_be_omitted(changes, absent_source):
    truth = simulate_panel(15, seed=5, spec=SPEC.replace(**changes))
    fit = democracy.sample_posterior(truth.model, quick=True, chains=1)
    assert absent_source not in set(fit.coefficients()["equation"])
    rows = truth.model.conduct
    true_values = truth.predict_step_down(rows)[:, 0]
    assert np.corrcoef(true_values, compute_filtered_scores(fit, rows))[0, 1] > 0.6


def test_forecast_uses_only_earlier_years():
    truth = simulate_panel(8, seed=4)
    model = truth.model
    modified_conduct = model.conduct.copy()
    modified_conduct.loc[modified_conduct["year"] == 1995, WARNINGS] = 1.0
    modified_conduct.loc[modified_conduct["year"] == 1995, list(QUESTIONS)] -= 2.0
    original = forecast_with_path(truth, model)
    modified = forecast_with_path(truth, Model(SPEC, model.elections, modified_conduct))
    later = (model.elections["year"] > 1995).to_numpy()
    np.testing.assert_array_equal(original.p_step_down[~later], modified.p_step_down[~later])
    assert modified.p_step_down[later].mean() < original.p_step_down[later].mean() - 0.05
    first = (model.elections["year"] == 1970).to_numpy()
    leader = model.design.compute_utility(model.elections[first], "leader", truth.estimate)
    np.testing.assert_allclose(
        original.p_step_down[first], game.compute_choice_probability(leader / 3**0.5), atol=1e-4
    )


@pytest.mark.parametrize("changes", [{}, {"path": False, "warnings": [], "detection": True}])
def test_maximum_likelihood_rejects_a_path_or_detection(changes):
    model = simulate_panel(8, seed=4).model
    with assert_raises_code("unsupported_model", "toy"):
        democracy.maximum_likelihood(replace(model, specification=SPEC.replace(**changes)))
