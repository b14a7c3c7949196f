test_that("residuals, fixed effects and tests equal fixest's", {
  formula <- y ~ score + x | ccode + year
  fit <- pd_regress(formula, panel, method = "mean")
  reference <- fixest::feols(formula, mean_data, cluster = ~ccode)
  for (extract in c(residuals, fitted, fixest::se, fixest::tstat, fixest::pvalue)) {
    expect_equal(extract(fit), c(extract(reference)), tolerance = 1e-6)
  }
  expect_equal(fixest::fixef(fit), c(fixest::fixef(reference)), tolerance = 1e-6)
  expect_equal(fixest::pvalue(fit, vcov = "iid"), c(fixest::pvalue(reference, vcov = "iid")))
  expect_equal(confint(fit, level = 0.8), as.matrix(confint(reference, level = 0.8)))
  logit <- pd_regress(event ~ score, panel, family = "logit", method = "mean")
  expected <- residuals(glm(event ~ score, binomial, mean_data), "deviance")
  expect_equal(residuals(logit, "deviance"), unname(expected), tolerance = 1e-6)
  expect_error_code(pd_fixef(logit), "no_fixed_effects")
})

test_that("a covariance matrix replaces the stored tests", {
  fit <- pd_regress(y ~ score + x, panel, method = "mean")
  expect_equal(fixest::tstat(fit, vcov = 4 * vcov(fit)), fixest::tstat(fit) / 2)
  expect_equal(confint(fit, vcov = vcov(fit)), confint(fit))
})

test_that("a saved fit omits released and derived draws, and can be refitted", {
  democracy <- pd_load("democracy")
  attached <- pd_attach(data, list(democracy, pd_stock(democracy)), country = "ccode", system = "cow")
  fit <- pd_regress(y ~ democracy + democracy_stock + x, attached, method = "mean")
  content <- serialize(fit, NULL)
  expect_lt(length(content), nrow(data) * ncol(democracy$values) * 8)
  expected <- pd_average_slopes(fit)
  clear_object_cache()
  restored <- unserialize(content)
  expect_equal(pd_average_slopes(restored), expected)
  expect_identical(summary(restored, vcov = "iid")$citation, fit$citation)
})

test_that("a saved fit retains a modified release's draws", {
  democracy <- pd_load("democracy")
  democracy$values <- 2 * democracy$values
  attached <- pd_attach(data, democracy, country = "ccode", system = "cow")
  fit <- pd_regress(y ~ democracy, attached, method = "mean")
  clear_object_cache()
  expect_equal(pd_average_slopes(fit)$estimate, coef(fit)[["democracy"]], tolerance = 1e-6)
})

# marginaleffects raises its own error, which quotes the message and drops the code.
test_that("marginaleffects is stopped where it would disagree with pd_average_slopes", {
  expect_rejection <- function(expression) expect_error(expression, "pd_average_slopes()", fixed = TRUE)
  fit <- pd_regress(y ~ score + d(x) | ccode, panel)
  expect_rejection(marginaleffects::avg_slopes(fit))
  expect_rejection(marginaleffects::avg_comparisons(fit, variables = "x"))
  actual <- marginaleffects::avg_slopes(fit, variables = "score")$estimate
  expect_equal(actual, coef(fit)[["score"]], tolerance = 1e-6)
  expect_rejection(marginaleffects::avg_predictions(fit, by = "ccode"))

  fit <- pd_regress(y ~ score + I((x + l(x)) / 2) + I(time > 1) + score:ccode | ccode, panel)
  actual <- marginaleffects::avg_slopes(fit, variables = "x")$estimate
  expect_equal(actual, coef(fit)[[2]], tolerance = 1e-6)
  expect_error(marginaleffects::avg_slopes(fit, variables = "time"), "I(time > 1)", fixed = TRUE)
  expect_error(marginaleffects::avg_slopes(fit, variables = "ccode", vcov = FALSE), "ccode is constant")

  fit <- pd_regress(y ~ score + x:time | ccode[x], panel)
  expect_rejection(marginaleffects::avg_slopes(fit))
  actual <- marginaleffects::avg_slopes(fit, variables = "x", vcov = FALSE)$estimate
  expect_equal(actual, pd_average_slopes(fit, "x")$estimate, tolerance = 1e-6)

  fit <- pd_regress(y ~ score + asinh(aid), attach_score(transform(data, aid = event * time * 1e6)))
  expect_rejection(marginaleffects::avg_slopes(fit))
  actual <- marginaleffects::avg_slopes(fit, variables = "aid", eps = 1e-3, vcov = FALSE)$estimate
  expect_equal(actual, pd_average_slopes(fit, "aid")$estimate, tolerance = 1e-4)
})

test_that("modelsummary's robust errors are heteroskedasticity-robust", {
  fit <- pd_regress(y ~ score + x, panel, method = "mean")
  expected <- sqrt(diag(sandwich::vcovHC(lm(y ~ score + x, mean_data), "HC1")))
  table <- modelsummary::modelsummary(fit, vcov = "robust", output = "data.frame", fmt = 6)
  expect_identical(table[["(1)"]][table$statistic == "std.error"], sprintf("(%.6f)", expected))
  actual <- generics::tidy(fit, conf.int = TRUE, vcov = insight::get_varcov(fit, vcov = "HC3"))
  expect_equal(actual, generics::tidy(update(fit, vcov = "HC3"), conf.int = TRUE))
})

test_that("pd_compare_sources returns a slope for each source", {
  rows <- summary(pd_load("power_sharing"))
  rows <- data.frame(rows[c("cow", "year")], y = rows$mean)[rows$year %% 10 == 0, ]
  rows$y <- rows$y + withr::with_seed(1, rnorm(nrow(rows)))
  attached <- pd_attach(rows, "power_sharing", country = "cow", system = "cow")
  table <- pd_compare_sources(pd_regress(y ~ power_sharing, attached), level = 0.999)
  expect_gt(length(unique(table$source)), 1)
  expect_true(all(table$conf.low < 1 & table$conf.high > 1))
  expect_error_code(pd_compare_sources(pd_regress(y ~ score, panel)), "no_input_sources")
})

test_that("logLik, AIC and BIC equal fixest's, and require a built-in model", {
  formula <- event ~ score + x | year
  fit <- pd_regress(formula, panel, family = "logit", method = "mean")
  reference <- fixest::feglm(formula, mean_data, "logit")
  for (extract in c(logLik, AIC, BIC)) {
    expect_equal(c(extract(fit)), c(extract(reference)), tolerance = 1e-6)
  }
  custom <- fit_quietly(panel, function(data) lm(y ~ score, data), method = "mean")
  expect_error_code(AIC(custom), "unsupported_model", "pd_wald()")
})

test_that("glance names Newey-West and panel-corrected errors", {
  fit <- pd_regress(y ~ score, panel, method = "mean")
  expect_identical(generics::glance(fit, vcov = "NW")$vcov.type, "Newey-West")
  statistics <- suppressWarnings(generics::glance(fit, vcov = "pcse")) # only 10 years
  expect_identical(statistics$vcov.type, "Panel-corrected")
})
