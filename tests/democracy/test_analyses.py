import joblib
import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import probdem
from probdem import plots
from probdem.estimation import democracy
from probdem.estimation.democracy.correlations import estimate_polychoric
from probdem.estimation.democracy.fit import FittedModel
from probdem.estimation.democracy.model import Model
from probdem.estimation.democracy.simulation import simulate_elections
from probdem.estimation.democracy.strategic_voting import compute_non_nested_tests

STATISTIC_COLUMNS = ["n", "of_mean", "low", "high", "baseline"]


def test_marginal_effects_reproduce_table_2_from_table_1():
    """From Table 2's baseline of 0.69. Dividing by 2, as the text does, gives 0.189 and -0.158."""
    specification = democracy.Specification("table_1", "1", "1", "lagged_outcome + military")
    model = Model(specification, pd.DataFrame({"lagged_outcome": [0, 0, 1], "military": [1, 0, 0]}))
    table_1 = [0, 0, np.sqrt(2) * stats.norm.ppf(0.69), 1.353, -0.829]
    beta = np.linalg.solve(model.design.build_unscaling_matrix(), table_1)
    effects = democracy.marginal_effects(FittedModel(model, beta, beta[None])).set_index("variable")
    assert effects["baseline"].tolist() == pytest.approx([0.69, 0.69])
    assert effects.loc["lagged_outcome", "effect"] == pytest.approx(0.235, abs=0.003)
    assert effects.loc["military", "effect"] == pytest.approx(-0.226, abs=0.001)


def test_vuong_and_clarke_tests_match_scipy():
    differences = np.random.default_rng(1).normal(0.03, 0.3, 932)
    table = compute_non_nested_tests(differences, 7).set_index(["test", "penalty"])
    for penalty, penalty_size in [("none", 0), ("Akaike", 7), ("Schwarz", 3.5 * np.log(932))]:
        penalized = differences - penalty_size / 932
        vuong = stats.ttest_1samp(penalized, 0).statistic * np.sqrt(932 / 931)
        assert table.loc[("Vuong", penalty), "statistic"] == pytest.approx(vuong)
        clarke = stats.binomtest(int((penalized > 0).sum()), 932).pvalue
        assert table.loc[("Clarke", penalty), "p_value"] == pytest.approx(clarke)


@given(st.floats(-0.9, 0.9), st.sampled_from([[0.0], [-0.5, 0.3, 1.0]]))
def test_polychoric_recovers_the_latent_correlation(rho, thresholds):
    x, y = np.random.default_rng(1).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 40_000).T
    assert estimate_polychoric(np.digitize(x, thresholds), np.digitize(y, [0.4])) == pytest.approx(
        rho, abs=0.025
    )


def test_random_splits_are_independent_of_the_joblib_backend():
    model = simulate_elections(500, 100, seed=1)
    with joblib.parallel_config(n_jobs=1):
        serial_result = democracy.random_splits(model, 4)
    assert serial_result["correlation"].nunique() == 4
    pd.testing.assert_frame_equal(
        democracy.random_splits(model, 4), serial_result, check_exact=True
    )
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(
            democracy.random_splits(model, 4), serial_result, check_exact=True
        )
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


def test_paper_specification_reaches_the_global_maximum_from_other_seeds(paper_fit):
    assert paper_fit.local_maxima[0] - paper_fit.local_maxima[-1] > 1  # several local maxima
    for seed in (2, 3):
        refit = democracy.maximum_likelihood(paper_fit.model, seed=seed)
        np.testing.assert_allclose(refit.estimate, paper_fit.estimate, atol=0.02)


def test_counterfactual_holds_other_variables_at_the_elections_values(paper_fit):
    grid = democracy.counterfactual(paper_fit)
    election = paper_fit.model.elections.query("cow == 530 and year == 1995")
    corner = election.assign(**grid.iloc[-1].drop("p_transfer"))
    assert grid["p_transfer"].iloc[-1] == pytest.approx(
        np.prod(paper_fit.model.predict_probabilities(corner, paper_fit.estimate))
    )
    assert plots.surface(grid).axes[0].get_xlabel() == "gdp_pc"


def test_split_at_1990_predicts_only_later_elections(paper_fit):
    summary, elections = democracy.split_at(paper_fit.model)
    assert elections["year"].min() == 1990
    assert summary["mean_held_out"] == pytest.approx(elections["held_out"].mean())


def test_cross_validation_penalizes_noise_covariates(inputs):
    keys = inputs.years[["cow", "year"]]
    noise = keys.join(
        pd.DataFrame(np.random.default_rng(1).normal(size=(len(keys), 12))).add_prefix("n")
    )
    plain = democracy.Specification("plain", "1", "growth", "past_transfers", sample=(1990, 2000))
    noisy = plain.replace(
        name="noisy", leader=" + ".join(["past_transfers", *noise.columns[2:]]), covariates=noise
    )
    ranking = democracy.compare_specifications([noisy, plain], inputs, folds=2)
    assert ranking["specification"].tolist() == ["plain", "noisy"]
    assert ranking["elections"].tolist() == [inputs.elections["year"].between(1990, 2000).sum()] * 2


def test_released_agreement_table_matches_released_draws(sources):
    table = democracy.agreement_with_indices(probdem.load("democracy"), sources)
    published = (
        probdem.catalog.open_release().table("democracy_validation").query("measure == 'democracy'")
    )
    merged = table.merge(published, on=list(published.columns.difference(STATISTIC_COLUMNS)))
    pearson = merged.query("correlation == 'pearson'")
    assert len(pearson) >= 18
    np.testing.assert_allclose(pearson["of_mean_x"], pearson["of_mean_y"], atol=1e-3)


def test_forecasts_rank_the_informative_model_first_and_count_defeats(inputs):
    plain = democracy.Specification("plain", "1", "growth", "log1p(past_transfers)")
    uninformative = plain.replace(name="uninformative", leader="mountains")
    candidates = [uninformative, plain, democracy.PlainProbit(uninformative)]
    table = democracy.compare_forecasts(candidates, inputs, windows=[(1995, 2005)])
    assert table["specification"][0] == "plain"
    assert table["auc"][0] > table["auc"][1:].max()
    outcomes = inputs.elections.query("1995 < year <= 2005")["outcome"]
    assert table["elections"][0] == len(outcomes)
    assert table["refused"][0] == (outcomes == "manipulated").sum()


def test_series_plot_spans_a_change_of_cow_code():
    draws = probdem.load("democracy")
    axes = plots.series(draws, ["Germany"], years=(1980, 2000)).axes[0]
    years, means = axes.lines[0].get_data()
    summary = draws.summary().set_index(["cow", "year"])["mean"]
    assert list(years) == list(range(1980, 2001))
    assert [means[0], means[-1]] == pytest.approx([summary[260, 1980], summary[255, 2000]])
    assert plots.waves(draws).axes[0].lines[0].get_ydata() == pytest.approx(
        summary.groupby("year").mean()
    )
    with assert_raises_code("no_rows", "North Korea", "South Korea"):
        plots.series(draws, "Korea")
