test_that("term names and estimates match lm, with any type of NA", {
  mixed <- transform(
    panel,
    count = replace(year - 1990L, 1:2, NA), x = replace(x, 3:4, c(NA, NaN)),
    flag = replace(x > 0, 5, NA), group = factor(replace(region, 6, NA), rev(letters[1:5])),
    text = replace(ifelse(year > 1995, "NA", "b"), 7, NA), scaled = scale(time)
  )
  mixed$`my var` <- sin(1:200)
  mixed$unused <- as.list(1:200)
  formula <- y ~ score * flag + poly(scaled, 2) + count + I(x^2) + group + text + `my var`
  fit <- withr::with_collate("C", pd_regress(formula, mixed, vcov = "iid", method = "mean"))
  mixed$text <- factor(mixed$text, c("b", "NA"))
  reference <- lm(formula, mixed)
  expect_equal(coef(fit), coef(reference))
  expect_equal(vcov(fit), vcov(reference))
  expect_equal(confint(fit, level = 0.9), confint(reference, level = 0.9))
  expect_equal(coef(summary(fit)), coef(summary(reference)))
  expect_identical(nobs(fit), 193L)
  expect_identical(sum(fit$dropped), 7L)
  expect_identical(fit$rows, 8:200)
  expect_error_code(pd_regress(y ~ score + unused, mixed), "unsupported_column_type", "unused")
})

test_that("cluster, weights and family accept R's conventions", {
  fit <- pd_regress(
    event ~ score + x | year, panel,
    cluster = ~ccode, weights = ~time, family = poisson, method = "mean"
  )
  reference <- fixest::fepois(event ~ score + x | year, mean_data, cluster = ~ccode, weights = ~time)
  expect_equal(coef(fit), coef(reference), tolerance = 1e-6)
  expect_equal(sqrt(diag(vcov(fit))), c(fixest::se(reference)), tolerance = 1e-4)
  expect_match(pd_regress("y ~ score", panel)$facts[["Standard errors"]], "clustered by ccode")
  expect_match(pd_regress(y ~ score, panel, cluster = NULL)$facts[["Standard errors"]], "robust")
})

test_that("invalid arguments raise coded errors without a call or traceback", {
  error <- expect_error_code(pd_regress(y ~ score + X, panel), "unknown_column", c("'X'", " x"))
  expect_null(conditionCall(error))
  expect_no_match(conditionMessage(error), "Traceback|py_")
  expect_error_code(pd_regress(~score, panel), "invalid_argument", "formula")
  expect_error_code(pd_regress(panel, y ~ score), "invalid_argument", "formula")
  expect_error_code(pd_regress(y ~ score, panel, cluster = data$ccode), "invalid_argument", "cluster")
  expect_error_code(pd_regress(y ~ score, panel, method = "best"), "invalid_argument", "best")
  expect_error_code(pd_regress(y ~ score, panel, family = Gamma), "unsupported_model", "Gamma")
  expect_error_code(pd_regress(y ~ score, panel, family = "gamma"), "invalid_argument", "gamma")
  expect_error_code(pd_regress(y ~ score, panel, weights = population), "invalid_argument", "population")
})

fit <- pd_regress(y ~ score * x | ccode, panel)

test_that("print, tidy and glance work on a fit", {
  expect_output(print(fit), "calibrated.*score:x")
  expect_output(print(summary(fit)), "std. error")
  tidied <- broom::tidy(fit, conf.int = TRUE)
  expect_identical(tidied$term, c("score", "x", "score:x"))
  expect_equal(tidied$conf.high, unname(coef(fit) + qt(0.975, fit$df) * sqrt(diag(vcov(fit)))))
  expect_equal(broom::tidy(fit, exponentiate = TRUE)$estimate, exp(tidied$estimate))
  expect_identical(broom::glance(fit)$nobs, 200L)
})

test_that("instruments, trends, lags, indicators and Driscoll-Kraay errors match fixest", {
  expect_same_as_fixest <- function(formula, vcov = ~ccode) {
    fit <- suppressWarnings(pd_regress(formula, panel, vcov = vcov, method = "mean"))
    reference <- fixest::feols(formula, mean_data, vcov, panel.id = ~ ccode + year, notes = FALSE)
    expect_identical(names(coef(fit)), sub("^fit_", "", names(coef(reference))))
    expect_equal(unname(coef(fit)), unname(coef(reference)), tolerance = 1e-6)
    expect_equal(c(vcov(fit)), c(vcov(reference)), tolerance = 1e-6)
    list(fit = fit, reference = reference)
  }
  expect_same_as_fixest(y ~ l(score, 1:2) + d(x) | ccode[year])
  expect_same_as_fixest(y ~ time + score:time + i(region, x) + i(year, ref = 1995), "DK")
  fits <- expect_same_as_fixest(y ~ time | ccode | score ~ x)
  stage <- pd_first_stage(fits$fit)
  expect_equal(stage$estimate[stage$term == "x"], coef(fits$reference$iv_first_stage$score)[["x"]])
  expect_equal(stage$f[1], fixest::fitstat(fits$reference, "ivwald")[[1]]$stat, tolerance = 1e-6)
})

test_that("a formula that requires pd_fit is rejected", {
  for (formula in c(survival::Surv(time, event) ~ score, Surv(time) ~ score, y ~ score + (1 | ccode))) {
    expect_error_code(pd_regress(formula, panel), "unsupported_model", "pd_fit")
  }
})

test_that("update changes each part of the formula separately", {
  deparse_update <- function(...) deparse1(update(..., evaluate = FALSE)$formula)
  iv <- pd_regress(y ~ time | ccode + region^year | score ~ x, panel, method = "mean")
  expect_identical(deparse_update(iv, . ~ . + event), "y ~ time + event | ccode + region^year | score ~ x")
  expect_identical(deparse_update(iv, . ~ . | . - ccode), "y ~ time | region^year | score ~ x")
  expect_identical(deparse_update(iv, . ~ 1 | 0 | . ~ . + event), "y ~ 1 | score ~ x + event")
  expected <- pd_regress(y ~ score + x | ccode, panel, cluster = NULL, method = "mean")
  expect_equal(vcov(update(fit, . ~ . - score:x, cluster = NULL, method = "mean")), vcov(expected))
})

test_that("methods apply cluster and vcov, and reject unknown arguments", {
  by_year <- suppressWarnings(pd_regress(y ~ score * x | ccode, panel, cluster = "year"))
  expect_equal(coef(suppressWarnings(summary(fit, cluster = ~year))), coef(summary(by_year)))
  expect_equal(suppressWarnings(confint(fit, vcov = ~year)), confint(by_year))
  expect_equal(vcov(fit, vcov = "iid"), vcov(update(fit, vcov = "iid")))
  expect_output(print(summary(fit, level = 0.9)), "5%.*95%")
  for (method in c(print, summary, vcov, confint, broom::tidy, broom::glance, predict)) {
    expect_error_code(method(fit, robust = TRUE), "unknown_argument", "robust")
  }
  expect_error_code(confint(fit, "z"), "unknown_term", '"z"')
  expect_error_code(predict(fit, interval = "prediction"), "invalid_argument", "prediction")
})

test_that("modelsummary shows the same statistics as for a fixest model", {
  formula <- y ~ score + x | ccode + year
  reference <- fixest::feols(formula, mean_data, cluster = ~ccode)
  models <- list(
    reference = reference, mean = pd_regress(formula, panel, method = "mean"),
    custom = pd_fit(panel, \(d) fixest::feols(formula, d), score ~ x, progress = FALSE)
  )
  table <- modelsummary::modelsummary(models, "data.frame")
  shared <- table[table$reference != "", ]
  expect_identical(shared$mean, shared$reference)
  expect_identical(table$custom[table$term %in% c("FE: year", "Std.Errors")], c("by: ccode", "X"))
  expect_identical(anyDuplicated(table$term[table$part == "gof"]), 0L)
  expect_true("Reliability: score" %in% table$term)
})

test_that("modelsummary tabulates a fit beside an lm model", {
  pooled <- pd_regress(y ~ score + x, panel, method = "composition")
  models <- list(reference = lm(y ~ score + x, mean_data), pooled = pooled)
  table <- modelsummary::modelsummary(
    models, "data.frame",
    fmt = 6, statistic = c("std.error", "conf.low"), gof_map = "nobs"
  )
  expect_identical(unique(table$term), c("(Intercept)", "score", "x", "Num.Obs."))
  actual <- as.numeric(gsub("[()]", "", table$pooled[table$term == "score"]))
  expected <- c(coef(pooled)[[2]], sqrt(vcov(pooled)[2, 2]), confint(pooled)[2, 1])
  expect_equal(actual, expected, tolerance = 1e-5)
  expect_identical(table$pooled[table$term == "Num.Obs."], "200")
})

test_that("pd_compare contains each method's estimates", {
  table <- pd_compare(fit)
  expect_identical(unique(table$method), c("calibrated", "composition", "mean"))
  expected <- coef(pd_regress(y ~ score * x | ccode, panel, method = "composition"))
  expect_equal(table$estimate[table$method == "composition"], unname(expected))
  expect_error_code(pd_compare(fit, methods = "best"), "invalid_argument", "best")
})

test_that("slopes use the full covariance, also after the fit is evicted from the cache", {
  weights <- c(1, 0, 2)
  slope <- pd_slope(fit, "score", at = list(x = 2))
  expect_equal(slope$estimate, sum(weights * coef(fit)))
  expect_equal(slope$std.error, sqrt(drop(weights %*% vcov(fit) %*% weights)))
  clear_object_cache()
  expect_equal(pd_combine(fit, c(score = 1, "score:x" = 2))$conf.low, slope$conf.low)
})
