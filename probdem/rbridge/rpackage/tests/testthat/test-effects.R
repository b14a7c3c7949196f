expect_same_estimates <- function(actual, expected, tolerance = 1e-6) {
  to_matrix <- function(table) unname(as.matrix(as.data.frame(table)[c("estimate", "std.error")]))
  expect_equal(to_matrix(actual), to_matrix(expected), tolerance = tolerance)
}
formula <- event ~ score * x + region
fit <- pd_regress(formula, panel, family = "logit", method = "mean")
reference <- fixest::feglm(formula, mean_data, "logit", cluster = ~ccode, glm.tol = 1e-12)
# marginaleffects' default forward differences are too inexact for these tolerances.
run_query <- function(query, model, ...) query(model, ..., numderiv = list("fdcenter", eps = 1e-4))

test_that("slopes, contrasts and predictions match marginaleffects on a fixest model", {
  expected <- run_query(marginaleffects::avg_slopes, reference)
  actual <- pd_average_slopes(fit)
  actual <- actual[order(actual$term, actual$contrast), ]
  expect_identical(actual$contrast, expected$contrast)
  expect_same_estimates(actual, expected)
  expected <- run_query(marginaleffects::avg_comparisons, reference, variables = list(score = 0:1), by = "year")
  expect_same_estimates(pd_contrast(fit, "score", 0:1, by = "year"), expected)
  newdata <- data.frame(score = 0:1, x = 2, region = "b")
  expected <- run_query(marginaleffects::predictions, reference, newdata = newdata, type = "response")
  expect_same_estimates(predict(fit, newdata, interval = "confidence"), expected)
  expect_equal(fitted(fit), fitted(reference), tolerance = 1e-6)
  expect_equal(predict(fit, panel[1:3, ], type = "link"), predict(reference, type = "link")[1:3], tolerance = 1e-6)
  expect_error_code(predict(fit, transform(newdata, region = "z")), "unknown_level", "'z'")
})

test_that("marginaleffects gives the same results for a fit and a fixest model", {
  queries <- list(
    \(model) run_query(marginaleffects::avg_slopes, model, variables = "score"),
    \(model) run_query(marginaleffects::predictions, model, type = "response"),
    \(model) run_query(marginaleffects::hypotheses, model, "score / x = 0")
  )
  for (query in queries) expect_same_estimates(query(fit), query(reference))
  expect_same_estimates(pd_hypothesis(fit, "score / x"), query(reference))
  joint <- fixest::wald(reference, "score", print = FALSE)
  expect_equal(pd_wald(fit, c("score", "score:x"))$statistic, joint$stat, tolerance = 1e-6)
})

test_that("marginaleffects matches pd_average_slopes on a calibrated fit with fixed effects", {
  fit <- pd_regress(event ~ score + x | year, panel, family = "logit")
  expected <- marginaleffects::avg_slopes(fit)
  expect_same_estimates(expected, pd_average_slopes(fit), tolerance = 0.01)
  grid <- marginaleffects::datagrid(model = fit, score = 0:1)
  expect_equal(marginaleffects::predictions(fit, grid)$estimate, predict(fit, grid))
  expect_equal(marginaleffects::hypotheses(fit)$estimate[1:2], unname(coef(fit)))
})

test_that("plot returns the plotted table", {
  withr::local_pdf(NULL)
  expect_identical(plot(fit)$term, names(coef(fit))[-1])
  expect_equal(plot(fit, "score", values = -3:3), pd_average_predictions(fit, list(score = -3:3)))
  expect_identical(plot(fit, "score", along = "region", main = "A title")$region, letters[1:5])
})
