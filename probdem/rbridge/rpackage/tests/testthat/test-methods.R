expect_same_fit <- function(model, estimates, df) {
  fit <- fit_quietly(panel, model, method = "mean")
  expect_equal(coef(fit), estimates)
  expect_equal(df.residual(fit), df)
  invisible(fit)
}

test_that("nlme models report fixed effects, with df from the number of groups", {
  model <- \(d) nlme::lme(y ~ score + x, d, ~ 1 | ccode)
  expect_same_fit(model, nlme::fixef(model(mean_data)), 19)
  expect_true(is_linear_model(model(mean_data)))
})

test_that("a covariance is reduced to the coefficients of an ordered logit", {
  model <- \(d) MASS::polr(cut(y, 3) ~ score + x, d, Hess = TRUE)
  fit <- expect_same_fit(model, coef(model(mean_data)), Inf)
  expect_equal(vcov(fit), vcov(model(mean_data))[1:2, 1:2])
})

test_that("coefficient matrices are flattened in the order of their covariance", {
  models <- list(
    \(d) nnet::multinom(region ~ score, d, trace = FALSE, Hess = TRUE),
    \(d) lm(cbind(y, x) ~ score, d)
  )
  for (model in models) {
    fit <- fit_quietly(panel, model, method = "mean")
    expect_equal(vcov(fit), vcov(model(mean_data)))
  }
  expect_equal(coef(fit)[["x:score"]], coef(lm(x ~ score, mean_data))[["score"]])
})

test_that("a subclass does not inherit its parent's influence function", {
  model <- MASS::rlm(y ~ score, mean_data)
  expect_null(compute_influence(model, names(coef(model))))
  expect_false(is_linear_model(model))
})

test_that("two-part and three-part IV formulas give the same roles", {
  expected <- list(term = "w", endogenous = "x", instrument = "z")
  expect_identical(classify_iv_terms(split_at_bars(quote(x + w | z + w))), expected)
  expect_identical(classify_iv_terms(split_at_bars(quote(w | x | z))), expected)
})

test_that("an aliased control is dropped with a warning", {
  model <- \(d) lm(y ~ score + x + I(2 * x), d)
  expect_warning_code(fit_quietly(panel, model, method = "mean"), "dropped_terms", "I(2 * x)")
})
