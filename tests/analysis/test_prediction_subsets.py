"""A row's prediction does not depend on which other rows are predicted with it."""

import numpy as np
import pytest
from assertions import assert_raises_code

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


def predict_means(fit, data=None):
    return fit.predict(data, level=None)["estimate"]


@pytest.mark.parametrize(
    "term", ["ave(w, cow)", "rank(w)", "rank(s)", "ave(s, cow)", "l(w)", "d(s)", "scale(w)"]
)
def test_subset_of_the_fitted_panel_has_the_fitted_predictions(simulated_panel, term):
    fit = probdem.regress(f"y ~ s + count + {term}", simulated_panel)
    subset = simulated_panel.take(simulated_panel.data["year"] == 1980)
    expected = fit.fittedvalues.reindex(subset.data.index)
    np.testing.assert_allclose(predict_means(fit, subset), expected)
    changed = subset.with_data(subset.data.eval("count = count + 1"))
    np.testing.assert_allclose(predict_means(fit, changed), expected + fit.params["count"])


def test_group_means_are_computed_for_complete_or_new_groups(simulated_panel):
    data = simulated_panel.data
    fit = probdem.regress("y ~ ave(w, cow)", simulated_panel.take(data["cow"] < 200))
    panel = simulated_panel.with_data(data.eval("w = w * year / 1000")).take(data["cow"] > 100)
    group_means = panel.data.groupby("cow")["w"].transform("mean")
    expected = fit.params.iloc[0] + fit.params.iloc[1] * group_means
    np.testing.assert_allclose(predict_means(fit, panel), expected)


@pytest.mark.parametrize("term", ["ave(w, cow)", "rank(w)"])
def test_cross_row_term_is_not_recomputed_on_other_rows(simulated_panel, term):
    years = simulated_panel.data["year"]
    fit = probdem.regress(f"y ~ {term}", simulated_panel.take(years < 1985))
    subset = simulated_panel.take(years == 1980)
    changed_subset = subset.with_data(subset.data.eval("w = 2 * w"))
    for panel in (changed_subset, simulated_panel.take(years >= 1985), simulated_panel):
        with assert_raises_code("sample_dependent_term", term):
            fit.predict(panel)
        new_panel = panel.with_data(panel.data.assign(**{term: 2.0}))
        np.testing.assert_allclose(predict_means(fit, new_panel), fit.params @ [1, 2])
