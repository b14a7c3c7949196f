data <- withr::with_seed(1, {
  data <- expand.grid(year = 2000:2015, unit = 1:60)
  data$onset <- c(2004, 2007, 2010, 9999)[data$unit %% 4 + 1]
  data$known <- as.numeric(data$year >= data$onset)
  transform(data, y = known * (2012 - onset) + rnorm(960), z = rexp(960), w = runif(960, 1, 3))
})
treated <- pd_draws("treated", data[c("unit", "year")], cbind(data$known, data$known), error = "row")
panel <- pd_attach(data, treated, country = "unit", system = "unit")

test_that("known dates give the estimates of sunab", {
  fit <- pd_fit_event_study("y", panel, horizons = -10:11, controls = ~ log(z), weights = "w")
  expected <- fixest::feols(y ~ log(z) + sunab(onset, year) | unit + year, data, weights = ~w)
  expect_equal(unname(coef(fit)), unname(coef(expected)[-1]), tolerance = 1e-6)
  expect_equal(pd_average_effect(fit)$estimate, aggregate(expected, "att")[1, 1], tolerance = 1e-6)
})

test_that("an event study has the methods of a fit, also after it is saved", {
  fit <- pd_fit_event_study("y", panel, "known", c(2, -3:1), subset = unit > 8)
  expect_identical(nobs(fit), 52L * 16L)
  expect_identical(generics::tidy(fit)$horizon, c(-3L, -2L, 0L, 1L, 2L))
  bridge$objects <- list()
  expect_identical(pd_test_pretrend(fit), pd_wald(fit, c("lead3", "lead2")))
  withr::local_pdf(NULL)
  expect_equal(plot(fit)$conf.low, unname(confint(fit)[, 1]))
  expect_false(identical(vcov(fit, cluster = ~ unit + year), vcov(fit)))
  expect_error_code(vcov(fit, vcov = "iid"), "unsupported_covariance")
  expect_error_code(update(fit, horizons = 0:30), "horizon_out_of_range", "12", kind = "estimation")
})
