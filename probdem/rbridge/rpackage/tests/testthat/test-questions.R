visegrad <- pd_select(pd_load("democracy", "2.0.0"), c("Poland", "Hungary"), 1985:2020)
get_row_draws <- function(cow, year) {
  visegrad$values[visegrad$keys$cow == cow & visegrad$keys$year == year, ]
}

test_that("draws convert to tables and to rvar, and plot", {
  expect_identical(pd_select(pd_load("democracy", "2.0.0"), c(290, 310), 1985:2020)$values, visegrad$values)
  expect_identical(pd_select(visegrad, "POL", 2020, "iso3")$values[1, ], get_row_draws(290, 2020))
  long <- as.data.frame(visegrad)
  expect_identical(long$value[long$cow == 310 & long$year == 2000], get_row_draws(310, 2000))
  expect_identical(pd_to_frame(visegrad, "wide")$draw_3, visegrad$values[, 3])
  expect_equal(mean(pd_to_frame(visegrad, "rvar")$value), rowMeans(visegrad$values))
  expect_equal(summary(visegrad, level = 0.9)$conf_low, summary(visegrad)$q05)
  withr::local_pdf(NULL)
  expect_equal(plot(visegrad)$mean, rowMeans(visegrad$values))
  expect_error_code(plot(pd_load("democracy")), "invalid_argument")
  expect_error_code(pd_select(visegrad, "Atlantis"), "unknown_state", "Atlantis")
})

test_that("changes, ranks and averages are computed within each draw", {
  changes <- pd_compare_years(visegrad, 2010, 2020)
  expected <- mean(get_row_draws(290, 2020) < get_row_draws(290, 2010))
  expect_equal(changes$p_decrease[changes$cow == 290], expected)
  expect_equal(sum(pd_rank_units(visegrad, 2020, top = 1)$p_top), 1)

  expected <- 0.75 * get_row_draws(290, 2020) + 0.25 * get_row_draws(310, 2020)
  table <- data.frame(iso3 = c("POL", "HUN"), region = factor("East"), population = c(3L, 1L))
  for (average in list(
    pd_average_groups(visegrad, table, "population"),
    pd_average_groups(visegrad, list(East = c(290, 310)), c("290" = 3, "310" = 1)),
    pd_average_groups(visegrad, c(Poland = "East", Hungary = "East"), table[-2]),
    pd_average_groups(visegrad, rep("East", 72), ifelse(visegrad$keys$cow == 290, 3, 1))
  )) {
    expect_equal(average$values[average$keys$year == 2020, ], expected)
  }
  data <- data.frame(region = "East", year = 1985:2020, y = 2 * rowMeans(average$values) + sin(1:36) / 100)
  panel <- pd_attach(data, average, country = "region", system = "unit")
  expect_equal(coef(pd_regress(y ~ democracy_average, panel, cluster = NULL))[[2]], 2, tolerance = 0.05)
})

test_that("an R function transforms each series, also after Python has released the result", {
  totals <- pd_transform_series(visegrad, function(series) apply(series, 2, cumsum), name = "total")
  expect_equal(totals$values, pd_stock(visegrad, 0)$values)
  expect_identical(totals$origin$sha256, visegrad$origin$sha256)
  bridge$objects <- list()
  expect_equal(summary(totals)$mean, rowMeans(totals$values))
  mask_early_years <- function(series, years) series * ifelse(years < 2020, NA, 1)
  expect_equal(nrow(pd_transform_series(visegrad, mask_early_years, with_years = TRUE)$keys), 2)
  expect_error_code(pd_transform_series(visegrad, cumsum), "invalid_series_output", "(36, 1000)")
  expect_error_code(pd_transform_series(visegrad, as.character), "invalid_series_output")
  expect_error_code(pd_transform_series(visegrad, function(x) stop("no")), "series_function_failed")
  published <- pd_from_summary("s", summary(visegrad), "mean", "sd", country = "cow", system = "cow")
  expect_error_code(pd_transform_series(published, abs), "unsupported_operation")
})

test_that("a transition has a probability in each year", {
  table <- summary(pd_derive_transition(visegrad, 0.3, name = "treated"))
  poland <- table[table$cow == 290, ]
  expect_equal(cumsum(poland$p_transition), poland$mean)
  expect_gt(sum(poland$p_transition), 0.9)
})
