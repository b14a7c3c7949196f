from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from probdem.catalog.reliability import compute_reliability
from probdem.estimation import stan
from probdem.estimation.eca.paper.responses import BinaryResponses
from probdem.estimation.eca.paper.sampler import QUICK_OPTIONS, sample_posterior
from probdem.estimation.eca.paper.simulation import simulate_panel
from probdem.estimation.eca.specification import ModelOptions

SCALES = ModelOptions(difficulty_sd=2.0).paper_scales
SAMPLER_OPTIONS = replace(QUICK_OPTIONS, chains=1, iter_sampling=200)


@pytest.fixture(scope="module")
def simulation():
    """Drawn from the random-items model, with regimes of many lengths and missing responses."""
    panel = simulate_panel(60, 20, np.full(6, 0.3), np.full(6, 2.0), seed=1)
    is_included = (panel.rows["year"] <= 19 - panel.rows["regime"] % 20).to_numpy()
    is_missing = np.random.default_rng(1).random(panel.responses.shape) < 0.1
    return BinaryResponses.from_table(
        panel.rows["regime"][is_included], panel.responses.mask(is_missing)[is_included]
    ), panel.scores[is_included]


@pytest.fixture(scope="module")
def posterior(simulation):
    return sample_posterior(simulation[0], SCALES, SAMPLER_OPTIONS, seed=1)


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("abc"), st.integers(1990, 1999)),
        st.tuples(*[st.sampled_from([0.0, 1.0, np.nan])] * 2),
        min_size=1,
    )
)
def test_binary_responses_round_trip(table):
    rows = pd.DataFrame(table.keys(), columns=["regime", "year"])
    expected = pd.DataFrame(table.values(), columns=["x", "z"])
    responses = BinaryResponses.from_table(rows["regime"], expected)
    actual = np.full(expected.shape, np.nan)
    actual[responses.response_row, responses.response_item] = responses.values
    np.testing.assert_array_equal(actual, expected)
    assert len(responses.values) == expected.count().sum()
    assert (
        responses.cell_regime[responses.response_cell]
        == responses.row_regime[responses.response_row]
    ).all()
    data = responses.to_stan_data()
    signs = np.array(data["response"]).T[np.array(data["row_pattern"]) - 1]
    np.testing.assert_array_equal(signs, (2 * expected - 1).fillna(0))


def test_stan_density_matches_gauss_hermite_quadrature(simulation, tmp_path):
    responses, _ = simulation
    data = responses.to_stan_data() | SCALES
    stan_model = stan.load_model("irt")
    options = {"chains": 1, "iter_warmup": 0, "iter_sampling": 4, "adapt_engaged": False}
    options |= {
        "step_size": 0.02,
        "max_treedepth": 4,
        "sig_figs": 15,
        "show_progress": False,
        "inits": 0.5,
    }
    result = stan_model.sample(data, seed=1, output_dir=tmp_path, **options)
    values = result.stan_variables()
    a, intercept = values["slope"], values["intercept"]
    b = a * values["regime_mean"][:, responses.cell_regime] - intercept
    nodes, weight = np.polynomial.hermite_e.hermegauss(80)
    probability = expit(
        a[:, responses.response_cell, None] * nodes + intercept[:, responses.response_cell, None]
    )
    row_log_likelihood = np.zeros((len(a), len(responses.row_regime), len(nodes)))
    np.add.at(
        row_log_likelihood,
        (slice(None), responses.response_row),
        stats.bernoulli.logpmf(responses.values[:, None], probability),
    )
    terms = [
        np.log(np.exp(row_log_likelihood) @ weight),
        stats.norm.logpdf(np.log(a), values["log_discrimination"][:, responses.cell_item], 0.3),
        stats.norm.logpdf(b, values["difficulty"][:, responses.cell_item], 2),
        stats.norm.logpdf(values["log_discrimination"], 0, 0.3),
        stats.norm.logpdf(values["difficulty"], 0, SCALES["difficulty_prior_sd"]),
        stats.norm.logpdf(values["raw_regime_mean"]),
        np.log(intercept / values["log_odds"]),
    ]
    density = sum(term.sum(axis=1) for term in terms)
    assert np.abs(np.diff(density)).max() > 1
    lp = result.method_variables()["lp__"][:, 0]
    np.testing.assert_allclose(np.diff(lp), np.diff(density), atol=0.2)  # the grid is coarse


def test_intervals_cover_true_scores(simulation, posterior):
    low, high = np.quantile(posterior.scores, [0.05, 0.95], axis=0)
    assert 0.83 < np.mean((low < simulation[1]) & (simulation[1] < high)) < 0.97
    squared_r = np.corrcoef(posterior.scores.mean(axis=0), simulation[1])[0, 1] ** 2
    assert compute_reliability(posterior.scores.T) == pytest.approx(squared_r, abs=0.12)
    assert posterior.divergence_count == 0
