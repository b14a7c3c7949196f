import json
import pickle
import re

import numpy as np
import pytest
from assertions import assert_raises_code, assert_warns_code

import probdem
from probdem import plots
from probdem.draws import Origin
from probdem.errors import EstimationError

VALUE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]


@pytest.mark.parametrize("method", ["calibrated", "composition", "mean"])
def test_marginal_effect_equals_main_effect_after_centering(simulated_panel, method):
    fit = probdem.regress("y ~ s * z", simulated_panel, method=method)
    centered = probdem.regress("y ~ s * I(z - 2)", simulated_panel, method=method).tidy().iloc[[1]]
    np.testing.assert_allclose(
        fit.marginal_effect("s", {"z": 2})[VALUE_COLUMNS], centered[VALUE_COLUMNS], 1e-7
    )
    combined = fit.linear_combination({"s": 1, "s:z": 2})
    np.testing.assert_allclose(combined[VALUE_COLUMNS], centered[VALUE_COLUMNS], 1e-7)


def test_marginal_effects_follow_transforms_and_factors(simulated_panel):
    fit = probdem.regress(
        "y ~ s * log(w) + I(s^2) + s * kind + s * flag", simulated_panel, method="mean"
    )
    params = fit.params
    table = fit.marginal_effect("s", {"s": 3, "w": np.e, "kind": ["A", "c"], "flag": True})
    base = params["s"] + params["s:log(w)"] + 6 * params["I(s^2)"] + params["s:flag"]
    np.testing.assert_allclose(table["estimate"], [base, base + params["s:kind[T.c]"]], 1e-7)
    with assert_raises_code("missing_argument", " w;"):
        fit.marginal_effect("s", {"s": 0, "kind": "A", "flag": 0})
    with assert_raises_code("unknown_level", "'a'"):
        fit.marginal_effect("s", {"kind": "a"})


def test_summary_and_citation_identify_the_data(simulated_panel):
    (score,) = simulated_panel.measures
    origin = Origin("9.9.9", "ab" * 32, "The citation.")
    measure = probdem.Draws(
        "t", score.keys, score.values, error="row", inputs=("y", "oil"), origin=origin
    )
    panel = probdem.attach(simulated_panel.data, measure, country="cow", system="cow")
    with assert_warns_code("outcome_is_input", "y"):
        fit = pickle.loads(pickle.dumps(probdem.regress("y ~ t + z | cow", panel)))
    text = " ".join(fit.summary(inputs=True).split())
    for part in ("y; oil", "clustered by cow", "where z is missing", f"{fit.params['t']:.4f}"):
        assert part in text
    assert "y; oil" not in fit.summary() and f" {fit.df['t']:.0f} " in text
    assert [warning.code for warning in fit.warnings] == ["outcome_is_input"]
    assert fit.notes[-1] == str(fit.warnings[0])
    assert f"t {fit.reliability['t']:.3f}" in text
    assert f"version 9.9.9, SHA-256 {'ab' * 32}" in fit.cite()


def test_coefficient_plot_shows_each_method(simulated_panel):
    table = probdem.regress("y ~ s + z", simulated_panel).compare()
    (axes,) = plots.coefficients(table).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["s", "z"]
    plotted = np.concatenate([line.get_xdata() for line in axes.lines[1:]])
    np.testing.assert_array_equal(plotted, table.query("term != 'Intercept'")["estimate"])


def test_effect_plots_show_their_tables(simulated_panel):
    fit = probdem.regress("event ~ s * z + s * kind", simulated_panel, family="logit")
    (axes,) = plots.predictions(fit, "s", at={"kind": ["A", "c"]}, labels={"event": "$war$"}).axes
    table = fit.average_predictions({"s": fit.range_of("s"), "kind": "c"})
    np.testing.assert_allclose(axes.lines[1].get_xydata(), table[["s", "estimate"]])
    assert axes.get_ylabel().startswith("Probability of $war$")
    (axes,) = plots.slopes(fit, "s", "kind").axes
    table = fit.average_slopes("s", at={"kind": ["A", "b", "c"]})
    np.testing.assert_allclose(axes.lines[0].get_ydata(), table["estimate"])
    (axes,) = plots.coefficients(fit.average_slopes()).axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names == ["s", "z", "kind (b - A)", "kind (c - A)"]


@pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
def test_glance_is_json_serializable(simulated_panel):
    fit = probdem.regress("y ~ s + z | cow + year", simulated_panel, cluster=["region", "year"])
    glance, sample = (
        json.loads(json.dumps(fit.glance().to_dict())),
        simulated_panel.data.iloc[fit.rows],
    )
    assert glance["fixed_effects"] == sample[["cow", "year"]].nunique().to_dict()
    assert glance["clusters"] == sample[["region", "year"]].nunique().to_dict()
    assert (glance["vcov"], glance["first_year"], glance["last_year"]) == ("cluster", 1971, 1990)
    assert glance["reliability"] == fit.reliability.to_dict()
    assert glance["pseudo_r2"] is None


def test_regression_table_aligns_fits_and_escapes_labels(simulated_panel):
    pooled = probdem.regress("y ~ s + I(w * 1e5)", simulated_panel)
    within = probdem.regress("event ~ s | year", simulated_panel, family="logit")
    fits, labels = {"A & B | C": pooled, "50%\n<b>": within}, {"s": r"[1] \input{x} $_a_"}
    lines = probdem.table(fits, labels=labels, stars=True).splitlines()
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    assert {len(row) for row in rows} == {3}
    assert rows[0] == ["", r"A \& B \| C", r"50% \<b\>"]
    estimates = [f"{fit.params['s']:.3f}" + 3 * r"\*" for fit in fits.values()]
    assert rows[4] == [r"\[1\] \\input{x} \$\_a\_", *estimates]
    assert rows[5] == ["", *(f"({fit.bse['s']:.3f})" for fit in fits.values())]
    assert float(rows[7][1].strip("()")) == pytest.approx(pooled.bse.iloc[2], rel=0.06)
    assert ["Fixed effects: year", "", "yes"] in rows

    latex = probdem.table(fits, "latex", labels=labels, terms="s")
    assert r"{[}1] \textbackslash{}input\{x\} \$\_a\_" in latex and "Intercept" not in latex
    body = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert {len(re.findall(r"(?<!\\)&", line)) for line in body} == {2}
    assert latex.count(r"\hline") == 4
    with assert_raises_code("unknown_term", "gdp"):
        probdem.table(pooled, terms=["gdp"])


@pytest.mark.parametrize("method", ["calibrated", "mean"])
def test_term_dominated_by_one_cluster_has_no_test(simulated_panel, method):
    term = "I(cow == 40)"
    with assert_warns_code("high_leverage_clusters", term):
        fit = probdem.regress(f"y ~ s + {term}", simulated_panel, method=method)
    assert [warning.code for warning in fit.warnings] == ["high_leverage_clusters"]
    assert fit.tidy().set_index("term").loc[term, "statistic":].isna().all()
    # Under "mean" the standard error is still reported, for equality with fixest.
    assert np.isnan(fit.bse[term]) == (method == "calibrated")
    assert np.isnan(fit.cov_params().loc[term, "s"]) == (method == "calibrated")
    assert probdem.table(fit, terms=[term]).splitlines()[3].strip("| ") == ""
    with assert_raises_code("untestable_hypothesis", term):
        fit.wald(["s", term])


def test_comparison_omits_a_method_that_fails(simulated_panel, monkeypatch):
    def fail_estimation(estimator, method):
        raise EstimationError("No convergence.", code="not_converged")

    fit = probdem.regress("y ~ s", simulated_panel, method="mean")
    monkeypatch.setattr(type(fit.result.estimator), "estimate", fail_estimation)
    with assert_warns_code("method_omitted", "calibrated", "composition"):
        assert set(fit.compare()["method"]) == {"mean"}
    with assert_raises_code("not_converged"):
        fit.compare(methods="calibrated")


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda fit: fit.tidy(95.0), "invalid_argument"),
        (lambda fit: fit.refit("median"), "invalid_argument"),
        (lambda fit: fit.per_draw(), "no_per_draw_estimates"),
        (lambda fit: fit.first_stage(), "no_instruments"),
        (lambda fit: fit.sensitivity(), "no_published_summary"),
        (lambda fit: fit.marginal_effect("kind"), "undefined_slope"),
        (lambda fit: fit.marginal_effect("s", {"kind": "b"}), "invalid_argument"),
        (lambda fit: probdem.table(fit, digits=13), "invalid_argument"),
        (lambda fit: plots.coefficients(fit, "gdp"), "unknown_term"),
    ],
)
def test_invalid_report_requests_raise_codes(simulated_panel, call, code):
    fit = probdem.regress("y ~ s + kind", simulated_panel)
    with assert_raises_code(code):
        call(fit)
