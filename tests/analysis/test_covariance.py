import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code, assert_warns_code
from threadpoolctl import threadpool_info, threadpool_limits

import probdem
from probdem.analysis.options import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


def with_columns(panel, **columns):
    return panel.with_data(panel.data.assign(**columns))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("formula", "term", "options"),
    [
        ("y ~ s + s:one | cow + year", "s:one", {}),
        ("y ~ s + one", "one", {}),
        ("y ~ s + factor(cow)", "factor(cow)[T.70]", {}),
        ("y ~ s + I(year == 1980)", "I(year == 1980)", {"cluster": ["cow", "year"]}),
        ("y ~ s + I(year == 1980)", "I(year == 1980)", {"vcov": "DK"}),
        ("y ~ s + one_row", "one_row", {"vcov": "robust"}),
    ],
)
def test_term_dominated_by_one_cluster_has_no_test(simulated_panel, method, formula, term, options):
    panel = with_columns(
        simulated_panel,
        one=simulated_panel.data["cow"] == 70,
        one_row=np.arange(len(simulated_panel.data)) == 5,
    )
    with assert_warns_code("high_leverage_clusters"):
        fit = probdem.regress(formula, panel, method=method, **options)
    table = fit.tidy().set_index("term")
    assert table.loc[term, ["statistic", "p_value", "conf_low", "conf_high"]].isna().all()
    assert np.isnan(table.loc[term, "std_error"]) == (method == "calibrated")
    assert table.loc["s"].notna().all()
    assert fit.linear_combination({"s": 1, term: 1})["p_value"].isna().all()


def test_term_dominated_by_two_clusters_has_one_df_or_no_test(simulated_panel):
    fit = probdem.regress(
        "y ~ s + two", with_columns(simulated_panel, two=simulated_panel.data["cow"].isin([70, 90]))
    )
    assert fit.df["two"] < 1.5
    assert np.isnan(fit.refit("mean").df["two"])


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_two_way_variance_falls_back_to_larger_one_way(make_grid, make_measure, method):
    keys = make_grid(30, 4)
    rng = np.random.default_rng(0)
    score = make_measure("s", keys, rng.normal(size=len(keys)), rng, 0.999)
    panel = probdem.attach(keys, score, country="cow", system="cow")
    x = panel.data["s"] - panel.data["s"].mean()
    # Its scores cancel within every country and year, so the plain two-way variance is negative.
    noise = rng.normal(size=len(keys))
    groups = pd.get_dummies(keys.astype(str)).to_numpy(float) * x.to_numpy()[:, None]
    noise -= 0.9 * groups @ np.linalg.lstsq(groups, noise)[0]
    panel = with_columns(panel, y=noise)
    two_way, *one_way = (
        probdem.regress("y ~ s", panel, method=method, cluster=cluster).bse["s"]
        for cluster in (["cow", "year"], "cow", "year")
    )
    assert 0.85 * max(one_way) < two_way < 1.25 * max(one_way)


@pytest.mark.parametrize("family", ["gaussian", "logit"])
@pytest.mark.parametrize("method", METHODS)
def test_absorbed_factor_equals_explicit_dummies(simulated_panel, method, family):
    dummies = pd.get_dummies(simulated_panel.data["year"], prefix="in", drop_first=True) * 1.0
    panel = with_columns(simulated_panel, **dummies)
    options = {"method": method, "family": family, "inputs": list(dummies)}
    explicit = probdem.regress(f"event ~ s + {' + '.join(dummies)} + z", panel, **options)
    absorbed = probdem.regress("event ~ s + factor(year) + z", panel, method=method, family=family)
    assert absorbed.params.index[[0, 1, 2, -1]].tolist() == [
        *("Intercept", "s", "factor(year)[T.1972]", "z")
    ]
    tolerance = 0.06 if method == "calibrated" else 1e-5  # it jackknifes explicit columns only
    np.testing.assert_allclose(absorbed.params, explicit.params, atol=1e-6)
    np.testing.assert_allclose(absorbed.bse, explicit.bse, rtol=tolerance)


def test_collinear_factor_levels_are_dropped(simulated_panel):
    with assert_warns_code("dropped_terms", "factor(cow)"):
        fit = probdem.regress(
            "y ~ s + factor(cow) + factor(year) | region", simulated_panel, vcov="iid"
        )
    counts = simulated_panel.data[["cow", "region", "year"]].nunique()
    assert len(fit.params) == 1 + (counts["cow"] - counts["region"]) + (counts["year"] - 1)
    assert fit.params["s"] == pytest.approx(
        probdem.regress("y ~ s | cow + year", simulated_panel).params["s"]
    )


def test_driscoll_kraay_requires_minimum_years(simulated_panel):
    with assert_raises_code("too_few_years", 6, 10):
        probdem.regress(
            "y ~ s", simulated_panel.take(simulated_panel.data["year"] < 1977), vcov="DK"
        )


def test_driscoll_kraay_treats_periods_as_consecutive(simulated_panel, make_measure):
    data = simulated_panel.data[["cow", "year", "y"]].reset_index(drop=True)
    errors = []
    for step in (1, 2):
        spaced = data.assign(year=1971 + step * (data["year"] - 1971))
        rng = np.random.default_rng(0)
        score = make_measure("s", spaced, data["y"].to_numpy(), rng)
        panel = probdem.attach(spaced, score, country="cow", system="cow")
        errors.append(probdem.regress("y ~ s", panel, vcov="DK", method="mean").bse["s"])
    assert errors[0] == pytest.approx(errors[1])


def test_summary_reports_rows_per_country_year(simulated_panel):
    stacked = simulated_panel.take(np.arange(len(simulated_panel.data)).repeat(2))
    assert probdem.regress("y ~ s", stacked).facts["Rows per country-year"] == "2"
    assert "Rows per country-year" not in probdem.regress("y ~ s", simulated_panel).facts
    with assert_raises_code("duplicate_key", "row 2"):
        probdem.regress("y ~ s + l(z)", stacked)


def test_fit_restores_blas_thread_limit(simulated_panel):
    with threadpool_limits(2, "blas"):
        original = threadpool_info()
        probdem.regress("y ~ s", simulated_panel).summary()
        assert threadpool_info() == original


def test_few_clusters_or_years_warn(simulated_panel):
    with assert_warns_code("few_clusters", 3):
        probdem.regress("y ~ s", simulated_panel, cluster="kind", method="mean")
    early_years = simulated_panel.take(simulated_panel.data["year"] < 1983)
    with assert_warns_code("few_years", 12):
        probdem.regress("y ~ s", early_years, vcov="DK", method="mean")


def test_too_few_rows_or_clusters_are_rejected(simulated_panel, make_grid, make_measure):
    with assert_raises_code("too_few_rows", 2):
        probdem.regress("y ~ s", simulated_panel.take([1, 2]), vcov="iid")
    with assert_raises_code("too_few_clusters", "cow"):
        probdem.regress("y ~ s", simulated_panel.take(simulated_panel.data["cow"] == 70))
    keys, rng = make_grid(2, 20), np.random.default_rng(0)
    dyads = keys.merge(keys, on="year").query("cow_x < cow_y").assign(y=rng.normal(size=20))
    measure = make_measure("s", keys, rng.normal(size=40), rng)
    panel = probdem.attach(dyads, measure, country=("cow_x", "cow_y"), system="cow")
    with assert_raises_code("too_few_clusters", 2):
        probdem.regress("y ~ s_1", panel, method="mean")
