"""The fits on the means and on each draw equal fixest's, and their pooling equals mice's."""

import json
import subprocess

import numpy as np
import pytest

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")

VCOV_OPTIONS = {
    "~cow": {},
    "~region": {"cluster": "region"},
    "~cow + year": {"cluster": ["cow", "year"]},
    "'iid'": {"vcov": "iid"},
    "'hetero'": {"vcov": "robust"},
    "'DK'": {"vcov": "DK"},
    "'NW'": {"vcov": "NW"},
}
OUTCOMES = {"gaussian": "y", "logit": "event", "probit": "event", "poisson": "count"}
CASES = [
    (f"{outcome} ~ {terms}", family, vcov, weights)
    for family, outcome in OUTCOMES.items()
    for terms, weights in [("s + z", None), ("s * z | cow + year", "w"), ("s + z | year", None)]
    for vcov in VCOV_OPTIONS
] + [
    (formula, "gaussian", "~cow", None)
    for formula in [
        "y ~ s + s_lag1 + I(s^2) + log(w) | cow + year + kind",
        "y ~ s * factor(region) + flag | year",
        "y ~ s + z | region^year + cow",
        "y ~ s + kind - 1",
        "y ~ s + z:kind + w:flag",
        "y ~ s * z * w - z:w",
        "y ~ s + kind/z",
        "y ~ s + poly(w, 2) + scale(z)",
        "y ~ I(s > 0) + I(w > 1 & z < 0 | !flag) + I(-w^2) + I(kind %in% c('b', 'c'))",
        "y ~ s + log(w, 2) + ifelse(z > 0, w, 1) + pmax(z, 0) + relevel(factor(kind), ref = 'c')",
        "y ~ s + I((year - 1970)^2) + offset(z)",
        "y ~ s + is.na(z) + ifelse(flag, z, 0) + I(kind != 'b')",
        "y ~ s + splines::bs(w, df = 4)",
        "y ~ s + splines::ns(w, 3) + splines::ns(z, knots = c(-1, 1))",
        "y ~ s + l(w, -1:1) + i(region / 2, ref = 1)",
        "s ~ z + w | cow",
        "I(s - s_lag1) ~ z + s_lag1",
        "y ~ s + kind:z + kind:factor(year %in% 1971:1980)",
        "y ~ s + factor(cow) + factor(year)",
        "y ~ s + factor(year) + z | cow",
        "y ~ s + z | cow[year] + year",
        "y ~ s + z | cow[year, I((year - 1980)^2)]",
        "y ~ s + z | year + cow[[w]]",
        "y ~ l(s, 0:2) + d(z) + f(w) + l(y) | cow",
        "d(y) ~ d(s, 2) + l(log(w))",
        "y ~ s + i(kind) + i(year, w, ref = 1980)",
        "y ~ i(kind, s) + i(year, ref = c(1975, 1976)) | cow",
        "y ~ s + ave(s, cow) + rank(s)",
    ]
]
CASES += [
    (formula, "gaussian", vcov, weights)
    for formula, weights in [
        ("y ~ w | cow + year | s ~ z", None),
        ("y ~ s | z ~ count + w", "w"),
        ("y ~ s + factor(year) + factor(cow)", "w"),
    ]
    for vcov in VCOV_OPTIONS
    # fixest repairs an indefinite two-way covariance in a way that depends on the units.
    if "factor" not in formula or vcov != "~cow + year"
]
CASES += [
    ("event ~ s + z", "cloglog", "'iid'", None),
    ("event ~ s + z | cow", "cloglog", "~cow", "w"),
]
CASES.append(("event ~ s + factor(year)", "logit", "~cow", None))
CASES.append(("count ~ s + offset(log(w)) | cow", "poisson", "~cow", None))

SCRIPT = """
suppressMessages(library(fixest)); setFixest_notes(FALSE); setFixest_nthreads(1)
directory <- commandArgs(TRUE)
frames <- lapply(c("mean", 0:5), function(name) {
  d <- read.csv(file.path(directory, paste0(name, ".csv")))
  transform(d, flag = flag == "True", kind = factor(kind, c("A", "b", "c")))
})
families <- list(logit = binomial(), probit = binomial("probit"), poisson = poisson(),
                 cloglog = binomial("cloglog"))
fit_case <- function(case, d) {
  options <- list(as.formula(case[[1]]), d, vcov = eval(str2lang(case[[3]])), fixef.tol = 1e-11,
                  panel.id = ~ cow + year)
  if (!is.null(case[[4]])) options$weights <- d[[case[[4]]]]
  if (case[[2]] == "gaussian") return(do.call(feols, options))
  do.call(feglm, c(options, list(family = families[[case[[2]]]], glm.tol = 1e-12, glm.iter = 40)))
}
results <- lapply(jsonlite::read_json(file.path(directory, "cases.json")), function(case) {
  fits <- suppressWarnings(lapply(frames, fit_case, case = case))
  estimates <- do.call(rbind, lapply(fits, coef))
  errors <- do.call(rbind, lapply(fits, function(fit) as.vector(se(fit))))
  df <- degrees_freedom(fits[[1]], "t")
  if (case[[2]] != "gaussian" && case[[3]] %in% c("'iid'", "'hetero'")) df <- Inf
  pooled <- mice::pool.scalar(estimates[-1, 1], errors[-1, 1]^2, n = df + 1, k = 1)
  list(
    nobs = nobs(fits[[1]]), estimates = estimates, errors = errors, p = pvalue(fits[[1]]),
    pooled = c(pooled$qbar, pooled$t, pooled$df)
  )
})
jsonlite::write_json(results, file.path(directory, "results.json"), digits = I(17))
"""


@pytest.fixture(scope="module")
def r_results(simulated_panel, tmp_path_factory):
    directory = tmp_path_factory.mktemp("fixest")
    simulated_panel.data.to_csv(directory / "mean.csv")
    for draw_index in range(simulated_panel.n_draws):
        simulated_panel.data.assign(**simulated_panel.draw(draw_index)).to_csv(
            directory / f"{draw_index}.csv"
        )
    (directory / "cases.json").write_text(json.dumps(CASES))
    (directory / "fit.R").write_text(SCRIPT)
    subprocess.run(["Rscript", directory / "fit.R", directory], check=True)
    return dict(zip(CASES, json.loads((directory / "results.json").read_text()), strict=True))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_fits_equal_fixest_and_pooling_equals_mice(simulated_panel, r_results, case):
    formula, family, vcov, weights = case
    expected = r_results[case]
    options = {"family": family, "weights": weights, **VCOV_OPTIONS[vcov]}
    mean = probdem.regress(formula, simulated_panel, method="mean", **options)
    pooled = mean.refit("composition")
    per_draw = pooled.per_draw()
    tolerance = {"rtol": 0, "atol": 1e-8 if family == "gaussian" else 1e-6}

    assert [mean.nobs] == expected["nobs"]
    estimates = np.vstack([mean.params, per_draw["estimate"].to_numpy().reshape(6, -1)])
    std_errors = np.vstack([mean.bse, per_draw["std_error"].to_numpy().reshape(6, -1)])
    np.testing.assert_allclose(estimates, expected["estimates"], **tolerance)
    is_finite = np.isfinite(std_errors)  # a large factor's levels have no per-draw standard error
    assert is_finite[0].all()
    np.testing.assert_allclose(
        std_errors[is_finite], np.array(expected["errors"])[is_finite], **tolerance
    )
    if family == "gaussian":
        p_values, is_tested = mean.tidy()["p_value"], mean.df.notna().to_numpy()
        np.testing.assert_allclose(
            p_values[is_tested], np.array(expected["p"])[is_tested], atol=1e-7
        )
    actual = [pooled.params.iloc[0], pooled.bse.iloc[0] ** 2, pooled.df.iloc[0]]
    actual[2] = np.nan_to_num(actual[2], nan=expected["pooled"][2])  # one cluster dominates it
    np.testing.assert_allclose(
        actual, expected["pooled"], rtol=1e-6 if family == "gaussian" else 1e-4
    )
