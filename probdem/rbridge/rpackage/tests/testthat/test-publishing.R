keys <- data.frame(unit = LETTERS[1:8], year = 1981)

publish_measures <- function(measures, directory, ...) {
  pd_publish_release(
    "0.1.0", measures, directory,
    name = "mine", title = "Coaching", authors = person("Asha", "Rao"), license = "CC-BY-4.0", ...
  )
}

test_that("pd_from_posterior reads every format of posterior", {
  draws <- posterior::example_draws()
  expected <- unname(t(matrix(posterior::subset_draws(draws, "theta"), ncol = 8)))
  rvars <- posterior::as_draws_rvars(draws)
  formats <- list(draws, posterior::as_draws_df(draws), posterior::as_draws_list(draws), rvars, rvars$theta)
  for (format in formats) {
    expect_equal(pd_from_posterior("mine", keys, format, "theta", "row")$values, expected)
  }
  expect_error_code(pd_from_posterior("mine", keys, draws, error = "row"), "unknown_variable", "theta")
  expect_error_code(pd_from_posterior("mine", keys, draws, "theta"), "missing_argument", "error")
  expect_error_code(pd_from_posterior("mine", keys, sum, "theta", "row"), "invalid_argument", "posterior")
})

test_that("a matrix is matched by index, and files are not needed again", {
  path <- withr::local_tempfile(lines = c("theta.1.1,theta.2.1,theta.1.2,theta.2.2", "1,2,3,4", "5,6,7,8"))
  indexed <- data.frame(ccode = c(2, 20), year = 2000, i = 1:2, t = 2:1)
  draws <- pd_from_posterior("theta", indexed, path, error = "row", index = c("i", "t"), system = "cow")
  expect_equal(draws$values, rbind(c(3, 7), c(2, 6)))
  unlink(path)
  bridge$objects <- list()
  expect_equal(summary(draws)$mean, c(5, 4))
})

test_that("a release has the user's name, and is never replaced", {
  directory <- withr::local_tempdir()
  measures <- lapply(paste0("mine", 1:10), function(name) { # more than MAX_CACHED_OBJECTS
    pd_from_posterior(
      name, keys, posterior::example_draws(), "theta", "row",
      inputs = data.frame(sat = 1:8), input_sources = c(sat = "ETS"), filtered_mean = 8:1
    )
  })
  release <- publish_measures(measures, directory, labels = c(sat = "SAT score"))
  loaded <- pd_load("mine1", source = release)
  expect_equal(loaded$values, measures[[1]]$values, tolerance = 0.005)
  expect_equal(summary(loaded)$filtered_mean, 8:1)
  expect_match(loaded$origin$citation, "^Asha Rao \\(")
  expect_error_code(publish_measures(loaded, directory), "file_exists", "0.1.0", kind = "release")
  expect_error_code(publish_measures("eca", directory), "invalid_argument", "measures")
  expect_error_code(pd_publish_release("0.2.0", loaded, directory), "missing_argument", "license")
})

test_that("a measure of units is attached beside a measure of states", {
  data <- cbind(keys, ccode = c(750, 710))
  mine <- pd_from_posterior("mine", keys, posterior::example_draws(), "theta", "row")
  democracy <- pd_expand_to_units("democracy", data, "unit", "ccode", "cow")
  panel <- pd_attach(data, list(mine, democracy), country = "unit", system = "unit")
  expect_equal(panel$democracy, pd_attach(data, "democracy", country = "ccode", system = "cow")$democracy)
  expect_equal(panel$mine, rowMeans(mine$values))
})
