test_that("pd_load returns keys, draws and origin, and only unmodified draws cite the release", {
  democracy <- pd_load("democracy", version = "2.0.0")
  expect_named(democracy$keys, c("cow", "year"))
  expect_type(democracy$keys$cow, "integer")
  expect_identical(dim(democracy$values), c(nrow(democracy$keys), 1000L))
  expect_output(print(democracy), "democracy 2.0.0")

  fit_measure <- function(measure) {
    rows <- democracy$keys[democracy$keys$year %in% 1999:2000, ]
    rows$y <- sin(seq_len(nrow(rows)))
    panel <- pd_attach(rows, measure, "cow", "cow", version = "2.0.0")
    pd_regress(y ~ democracy, panel, method = "mean")
  }
  expect_match(pd_cite(fit_measure(democracy)), democracy$origin$sha256)
  expect_identical(coef(fit_measure(democracy)), coef(fit_measure("democracy")))

  modified <- democracy
  modified$values <- 2 * democracy$values[, 1:10]
  expect_no_match(pd_cite(fit_measure(modified)), democracy$origin$sha256)
})

test_that("an unknown version or measure is a release error", {
  expect_error_code(pd_load("democracy", "9.9.9"), "unknown_version", "9.9.9", "release")
  expect_error_code(pd_load("polity"), "unknown_measure", "polity", "release")
})

test_that("pd_draws validates its arguments", {
  keys <- simulated$keys
  values <- simulated$values
  expect_error_code(pd_draws("s", keys, values), "missing_argument", "error")
  expect_error_code(pd_draws("s", keys, t(values), "row"), "invalid_draws", "200")
  expect_error_code(pd_draws("s", keys[c(1, 1), ], values[1:2, ], "row"), "duplicate_key", "1991")
  expect_error_code(pd_draws("s", keys, replace(values, 2, NA), "row"), "invalid_draws", "1992")
  expect_error_code(pd_draws("s", keys, data.frame(a = "x", b = "y"), "row"), "invalid_argument", "values")
  expect_error_code(pd_draws("s", keys, values, "row", scope = "all"), "invalid_argument", "scope")
})

test_that("summary reports each row's mean", {
  table <- summary(score_draws)
  expect_equal(table$mean, rowMeans(simulated$values))
  expect_identical(table$country[11], "Canada")
})

test_that("draws round-trip through the posterior package", {
  converted <- posterior::as_draws_df(score_draws)
  expect_identical(converted[["score[20_1992]"]], simulated$values[12, ])
  expect_identical(pd_draws("score", score_draws$keys, converted, "row")$values, simulated$values)
})

test_that("pooling pd_mids with mice equals the composition method", {
  incomplete <- transform(data, ccode = replace(ccode, 3, NA), x = replace(x, 7, NA))
  incomplete <- suppressWarnings(attach_score(incomplete))
  mids <- pd_mids(incomplete, m = 5)
  expect_identical(mice::complete(mids, 5)$score, replace(simulated$values[, 33], 3, NA))
  expect_identical(mice::complete(mids, 5)$x, incomplete$x)
  pooled <- mice::pool(with(mids, lm(y ~ score + x)))$pooled
  fit <- fit_quietly(incomplete, \(d) lm(y ~ score + x, d), method = "composition", draws = 5)
  expect_equal(unname(coef(fit)), pooled$estimate)
  expect_equal(unname(diag(vcov(fit))), pooled$t)
  expect_equal(unname(fit$df), pooled$df)
})

test_that("draws evicted from the cache are sent again", {
  for (i in 1:9) summary(pd_draws("other", score_draws$keys[1:2, ], matrix(i + 1:4, 2), "row"))
  expect_lte(length(bridge$objects), MAX_CACHED_OBJECTS)
  expect_identical(pd_draw(panel, 2)$score, simulated$values[, 2])
})
