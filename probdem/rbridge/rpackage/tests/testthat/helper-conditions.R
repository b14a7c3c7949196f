# Expectations on a condition's code, and on values that its message must name.

expect_condition_code <- function(condition, code, values) {
  expect_identical(condition$code, code, info = conditionMessage(condition))
  for (value in values) expect_match(conditionMessage(condition), value, fixed = TRUE)
  invisible(condition)
}

expect_error_code <- function(expression, code, values = NULL, kind = "input") {
  error <- expect_error(expression, class = sprintf("probdem_%s_error", kind))
  expect_s3_class(error, "probdem_error")
  expect_condition_code(error, code, values)
}

expect_warning_code <- function(expression, code, values = NULL) {
  expect_condition_code(expect_warning(expression, class = "probdem_warning"), code, values)
}
