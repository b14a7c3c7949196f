import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code, assert_warns_code

import probdem
from probdem.analysis.formula import build_design, contrasts, latent, layout, parse_formula
from probdem.analysis.formula.prediction_rows import PredictionRows
from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.solvers import fixed_effects
from probdem.expressions import parse_expression
from probdem.family_specs import FAMILY_SPECS

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


def fit_means(formula, panel, columns=None, **options):
    panel = panel.with_data(panel.data.assign(**columns or {}))
    return probdem.regress(formula, panel, **{"method": "mean"} | options)


@pytest.mark.parametrize(
    ("formula", "equivalent"),
    [
        ("y ~ s + log(gdp.pc)", "y ~ s + np.log(w)"),
        ("y ~ s + `GDP (US$)`", "y ~ s + w"),
        ("y ~ s + I(`GDP (US$)`^2)", "y ~ s + {w**2}"),
        ("y ~ (s + z + w)^2", "y ~ s + z + w + s:z + s:w + z:w"),
        ("y ~ s + as.factor(region)", "y ~ s + C(region)"),
        ("y ~ s + as.numeric(as_text)", "y ~ s + region"),
        ("y ~ s + lambda + C + I", "y ~ s + w + z + year"),
        ("y ~ 0 + s | cow", "y ~ s | factor(cow)"),
        ("y ~ s + poly(w, 2, raw = T)", "y ~ s + w + I(w^2)"),
        ("y ~ s + boxed", "y ~ s + w"),
        ("y ~ s + nullable", "y ~ s + z"),
        ("I(kind == 'c') ~ s", "I(!(kind %in% c('A', 'b'))) ~ s"),
    ],
)
def test_equivalent_formulas_agree(simulated_panel, formula, equivalent):
    data = simulated_panel.data
    columns = dict.fromkeys(["gdp.pc", "GDP (US$)", "lambda"], data["w"])
    columns |= {"C": data["z"], "I": data["year"], "as_text": data["region"].astype(str)}
    columns |= {"boxed": data["w"].astype(object), "nullable": data["z"].astype("Float64")}
    np.testing.assert_allclose(
        fit_means(formula, simulated_panel, columns).params,
        fit_means(equivalent, simulated_panel).params,
    )


def test_coefficient_names_follow_formula_text(simulated_panel):
    ordered = {"level": pd.Categorical(simulated_panel.data["kind"], ["unused", "c", "b", "A"])}
    assert fit_means(
        "y ~ s * flag + I(w^2) + level", simulated_panel, ordered
    ).params.index.tolist() == [
        *("Intercept", "s", "flag", "I(w^2)", "level[T.b]", "level[T.A]", "s:flag")
    ]


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["1", "2", "3"], "as.numeric(t)"),
        (["1.5", "2.5", "n/a"], "'n/a'"),
        (["1,5", "2,5", "3,5"], "'1,5'"),
        (["10%", "20%", "30%"], "'10%'"),
        ([1.5, 2.5, ".."], "'..'"),
    ],
)
def test_numeric_text_requires_explicit_factor(simulated_panel, cells, value):
    columns = {"t": np.resize(np.array(cells, object), len(simulated_panel.data))}
    with assert_raises_code("non_numeric_column", value, "factor(t)"):
        fit_means("y ~ s + t", simulated_panel, columns)
    assert len(fit_means("y ~ s + factor(t)", simulated_panel, columns).params) == 4


@pytest.mark.parametrize(
    ("formula", "options", "code", "values"),
    [
        ("y + s", {}, "syntax_error", ["y + s"]),
        ("y + z ~ s", {}, "invalid_formula", ["I(y + z)"]),
        ("y ~ s + Z", {}, "unknown_column", ["Z", "z"]),
        ("y ~ s + log(z", {}, "syntax_error", ["log(z"]),
        ("y ~ s z", {}, "syntax_error", ["s z"]),
        ("y ~ s + z > 1", {}, "syntax_error", [">", "I("]),
        ("y ~ s + 2:z", {}, "syntax_error", []),
        ("y ~ s + z^2", {}, "syntax_error", ["I("]),
        ("y ~ .", {}, "syntax_error", []),
        ("y ~ s + y", {}, "invalid_formula", []),
        ("y ~ 0", {}, "invalid_formula", []),
        ("y ~ s + offset(z):w", {}, "invalid_formula", ["offset()"]),
        ("y ~ lag(s)", {}, "unknown_function", ["lags"]),
        ("y ~ s + open('x')", {}, "unknown_function", ["open"]),
        ("y ~ s + I(w %% 2)", {}, "syntax_error", ["%"]),
        ("y ~ s + log(kind)", {}, "non_numeric_column", ["kind"]),
        ("y ~ ifelse(kind == 'b', s, 0)", {}, "non_numeric_column", ["kind"]),
        ("y ~ factor(s)", {}, "invalid_score_use", ["factor()"]),
        ("y ~ I(poly(s, 2))", {}, "invalid_score_use", ["poly()"]),
        ("cut(s, 2) ~ z", {}, "invalid_score_use", ["cut()"]),
        ("y ~ s + Treatment(kind)", {}, "syntax_error", ["Treatment()"]),
        ("y ~ s + cut(w, 1)", {}, "evaluation_failed", ["cut(w, 1)"]),
        ("y ~ s + cut(w, c(1, 1, 2))", {}, "evaluation_failed", ["breaks"]),
        ("y ~ s + cut(w, 3, labels = c('a', 'b'))", {}, "evaluation_failed", ["3 labels"]),
        ("y ~ s + ns(w, knots = 9)", {}, "evaluation_failed", ["knots"]),
        ("y ~ log(s + 2)", {"method": "composition"}, "non_finite_term", ["log(s + 2)"]),
        ("y ~ z | s", {}, "invalid_score_use", []),
        ("y ~ s | cow * z", {}, "syntax_error", ["cow * z"]),
        ("y ~ z | cow[s]", {}, "invalid_score_use", []),
        ("Surv(year, event) ~ s", {}, "unsupported_model", ["Surv()", "probdem.fit"]),
        ("y ~ s + (1 | cow)", {}, "unsupported_model", ["(1 | cow)", "probdem.fit"]),
        ("y ~ z | s ~ w", {"family": "logit"}, "invalid_outcome", ["logit"]),
        ("event ~ z | s ~ w", {"family": "logit"}, "unsupported_model", ["logit"]),
        ("y ~ 1 | s + z ~ w", {}, "underidentified", ["1 for 2"]),
        ("y ~ 1 | cow | s ~ region", {}, "underidentified", ["region"]),
        ("y ~ s | s ~ w", {}, "invalid_formula", []),
        ("y ~ z | s ~ z + w", {}, "invalid_formula", ["z"]),
        ("y ~ s + i(kind, ref = 'x')", {}, "unknown_level", ["kind"]),
        ("y ~ s + factor(cow):factor(year)", {}, "limit_exceeded", [500]),
        ("y ~ s | cow | year", {}, "syntax_error", []),
        ("y ~ s + I(2 * s)", {}, "collinear_terms", ["I(2 * s)"]),
        ("s ~ region | cow", {}, "collinear_terms", ["region"]),
        ("y ~ s | cow^year", {}, "no_rows", []),
        ("kind ~ s", {}, "non_numeric_column", ["kind"]),
        ("I(0 * y) ~ s", {}, "invalid_outcome", ["I(0 * y)"]),
        ("count ~ s", {"family": "logit"}, "invalid_outcome", ["count"]),
        ("y ~ s", {"family": "poisson"}, "invalid_outcome", ["poisson"]),
        ("y ~ s", {"family": "binomial"}, "invalid_argument", ["binomial"]),
        ("y ~ s", {"method": "rubin"}, "invalid_argument", ["rubin"]),
        ("y ~ s", {"weights": "z"}, "invalid_weights", ["z"]),
        ("y ~ s", {"weights": "s"}, "invalid_argument", ["weights"]),
        ("y ~ s", {"cluster": "year", "vcov": "iid"}, "conflicting_arguments", ["vcov"]),
        ("y ~ s", {"inputs": "z"}, "unknown_term", ["z"]),
    ],
)
def test_invalid_model_raises_its_code(simulated_panel, formula, options, code, values):
    with assert_raises_code(code, *values):
        fit_means(formula, simulated_panel, **options)


def test_dropped_rows_and_terms_are_reported(simulated_panel):
    formula = "y ~ s + z + log(count) + region | cow"
    with assert_warns_code("dropped_terms", "region"):
        fit_means(formula, simulated_panel)
    with assert_warns_code("non_finite_rows", "log(count)"):
        result = fit_means(formula, simulated_panel)
    assert result.dropped["z is missing"] == simulated_panel.data["z"].isna().sum()
    assert result.nobs + sum(result.dropped.values()) == len(simulated_panel.data)


def test_separation_raises_not_converged(simulated_panel):
    columns = {"separator": (simulated_panel.data["event"] == 1) & simulated_panel.data["flag"]}
    with assert_raises_code("not_converged", "separator"):
        fit_means("event ~ s + separator", simulated_panel, columns, family="logit")


def test_dense_sparse_and_iterative_absorption_agree(simulated_panel, monkeypatch):
    formula = "y ~ s + z | cow + year + kind^region"
    expected = fit_means(formula, simulated_panel, method="calibrated").tidy()
    for limit in ("MAX_DENSE_CELLS", "MAX_DENSE_CELLS_PER_ROW", "MAX_FACTORIZED_LEVELS"):
        monkeypatch.setattr(fixed_effects, limit, 0)
        pd.testing.assert_frame_equal(
            fit_means(formula, simulated_panel, method="calibrated").tidy(), expected
        )


def test_dyadic_covariance_includes_all_pairs_that_share_a_country(make_grid, make_measure):
    rng = np.random.default_rng(0)
    keys = make_grid(16, 2)
    data = keys.merge(keys, on="year").query("cow_x != cow_y")
    data["y"] = rng.normal(size=len(data)) + np.sin(data["cow_x"]) + np.sin(data["cow_y"])
    score = make_measure("s", keys, rng.normal(size=32), rng)
    panel = probdem.attach(data, score, country=("cow_x", "cow_y"), system="cow")
    result = fit_means("y ~ s_min", panel)

    x = np.column_stack([np.ones(len(data)), panel.data["s_min"]])
    scores = x * (data["y"].to_numpy() - x @ result.params.to_numpy())[:, None]
    pairs = data[["cow_x", "cow_y"]].to_numpy()
    shares_country = (pairs[:, None, :, None] == pairs[None, :, None, :]).any(axis=(2, 3))
    bread = np.linalg.inv(x.T @ x)
    factor = 16 / 15 * (len(x) - 1) / (len(x) - 2)
    np.testing.assert_allclose(
        result.cov_params(), factor * bread @ scores.T @ shares_country @ scores @ bread
    )


def test_dialect_selects_coefficient_names(simulated_panel):
    names = {}
    for dialect in ("python", "r"):
        formula = parse_formula("y ~ s * flag + kind", dialect=dialect)
        design = build_design(formula, simulated_panel, FAMILY_SPECS["gaussian"])
        names[dialect] = [name.text for name in design.coefficient_names]
    assert names == {
        "python": ["Intercept", "s", "flag", "kind[T.b]", "kind[T.c]", "s:flag"],
        "r": ["(Intercept)", "s", "flagTRUE", "kindb", "kindc", "s:flagTRUE"],
    }


@pytest.mark.parametrize(
    ("module", "limit", "formula"),
    [
        (contrasts, "MAX_FACTOR_LEVELS", "y ~ s + factor(year)"),
        (layout, "MAX_DUMMIES", "y ~ s + factor(year)"),
        (latent, "MAX_STORED_CELLS", "y ~ ave(s, cow)"),
    ],
    ids=["levels", "dummies", "cells"],
)
def test_size_limits_are_enforced(simulated_panel, monkeypatch, module, limit, formula):
    monkeypatch.setattr(module, limit, 12)
    with assert_raises_code("limit_exceeded"):
        fit_means(formula, simulated_panel, method="composition")


def test_duplicate_coefficient_names_are_rejected(simulated_panel):
    with assert_raises_code("invalid_formula", "Intercept"):
        fit_means("y ~ s + Intercept", simulated_panel, {"Intercept": simulated_panel.data["w"]})


def test_singletons_and_groups_at_a_bound_are_dropped(simulated_panel):
    dropped = fit_means("count ~ s | cow", simulated_panel, family="poisson").dropped
    assert dropped == {
        "a fixed effect has one row": 1,
        "a fixed effect's outcomes are all 0": (simulated_panel.data["cow"] == 20).sum(),
    }


def test_rows_with_zero_weight_are_dropped(simulated_panel):
    flag = simulated_panel.data["flag"]
    assert fit_means("y ~ s", simulated_panel, {"v": flag * 1.0}, weights="v").nobs == flag.sum()


def test_row_without_a_score_is_dropped_even_if_its_term_is_finite(simulated_panel):
    result = fit_means("y ~ ifelse(w > 1, s_lag1, 0)", simulated_panel)
    assert result.nobs == simulated_panel.data["s_lag1"].notna().sum()


def test_cross_row_term_ignores_rows_without_a_score(simulated_panel):
    formula = parse_formula("y ~ ave(s_lag1, cow)")
    design = build_design(formula, simulated_panel, FAMILY_SPECS["gaussian"])
    np.testing.assert_allclose(design.terms[0].mean, design.terms[0].plug_in, atol=1e-6)


def test_design_is_unaffected_by_later_edits_of_the_panel(simulated_panel):
    panel = simulated_panel.take(slice(None))
    design = build_design(parse_formula("y ~ s"), panel, FAMILY_SPECS["gaussian"])
    panel.data["y"] = 0
    pd.testing.assert_series_equal(design.panel.data["y"], simulated_panel.data["y"])


def make_prediction_rows(formula, panel):
    design = build_design(parse_formula(formula), panel, FAMILY_SPECS["gaussian"])
    rows = PredictionRows(design.rows, PanelReader(design.panel), design.variables)
    return rows, design.formula.regressors[-1]


def test_perturbation_ignores_a_discontinuity(simulated_panel):
    rows, expression = make_prediction_rows("y ~ s + I(w + (w > 1))", simulated_panel)
    values = rows.with_values({"w": 1}).with_perturbation("w", 1e-6).evaluate_numeric(expression)
    np.testing.assert_allclose(values, 1 + 1e-6, rtol=1e-9)


def test_sample_dependent_terms_are_not_computed_from_specified_values(simulated_panel):
    rows, expression = make_prediction_rows("y ~ s + rank(w)", simulated_panel)
    with assert_raises_code("sample_dependent_term", "rank(w)"):
        rows.with_values({"w": 1}).evaluate_numeric(expression)
    with assert_raises_code("sample_dependent_term", "scale(w)"):
        rows.evaluate_numeric(parse_expression("scale(w)"))
