models <- list(
  lm = \(d) lm(y ~ score + x, d),
  glm = \(d) glm(event ~ score + x, binomial, d),
  fixest = \(d) fixest::feols(y ~ score + x, d, cluster = ~ccode),
  coxph = \(d) survival::coxph(survival::Surv(time, event) ~ score + x, d, cluster = ccode),
  lme4 = \(d) lme4::lmer(y ~ score + x + (1 | ccode), d)
)
complete_df <- c(lm = 197, glm = Inf, fixest = 19, coxph = 19, lme4 = 19)

for (name in names(models)) {
  test_that(paste(name, "is pooled by Rubin's rules, with the model's degrees of freedom"), {
    fits <- lapply(c(1, 11, 21, 31), \(draw) models[[name]](pd_draw(panel, draw)))
    slopes <- sapply(fits, \(m) (if (name == "lme4") lme4::fixef(m) else coef(m))[["score"]])
    variances <- sapply(fits, \(m) vcov(m)["score", "score"])
    expected <- mice::pool.scalar(slopes, variances, n = complete_df[[name]] + 1, k = 1)

    fit <- fit_quietly(panel, models[[name]], method = "composition", draws = 4)
    expect_equal(coef(fit)[["score"]], expected$qbar)
    expect_equal(vcov(fit)["score", "score"], expected$t)
    expect_equal(fit$df[["score"]], expected$df)
    expect_identical(nobs(fit), 200L)
  })

  test_that(paste(name, "has the standard errors of a jackknife over countries"), {
    fit <- fit_quietly(panel, models[[name]], score ~ x)
    expect_identical(fit$facts[["Calibration"]], "score ~ x")
    expect_gt(fit$df[["score"]], 10)
    if (name %in% c("lm", "fixest")) {
      builtin <- pd_regress(y ~ score + x, panel)
      expect_equal(coef(fit), coef(builtin))
      expect_equal(sqrt(diag(vcov(fit))), sqrt(diag(vcov(builtin))), tolerance = 0.03)
    } else {
      model <- models[[name]](mean_data)
      terms <- names(get_coefficients(model))
      influence <- pack_influence(model, terms)
      one_step <- colSums(influence$values[mean_data$ccode == 40, ])
      exact <- get_coefficients(model) - get_coefficients(models[[name]](mean_data[mean_data$ccode != 40, ]))
      expect_equal(one_step, unname(exact), tolerance = 0.25)
      information <- solve(as.matrix(get_unclustered_covariance(model))) * if (name == "lme4") sigma(model)^2 else 1
      expect_equal(crossprod(influence$weighted_design), unname(information), tolerance = 0.25)
    }
  })
}

test_that("the calibration adopts the model's controls, fixed effects, instruments and weights", {
  expect_same_slope <- function(model, formula, calibrate = score ~ 1, ...) {
    fit <- fit_quietly(panel, model, calibrate)
    builtin <- pd_regress(formula, panel, ...)
    expect_equal(unname(coef(fit)[grep("score", names(coef(fit)))[1]]), coef(builtin)[["score"]])
    fit
  }
  expect_identical(expect_same_slope(models$lm, y ~ score + x)$facts[["Calibration"]], "score ~ x")
  expect_same_slope(\(d) lm(y ~ ., d[c("y", "score", "x")]), y ~ score + x)
  expect_same_slope(\(d) lm(y ~ score * x + factor(year), d, weights = time), y ~ score * x | year, weights = "time")
  expect_same_slope(\(d) fixest::feols(y ~ 1 | ccode | score ~ x, d), y ~ 1 | ccode | score ~ x, score ~ x)
  expect_same_slope(\(d) fixest::feols(y ~ 1 | score ~ x, d), y ~ 1 | score ~ x)
  weak <- \(d) fixest::feols(y ~ score | x ~ time, d)
  suppressWarnings(expect_same_slope(weak, y ~ score | x ~ time, score ~ x))
  lagged <- \(d) fixest::feols(y ~ score + l(x), d, panel.id = ~ ccode + year, notes = FALSE)
  expect_identical(nobs(expect_same_slope(lagged, y ~ score + l(x))), 180L)
  filtered <- fit_quietly(panel, \(d) lm(y ~ score + x, d[d$year > 1995, ]), score ~ x)
  expect_equal(coef(filtered), coef(pd_regress(y ~ score + x, panel[panel$year > 1995, ])))
})

test_that("a model that cannot be calibrated is rejected, naming the term", {
  derived <- transform(panel, twice = 2 * score, w = sin(1:200), product = score * sin(1:200))
  expect_rejected <- function(model, code, values) {
    error <- expect_error(fit_quietly(derived, model, score ~ x), class = "probdem_error")
    expect_condition_code(error, code, values)
  }
  expect_rejected(\(d) lm(y ~ twice + x, d), "score_not_used", "score")
  expect_rejected(\(d) lm(y ~ score + x + product, d), "derived_column", c("product", "score:w"))
  expect_rejected(\(d) lm(y ~ score, d), "calibration_mismatch", "x")
  expect_rejected(\(d) lm(y ~ score + x + z, transform(d, z = time)), "calibration_mismatch", "z")
  expect_rejected(\(d) lm(y ~ splines::ns(score, 2) + x, d), "nonlinear_score_term", "ns(score, 2)")
  expect_rejected(\(d) lm(y ~ I(score > 0) + x, d), "nonlinear_score_term", "I(score > 0)")
  expect_rejected(\(d) lm(score ~ x, d), "unsupported_model", "score")
  expect_error_code(fit_quietly(derived, \(d) lm(y ~ twice, d), method = "mean"), "score_not_used")
  expect_error_code(pd_regress(y ~ score + product, derived), "derived_column", "score:w", "estimation")
})

test_that("a fixest model's covariance type is applied or rejected", {
  build_model <- \(vcov) \(d) fixest::feols(y ~ score + x, d, vcov, panel.id = ~ ccode + year)
  fit <- suppressWarnings(fit_quietly(panel, build_model("DK"), score ~ x))
  builtin <- suppressWarnings(pd_regress(y ~ score + x, panel, vcov = "DK"))
  expect_match(fit$facts[["Standard errors"]], "Driscoll-Kraay")
  expect_equal(sqrt(diag(vcov(fit))), sqrt(diag(vcov(builtin))), tolerance = 0.03)
  expect_error_code(fit_quietly(panel, build_model(fixest::DK(3)), score ~ x), "unsupported_covariance", "3")
  expect_error_code(fit_quietly(panel, build_model("NW"), score ~ x), "unsupported_covariance", "Newey-West")
})

test_that("a function with fixed effects matches pd_regress", {
  fit <- fit_quietly(panel, \(d) fixest::feols(y ~ score + x | ccode, d), score ~ x | ccode)
  builtin <- pd_regress(y ~ score + x | ccode, panel)
  expect_equal(coef(fit), coef(builtin))
  expect_equal(diag(vcov(fit)), diag(vcov(builtin)), tolerance = 0.1)
  get_mean_estimates <- \(fit) pd_compare(fit, methods = "mean")$estimate
  expect_equal(get_mean_estimates(fit), get_mean_estimates(builtin))
})

test_that("the jackknife uses the model's clusters unless cluster is set", {
  by_region <- list(
    \(d) fixest::feols(y ~ score + x, d, cluster = ~region),
    \(d) survival::coxph(survival::Surv(time, event) ~ score + x + survival::cluster(region), d),
    \(d) lme4::lmer(y ~ score + x + (1 | region) + (1 | ccode), d)
  )
  for (model in by_region) {
    fit <- suppressWarnings(suppressMessages(fit_quietly(panel, model, score ~ x)))
    expect_match(fit$facts[["Standard errors"]], "by region \\(5\\)")
  }
  fit <- suppressWarnings(fit_quietly(panel, by_region[[1]], score ~ x, cluster = "year"))
  expect_match(fit$facts[["Standard errors"]], "by year \\(10\\)")
  crossed <- \(d) fixest::feols(y ~ score + x, d, cluster = ~ region^year)
  expect_match(fit_quietly(panel, crossed, score ~ x)$facts[["Standard errors"]], "year \\(50\\)")
  two_way <- \(d) fixest::feols(y ~ score + x, d, cluster = ~ region + year)
  expect_match(
    suppressWarnings(fit_quietly(panel, two_way, score ~ x))$facts[["Standard errors"]],
    "region \\(5\\) and year \\(10\\)"
  )
})

test_that("cluster applies to the methods that use the model's covariance", {
  incomplete <- transform(panel, x = replace(x, 1:13, NA))
  expected <- pd_regress(y ~ score + x, incomplete[incomplete$year > 1991, ], method = "mean")
  formula <- as.formula("y ~ score + x", globalenv())
  unclustered <- list(
    \(d) lm(y ~ score + x, d, subset = year > 1991),
    \(d) {
      d <- dplyr::filter(d, year > 1991)
      lm(formula, d)
    },
    \(d) fixest::feols(y ~ score + x, d, subset = ~ year > 1991, notes = FALSE)
  )
  for (model in unclustered) {
    fit <- fit_quietly(incomplete, model, method = "mean", cluster = "ccode")
    expect_equal(confint(fit), confint(expected))
    expect_identical(fit$facts[["Standard errors"]], "clustered by ccode")
  }
  cox <- \(d) survival::coxph(survival::Surv(time, event) ~ score + x, d)
  declared_fit <- fit_quietly(incomplete, models$coxph, method = "mean")
  fit <- fit_quietly(incomplete, cox, method = "mean", cluster = "ccode")
  expect_equal(confint(fit), confint(declared_fit))
  expect_equal(fit$df[["score"]], 18)
  weibull <- \(d) survival::survreg(survival::Surv(time, event) ~ score, d)
  expected <- survival::survreg(survival::Surv(time, event) ~ score, mean_data, cluster = ccode)
  fit <- fit_quietly(panel, weibull, method = "mean", cluster = "ccode")
  expect_equal(vcov(fit), vcov(expected)[1:2, 1:2])
  expect_error_code(
    fit_quietly(panel, models$lme4, method = "mean", cluster = "year"), "unsupported_covariance"
  )
  expect_error_code(
    fit_quietly(panel, cox, method = "mean", cluster = "code"), "unknown_column", "ccode"
  )
})

test_that("estimates 1, 2, 3 with 7 df pool to the Barnard-Rubin values", {
  count <- 0
  fit <- fit_quietly(panel, \(d) {
    list(coef = c(b = count <<- count + 1), vcov = 1, nobs = nrow(d), df = 7)
  }, method = "composition", draws = 3)
  expect_equal(c(coef(fit), vcov(fit), fit$df), c(b = 2, 7 / 3, b = 1.7243), tolerance = 1e-4)
})

test_that("the function receives the panel's classes and labels", {
  labelled_data <- transform(data, day = as.Date("2000-01-01") + year, rank = ordered(region))
  labelled_data$coded <- haven::labelled(labelled_data$event, c(no = 0L, yes = 1L), label = "An event")
  attr(labelled_data$x, "label") <- "A control"
  for (table in list(labelled_data, tibble::as_tibble(labelled_data), data.table::as.data.table(labelled_data))) {
    received <- NULL
    fit_quietly(attach_score(table), \(d) models$lm(received <<- d), method = "mean")
    expect_identical(class(received), class(table))
    expect_identical(as.list(received)[names(labelled_data)], as.list(labelled_data))
  }
})

test_that("a failed refit is an error whose parent is the model's condition", {
  count <- 0
  fail_third_fit <- function(d) {
    if ((count <<- count + 1) == 3) stop(errorCondition("test failure", class = "user_error"))
    models$lm(d)
  }
  error <- expect_error_code(
    fit_quietly(panel, fail_third_fit, method = "composition"),
    "model_function_failed", c("draw 3", "test failure"), "estimation"
  )
  expect_s3_class(error$parent, "user_error")
  unconverged <- \(d) glm(event ~ score, binomial, d, control = list(maxit = 1))
  error <- expect_error_code(
    fit_quietly(panel, unconverged, score ~ 1), "model_function_failed",
    kind = "estimation"
  )
  expect_identical(error$parent$code, "not_converged")
  expect_error_code(
    fit_quietly(panel, \(d) loadNamespace("absent.package"), score ~ x),
    "model_function_failed", 'install.packages("absent.package")', "estimation"
  )
})

test_that("an invalid model function is rejected", {
  expect_error_code(fit_quietly(panel, models$lm), "missing_argument", "calibrate = eca ~")
  expect_error_code(fit_quietly(panel, models$lm(panel), score ~ x), "invalid_argument", "model")
  expect_error_code(fit_quietly(panel, \(d) models$lm(mean_data), score ~ x), "score_not_used")
  expect_error_code(fit_quietly(panel, \(d) nrow(d), score ~ x), "invalid_model_output", "200")
  expect_error_code(
    fit_quietly(attach_score(data, lags = 1), \(d) lm(y ~ score + score_lag1, d), score ~ 1),
    "model_function_failed", c("calibrate", "score_lag1"), "estimation"
  )
})

test_that("a sample that depends on the draw gives a warning", {
  expect_warning_code(
    fit_quietly(panel, \(d) lm(y ~ x, d[d$score > 0, ]), method = "composition", draws = 5),
    "score_dependent_sample"
  )
})

test_that("repeated warnings are reported once, with a count", {
  warn_and_fit <- function(d) {
    warning("gradient ", runif(1))
    models$lm(d)
  }
  warnings <- capture_warnings(fit_quietly(panel, warn_and_fit, method = "composition", draws = 5))
  expect_length(warnings, 1)
  expect_warning_code(
    fit_quietly(panel, warn_and_fit, method = "composition", draws = 5),
    "model_function_warning", c("5 of 5", "gradient")
  )
})

test_that("the progress bar reaches 100%", {
  output <- capture.output(
    fit <- pd_fit(panel, models$lm, method = "composition", draws = 4, progress = TRUE),
    type = "message"
  )
  expect_match(paste(output, collapse = ""), "50%.*100%")
})
