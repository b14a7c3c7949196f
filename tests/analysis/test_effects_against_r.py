"""Under `mean`, effects equal marginaleffects', and tests and fit statistics equal fixest's."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")

# Formula, family, weights, the standard errors to compare, and the quantities to compute.
# marginaleffects holds fixed effects constant, which is valid only for a linear model's slopes.
ALL_QUANTITIES = "slopes by contrast averages rows ratio"
CASES = [
    ("y ~ s * z + I(s^2) + log(w) + kind * flag", "gaussian", None, "all", "slopes"),
    ("y ~ s * z + kind + w | cow[year] + year", "gaussian", "w", "slopes", "contrast rows"),
    ("y ~ s + kind | cow[w] + year", "gaussian", None, "slopes", "contrast"),
    ("y ~ w + kind | s + s:w ~ z + z:w", "gaussian", None, "all", "averages"),
    ("event ~ s * z + kind + poly(w, 2)", "logit", None, "all", ALL_QUANTITIES),
    ("event ~ s + kind + factor(year)", "probit", "w", "all", "contrast"),
    ("count ~ s + z + kind + offset(log(w))", "poisson", None, "all", "slopes"),
    ("event ~ s * z + kind + w | cow + year", "logit", None, "none", "slopes averages"),
    ("count ~ s + kind + offset(log(w)) | region^year", "poisson", "w", "none", "by rows"),
]
R_SCRIPT = """
suppressMessages({library(fixest); library(marginaleffects)})
setFixest_notes(FALSE); setFixest_nthreads(1); options(marginaleffects_safe = FALSE)
directory <- commandArgs(TRUE)
panel <- read.csv(file.path(directory, "data.csv"))
panel <- transform(panel, flag = flag == "True", kind = factor(kind, c("A", "b", "c")))
results <- lapply(jsonlite::read_json(file.path(directory, "cases.json")), function(case) {
  options <- list(as.formula(case[[1]]), quote(panel), vcov = ~cow, fixef.tol = 1e-11)
  if (!is.null(case[[3]])) options$weights <- ~w
  glm <- list(family = case[[2]], glm.tol = 1e-12, glm.iter = 40)
  fit <- if (case[[2]] == "gaussian") do.call("feols", options) else
    suppressWarnings(do.call("feglm", c(options, glm)))
  sample <- panel[obs(fit), ]
  slope_vcov <- if (case[[4]] == "none") FALSE else vcov(fit)
  level_vcov <- if (case[[4]] == "all") vcov(fit) else FALSE
  compute_table <- function(estimator, ...) {
    as.data.frame(estimator(fit, ..., numderiv = list("fdcenter", eps = 1e-4)))
  }
  compute_slopes <- function(...) {
    compute_table(avg_slopes, newdata = sample, vcov = slope_vcov, eps = 1e-4, ...)
  }
  values <- list(s = c(-1, 2))
  tables <- sapply(strsplit(case[[5]], " ")[[1]], simplify = FALSE, function(name) switch(name,
    slopes = compute_slopes(variables = c("kind", "s", "w")),
    by = compute_slopes(variables = "s", by = "flag", wts = sample$w),
    contrast = compute_table(avg_comparisons, newdata = sample, variables = values,
                             vcov = slope_vcov),
    averages = compute_table(avg_predictions, newdata = sample, variables = values,
                             vcov = level_vcov),
    rows = compute_table(predictions, newdata = transform(head(sample), s = 1.5),
                         vcov = level_vcov),
    ratio = compute_table(hypotheses, hypothesis = "s / (3 - exp(kindc)) = 0")
  ))
  residual_types <- c("response", "pearson", "deviance", if (case[[2]] != "gaussian") "working")
  list(
    fixef = if (length(fit$fixef_vars)) lapply(fixef(fit, notes = FALSE), as.list),
    residuals = sapply(residual_types, function(type) resid(fit, type = type), simplify = FALSE),
    fitted = predict(fit, sample), p = unname(pvalue(fit)), t = unname(tstat(fit)),
    tables = tables, wald = wald(fit, "^kind.$", print = FALSE)[1:4],
    fit = c(as.list(r2(fit, c("r2", "ar2", "wr2", "war2", "pr2", "apr2"))), ll = logLik(fit)[1],
            aic = AIC(fit), bic = BIC(fit), rmse = fitstat(fit, "rmse")[[1]])
  )
})
output_path <- file.path(directory, "results.json")
jsonlite::write_json(results, output_path, digits = I(17), auto_unbox = TRUE)
"""
FIXEST_NAMES = {"r2": "r2", "adj_r2": "ar2", "within_r2": "wr2", "adj_within_r2": "war2"}
FIXEST_NAMES |= {"pseudo_r2": "pr2", "adj_pseudo_r2": "apr2", "log_likelihood": "ll"}


@pytest.fixture(scope="module")
def simulated_panel(simulated_panel):
    return simulated_panel.take(
        simulated_panel.data["year"] <= 1981
    )  # R's time grows with the number of dummies


@pytest.fixture(scope="module")
def r_results(simulated_panel, tmp_path_factory):
    directory = tmp_path_factory.mktemp("marginaleffects")
    simulated_panel.data.to_csv(directory / "data.csv")
    (directory / "cases.json").write_text(json.dumps(CASES))
    (directory / "fit.R").write_text(R_SCRIPT)

    subprocess.run(["Rscript", directory / "fit.R", directory], check=True)
    return dict(zip(CASES, json.loads((directory / "results.json").read_text()), strict=True))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_effects_tests_and_fit_statistics_match_r(simulated_panel, r_results, case):
    formula, family, weights, *_ = case
    fit = probdem.regress(formula, simulated_panel, family=family, weights=weights, method="mean")
    compute_by_name = {
        "slopes": lambda: fit.average_slopes(["kind", "s", "w"]),
        "by": lambda: fit.average_slopes("s", by="flag", weights="w"),
        "contrast": lambda: fit.contrast("s", [-1, 2]),
        "averages": lambda: fit.average_predictions({"s": [-1, 2]}),
        "rows": lambda: fit.predict(simulated_panel.data.iloc[fit.rows[:6]].assign(s=1.5)),
        "ratio": lambda: fit.hypothesis("s / (3 - exp(`kind[T.c]`))"),
    }
    r_result = r_results[case]
    for name, rows in r_result["tables"].items():
        expected = pd.DataFrame(rows).rename(columns={"std.error": "std_error"})
        expected = expected.filter(["estimate", "std_error"])
        np.testing.assert_allclose(
            compute_by_name[name]()[expected.columns], expected, 1e-6, 1e-7, err_msg=name
        )

    wald = fit.wald(["kind[T.b]", "kind[T.c]"])[["statistic", "p_value", "df1", "df2"]]
    np.testing.assert_allclose(wald.iloc[0], list(r_result["wald"].values()), 1e-6, 1e-6)
    if not weights or family == "gaussian":  # fixest defines weighted likelihoods differently
        actual = fit.glance().loc["r2":].dropna()
        expected = {name: r_result["fit"][FIXEST_NAMES.get(name, name)] for name in actual.index}
        assert actual.to_dict() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_residuals_fixed_effects_and_p_values_match_fixest(simulated_panel, r_results, case):
    formula, family, weights, *_ = case
    fit = probdem.regress(formula, simulated_panel, family=family, weights=weights, method="mean")
    expected = r_results[case]
    assert fit.resid.index.equals(simulated_panel.data.index[fit.rows])
    np.testing.assert_allclose(fit.resid, expected["residuals"]["response"], atol=1e-6)
    for kind, values in expected["residuals"].items():
        np.testing.assert_allclose(fit.residuals(kind), values, 1e-5, 1e-6, err_msg=kind)
    np.testing.assert_allclose(fit.fittedvalues, expected["fitted"], atol=1e-6)
    np.testing.assert_allclose(np.sort(fit.tvalues), np.sort(expected["t"]), 1e-4)
    if family == "gaussian":  # fixest's other families use the normal distribution
        np.testing.assert_allclose(np.sort(fit.pvalues), np.sort(expected["p"]), 1e-5)
    if expected["fixef"] and "cow[year] + year" not in formula:  # a common trend is not identified
        effects = fit.fixef()
        assert set(effects) == set(expected["fixef"])
        for label, levels in expected["fixef"].items():
            assert set(effects[label].index) == set(levels)
            differences = effects[label] - pd.Series(levels)
            if "[" in formula and "[" not in label:  # with slopes, fixest has no reference level
                differences -= differences.mean()
            np.testing.assert_allclose(differences, 0, atol=1e-4, err_msg=label)
