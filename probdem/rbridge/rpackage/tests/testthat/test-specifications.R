test_that("subset is applied after leads are formed, in each of its forms", {
  lagged <- attach_score(data, lags = 1)
  lagged$y_next <- ave(lagged$y, lagged$ccode, FUN = function(y) c(y[-1], NA))
  expected <- pd_regress(y_next ~ score + x, subset(lagged, score_lag1 <= 0))
  threshold <- 0
  horizon <- 1
  condition <- ~ score_lag1 <= threshold
  formula <- f(y, .[horizon]) ~ score + x
  fits <- list(
    pd_regress(formula, lagged, subset = score_lag1 <= threshold),
    pd_regress(formula, lagged, subset = ~ l(score) <= threshold),
    pd_regress(formula, lagged, subset = condition),
    pd_regress(formula, lagged, subset = "score_lag1 <= 0"),
    pd_regress(formula, lagged, subset = "score_lag1 <= 0 and year > 0"),
    pd_regress(formula, lagged, subset = lagged$score_lag1 <= 0)
  )
  for (fit in fits) expect_equal(coef(fit), coef(expected))
  expect_equal(nobs(summary(fits[[1]], vcov = "HC3")), nobs(expected))
  expect_error_code(pd_regress(y ~ score, panel, subset = year), "invalid_argument", "subset")
  expect_error_code(pd_regress(y ~ score, panel, subset = absent > 0), "invalid_argument", "absent")
  expect_error_code(pd_regress(y ~ score, panel, subset = y ~ x), "invalid_argument", "one-sided")
})

test_that("pd_fit takes a subset", {
  fit <- fit_quietly(panel, function(d) lm(y ~ score + x, d), score ~ x, subset = year > 1995)
  expect_equal(coef(fit), coef(pd_regress(y ~ score + x, panel, subset = year > 1995)))
  expect_equal(nobs(fit), 100)
})

test_that("pd_attach adds measures and lags to a panel", {
  extended <- pd_attach(pd_attach(panel, "democracy"), "democracy", lags = 2)
  expected <- pd_attach(data, list(score_draws, "democracy"), "ccode", "cow", lags = 2)
  formula <- y ~ score + democracy + democracy_lag2 + x
  expect_equal(coef(pd_regress(formula, extended)), coef(pd_regress(formula, expected)))
  panel$score <- -panel$score
  expect_error_code(pd_attach(panel, "democracy"), "misaligned_panel", "score")
})

test_that("units are matched by their value labels", {
  keys <- data.frame(unit = 1:2, year = 2000)
  attr(keys$unit, "labels") <- c(a = 1, b = 2)
  measure <- pd_draws("own", keys, rbind(1:2, 11:12), error = "row")
  table <- data.frame(unit = 1, year = 2000)
  attr(table$unit, "labels") <- c(b = 1)
  expect_equal(pd_attach(table, measure, "unit", "unit")$own, 11.5)
})

test_that("names, links and functions of scores equal those of glm", {
  name <- "a\\b"
  panel[[name]] <- mean_data[[name]] <- data$time
  formula <- event ~ cut(score, c(-Inf, 0, Inf)) + splines::ns(x, 2) + `a\\b`
  expected <- glm(formula, binomial("cloglog"), mean_data, control = list(epsilon = 1e-14))
  actual <- pd_regress(formula, panel, family = binomial("cloglog"), method = "mean")
  expect_equal(coef(actual), coef(expected), tolerance = 1e-5)
  formula <- y ~ cut(score, 3) + cut(x, c(-9, 0, 1, 9), right = FALSE) +
    cut(time, quantile(time), include.lowest = TRUE)
  expect_equal(coef(pd_regress(formula, panel, method = "mean")), coef(lm(formula, mean_data)))
  formula <- y ~ splines::ns(score, 3) + splines::bs(score, 4):x
  actual <- pd_regress(formula, panel, method = "mean")
  expect_equal(unname(coef(actual)), unname(coef(lm(formula, mean_data))))
  formula <- y ~ poly(score, 2) + `a\\b`
  expect_equal(coef(pd_regress(formula, panel, method = "mean")), coef(lm(formula, mean_data)))
  expected <- coef(pd_regress(y ~ score + `a\\b`, panel))
  expect_equal(coef(fit_quietly(panel, function(d) lm(y ~ score + `a\\b`, d), score ~ `a\\b`)), expected)
  panel[["a\nb"]] <- data$time
  expect_equal(unname(coef(pd_regress(y ~ score + `a\nb`, panel))), unname(expected))
})

test_that("rivals takes a term", {
  expected <- coef(pd_regress(y ~ score + l(x), panel, rivals = "x"))
  expect_equal(coef(pd_regress(y ~ score + l(x), panel, rivals = ~ l(x))), expected)
  expect_equal(coef(pd_regress(y ~ score + l(x), panel, rivals = "l(x, 1)")), expected)
})
