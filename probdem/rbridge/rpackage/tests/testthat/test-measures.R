published <- local({
  set.seed(1)
  table <- expand.grid(year = 1991:2010, firm = paste("firm", 1:60), stringsAsFactors = FALSE)
  truth <- c(replicate(60, cumsum(rnorm(20, sd = 0.5))))
  transform(table, estimate = truth + rnorm(1200, sd = 0.6), se = 0.6, y = truth + rnorm(1200, sd = 0.2))
})
build_summary_measure <- function(table = published, ...) {
  pd_from_summary("x", table, mean = "estimate", sd = "se", country = "firm", system = "unit", ...)
}
attach_measure <- function(measure) pd_attach(published, measure, country = "firm", system = "unit")

test_that("classical error is corrected, also after the measure is evicted from the cache", {
  panel <- attach_measure(build_summary_measure(kind = "classical", persistence = 0))
  expect_equal(panel$x, published$estimate)
  fit <- pd_regress(y ~ x | firm + year, panel)
  within <- stats::residuals(lm(estimate ~ firm + factor(year), published))
  by_moments <- sum(within * published$y) / (sum(within^2) - 59 * 19 * 0.6^2)
  expect_equal(coef(fit)[["x"]], by_moments, tolerance = 0.005)
  clear_object_cache()
  expect_equal(coef(pd_regress(y ~ x | firm + year, panel)), coef(fit))
})

test_that("an unspecified error model widens the interval, and pd_sensitivity tabulates it", {
  fit <- pd_regress(y ~ x | firm + year, attach_measure(build_summary_measure(draws = 40)))
  sensitivity <- pd_sensitivity(fit)
  expect_setequal(sensitivity$kind, c("dynamic", "independent", "classical"))
  expect_equal(sensitivity$estimate[sensitivity$reported], coef(fit)[["x"]])
  union <- range(pd_sensitivity(fit, 0.8)[c("conf.low", "conf.high")])
  expect_equal(c(confint(fit, level = 0.8)), union, tolerance = 0.02)
  expect_equal(log(generics::tidy(fit)$p.value), log(max(sensitivity$p.value)), tolerance = 0.02)
  expect_match(fit$notes[1], "pd_sensitivity")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_identical(plot(sensitivity), sensitivity)
  expect_error_code(plot(sensitivity, "z"), "unknown_term", "\"z\"")
})

test_that("pd_fit and pd_regress cover the same error models", {
  panel <- attach_measure(build_summary_measure(kind = "classical", draws = 40))
  expected <- pd_regress(y ~ x, panel)
  actual <- pd_fit(panel, function(data) lm(y ~ x, data), calibrate = x ~ 1)
  expect_equal(confint(actual, "x"), confint(expected, "x"), tolerance = 0.02)
  expect_equal(pd_sensitivity(actual)$estimate, pd_sensitivity(expected)$estimate, tolerance = 1e-6)
})

test_that("invalid summaries and modified measures are rejected", {
  expect_error_code(build_summary_measure(transform(published, se = replace(se, 7, -1))), "invalid_summary", "row 7")
  expect_error_code(build_summary_measure(lower = 0, upper = 1), "invalid_argument", "scale = c(0, 1)")
  expect_error_code(build_summary_measure(scale = c(0, Inf)), "invalid_summary")
  modified <- build_summary_measure()
  modified$values <- 2 * modified$values
  expect_error_code(attach_measure(modified), "modified_measure")
})

test_that("pd_from_table reads wide, long and list input", {
  wide <- data.frame(cow = c(2, 20), year = 2000, g_1 = 1:2, g_2 = 3:4)
  tables <- lapply(c("g_1", "g_2"), function(name) data.frame(wide[1:2], g = wide[[name]]))
  long <- cbind(do.call(rbind, tables), number = c(1, 1, 2, 2))
  read_values <- function(...) pd_from_table("g", ..., country = "cow", system = "cow")$values
  expect_equal(read_values(wide, "g_*"), matrix(1:4, 2))
  expect_equal(read_values(tables, "g"), matrix(1:4, 2))
  expect_equal(read_values(long, "g", draw = "number"), matrix(1:4, 2))
  expect_error_code(read_values(long[-4, ], "g", draw = "number"), "invalid_draws", "row 2")
})

test_that("operators apply within each draw", {
  x <- pd_draws("x", data.frame(cow = 2, year = c(1990:1991, 1993)), cbind(c(1, 2, 4), 0), "row")
  expect_equal(pd_change(x)$values[, 1], 1)
  expect_equal(pd_moving_average(x, 3, min_years = 2)$values[, 1], c(1.5, 3))
  expect_equal(pd_period_average(x, 2)$values[, 1], c(1.5, 1.5))
  expect_equal(pd_country_mean(x, last = 1991)$values[, 1], rep(1.5, 3))
  stock <- pd_stock(x, 0.5, name = "s")
  expect_equal(stock$values[, 1], c(1, 2.5, 4.625))
  clear_object_cache()
  expect_equal(summary(stock)$mean, c(1, 2.5, 4.625) / 2)
})

test_that("filtered_mean and input_sources reach Python from every constructor", {
  sources <- c(y = "survey")
  measure <- build_summary_measure(inputs = "y", input_sources = sources, filtered_mean = "y")
  expect_identical(measure$input_sources, sources)
  expect_equal(summary(measure)$filtered_mean, measure$coded_inputs$y)
  user_measure <- pd_draws(
    "own", measure$keys, measure$values, "row",
    inputs = "y", input_sources = sources, filtered_mean = measure$filtered_mean
  )
  expect_equal(summary(user_measure)$filtered_mean, measure$filtered_mean)
  table <- transform(published, g_1 = y, g_2 = estimate, g_other = 0)
  draws <- pd_from_table("g", table, "g_[0-9]*", country = "firm", system = "unit", filtered_mean = "y")
  expect_equal(draws$filtered_mean, draws$values[, 1])
  build_draws <- function(...) pd_draws("own", measure$keys, measure$values, "row", ...)
  expect_error_code(build_draws(input_sources = sources), "unknown_column", "y")
  expect_error_code(build_draws(input_sources = "survey"), "invalid_argument", "input_sources")
  expect_error_code(build_draws(filtered_mean = "y"), "invalid_argument", "filtered_mean")
})
