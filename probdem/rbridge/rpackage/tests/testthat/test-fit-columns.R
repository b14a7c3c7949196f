# Columns that the model function computes, and the models whose link is known.

build_score_panel <- function() {
  set.seed(1)
  codes <- c(2, 20, 70, 100, 135, 140, 155, 160, 200, 220, 230, 235, 290, 310, 325, 350, 355, 380, 385, 390)
  keys <- expand.grid(year = 1981:2010, cow = codes)
  n <- nrow(keys)
  mean <- rnorm(n, sd = sqrt(0.8))
  truth <- mean + rnorm(n, sd = sqrt(0.2))
  data <- transform(
    keys,
    x = rnorm(n), z = replace(rnorm(n), sample(n, 60), NA), y = truth + rnorm(n),
    event = rbinom(n, 1, plogis(-1 + truth - 0.5 * truth^2))
  )
  draws <- mean + matrix(rnorm(n * 40, sd = sqrt(0.2)), n)
  pd_attach(data, pd_draws("s", keys, draws, error = "row"), "cow", "cow")
}

test_that("a column that the function computes from the score is refused", {
  panel <- build_score_panel()
  derive <- function(d) as.numeric(ave(d$s > 1.5, d$cow, FUN = cummax))
  models <- list(
    function(d) lm(y ~ post, transform(d, post = derive(d))),
    function(d) lm(y ~ s, transform(d, s = ave(s, cow))),
    function(d) lm(y ~ s, transform(d, y = y - s)),
    function(d) list(coef = coef(lm(d$y ~ derive(d))), nobs = nrow(d))
  )
  for (model in models) {
    error <- expect_error(pd_fit(panel, model, calibrate = s ~ 1))
    expect_identical(error$code, "derived_column")
  }
})

test_that("a model's own lag reads the incomplete rows", {
  skip_if_not_installed("fixest")
  panel <- build_score_panel()
  model <- function(d) fixest::feols(y ~ s + z + l(x) | cow, d, panel.id = ~ cow + year, notes = FALSE)
  fit <- pd_fit(panel, model, calibrate = s ~ z | cow)
  expected <- pd_regress(y ~ s + z + l(x) | cow, panel)
  expect_equal(nobs(fit), nobs(expected))
  expect_equal(coef(fit), coef(expected))
})

test_that("a rescaled score and an orthogonal polynomial are corrected as the plain terms are", {
  panel <- build_score_panel()
  get_slope <- function(model) utils::tail(coef(pd_fit(panel, model, calibrate = s ~ 1)), 1)[[1]]
  plain <- get_slope(function(d) lm(y ~ s, d))
  expect_equal(get_slope(function(d) lm(y ~ scale(s), d)), plain * sd(panel$s), tolerance = 0.02)
  ratios <- vapply(c(event ~ s + I(s^2), event ~ poly(s, 2)), function(formula) {
    get_slope(function(d) glm(formula, binomial, d)) / coef(glm(formula, binomial, panel))[[3]]
  }, 0)
  expect_equal(ratios[2], ratios[1], tolerance = 0.03)
})

test_that("a square is corrected alike in glm and feglm, and is fitted in survival's models", {
  skip_if_not_installed("fixest")
  skip_if_not_installed("survival")
  panel <- build_score_panel()
  fit_square <- function(model) coef(pd_fit(panel, model, calibrate = s ~ 1))[["I(s^2)"]]
  logit <- function(d) glm(event ~ s + I(s^2) + factor(cow), binomial, d)
  expected <- suppressWarnings(fit_square(logit))
  expect_lt(expected, 1.03 * coef(logit(panel))[["I(s^2)"]])
  absorbed <- function(d) fixest::feglm(event ~ s + I(s^2) | cow, d, "logit", notes = FALSE)
  expect_equal(unname(coef(pd_fit(panel, absorbed, calibrate = s ~ 1))[2]), expected, tolerance = 1e-4)

  coxph <- survival::coxph
  Surv <- survival::Surv
  strata <- survival::strata
  conditional <- function(d) survival::clogit(event ~ s + I(s^2) + strata(cow), d)
  expect_equal(fit_square(conditional), expected, tolerance = 0.1)
  cox <- function(d) coxph(Surv(year - 1, year, event) ~ s + I(s^2), d)
  expect_lt(fit_square(cox), 1.03 * coef(cox(panel))[["I(s^2)"]])
})
