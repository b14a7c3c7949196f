# Argument validation. Each `check_*` function returns its argument in the form sent to Python.

# A longer character vector is assumed to be a column's values, as in `cluster = data$region`.
MAX_COLUMN_NAMES <- 8

reject_argument <- function(name, expected, value) {
  raise_error(
    name, " must be ", expected, "; got ", describe_value(value), ".",
    code = "invalid_argument"
  )
}

describe_value <- function(value) {
  is_short <- is.null(value) || (is.atomic(value) && length(value) <= 3)
  if (is_short) deparse1(as.vector(value)) else paste("an object of class", class(value)[1])
}

check_string <- function(value, name, multiple = FALSE, optional = FALSE) {
  if (optional && is.null(value)) {
    return(NULL)
  }
  if (!is.character(value) || anyNA(value) || (length(value) != 1 && !multiple)) {
    reject_argument(name, if (multiple) "a character vector" else "a single string", value)
  }
  encode_utf8(as.vector(value))
}

check_number <- function(value, name, multiple = FALSE) {
  if (is.null(value)) {
    return(NULL)
  }
  if (!is.numeric(value) || anyNA(value) || (length(value) != 1 && !multiple)) {
    reject_argument(name, if (multiple) "a numeric vector" else "a single number", value)
  }
  as.double(value)
}

check_flag <- function(value, name) {
  if (!isTRUE(value) && !isFALSE(value)) reject_argument(name, "TRUE or FALSE", value)
  value
}

check_choice <- function(value, name, choices) {
  force(value)
  tryCatch(match.arg(value, choices), error = function(error) {
    reject_argument(name, paste("one of", format_list(dQuote(choices, FALSE))), value)
  })
}

check_level <- function(level) {
  if (!isTRUE(check_number(level, "level") > 0 && level < 1)) {
    reject_argument("level", "between 0 and 1, such as 0.95", level)
  }
  as.double(level)
}

check_data_frame <- function(value, name) {
  if (!is.data.frame(value)) reject_argument(name, "a data frame", value)
  value
}

# Accepts a character vector or a one-sided formula.
check_column_names <- function(value, name) {
  value <- tryCatch(value, error = function(error) {
    raise_error(
      name, " must be quoted column names or a formula, such as \"a\" or ~ a: ",
      conditionMessage(error), ".",
      code = "invalid_argument"
    )
  })
  if (inherits(value, "formula")) {
    if (length(value) != 2 || length(setdiff(all.names(value), c("~", "+", all.vars(value))))) {
      raise_error(
        name, " must be column names joined by +, such as ~ a + b; got ", deparse1(value), ".",
        code = "invalid_argument"
      )
    }
    value <- all.vars(value)
  }
  if (length(value) > MAX_COLUMN_NAMES || is.numeric(value) || is.factor(value)) {
    reject_argument(name, "the names of columns, not their values", value)
  }
  check_string(value, name, multiple = TRUE, optional = TRUE)
}

# S3 methods must accept `...`, where a misspelled argument would be ignored silently.
reject_extra_arguments <- function(caller, ...) {
  if (...length()) {
    name <- c(...names(), "")[1]
    argument <- if (nzchar(name)) paste("the argument", name) else "further positional arguments"
    raise_error(caller, " does not accept ", argument, ".", code = "unknown_argument")
  }
}
