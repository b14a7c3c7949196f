#' Effects on the scale of the outcome
#'
#' `pd_average_slopes` gives the expected outcome's slope in each variable, averaged over the
#' model's rows. A dummy gets the change from 0 to 1, and a factor the change from its first level.
#' `pd_contrast` gives the average change between two values of a variable, and
#' `pd_average_predictions` the expected outcome itself. These need a fit from [pd_regress()].
#' `pd_slope` gives the slope of the linear predictor at chosen values, for any fit.
#'
#' The intervals include the uncertainty of the calibration. A score that you choose is taken as the
#' true one, and a row with its own score is averaged over its residual error.
#'
#' \pkg{marginaleffects}' `avg_slopes`, `predictions`, `hypotheses` and their relatives also take a
#' fit. Their intervals use the normal distribution unless you give `df`. They stop with an error
#' where they would disagree with these functions, as for a variable that enters only as `d(x)`.
#'
#' @param fit What [pd_regress()] returned.
#' @param variables,variable Columns, or a formula's variables such as `"log(gdp)"`.
#' @param values Two or more. Each later one is compared with the first.
#' @param at A named list of values of variables. Each combination of them gets a row.
#' @param by Columns of the panel. Each group of rows gets its own average.
#' @param type `"response"`, such as a probability, or `"link"`, the linear predictor.
#' @param weights A column that weights the average.
#' @param level The confidence level.
#' @return A data frame with the columns of `at` and `by`, and those of `broom::tidy`.
#' @examples
#' # Savings rates in 1960-1970, from R's datasets package
#' savings <- data.frame(LifeCycleSavings, country = rownames(LifeCycleSavings), year = 1965)
#' panel <- pd_attach(savings, "democracy", country = "country", system = "name")
#' fit <- pd_regress(sr ~ democracy * ddpi + pop15, panel)
#' pd_average_slopes(fit)
#' pd_contrast(fit, "democracy", c(0.1, 0.9), at = list(ddpi = c(2, 5)))
#' @export
pd_average_slopes <- function(fit, variables = NULL, at = NULL, by = NULL, type = "response",
                              weights = NULL, level = 0.95) {
  variables <- as.list(check_string(variables, "variables", multiple = TRUE, optional = TRUE))
  query_average(fit, "average_slopes", at, by, type, weights, level, variables = variables)
}

#' @rdname pd_average_slopes
#' @export
pd_contrast <- function(fit, variable, values, at = NULL, by = NULL, type = "response",
                        weights = NULL, level = 0.95) {
  query_average(
    fit, "contrast", at, by, type, weights, level,
    variable = check_string(variable, "variable"), values = check_grid(list(values = values))[[1]]
  )
}

#' @rdname pd_average_slopes
#' @export
pd_average_predictions <- function(fit, at = NULL, by = NULL, type = "response", weights = NULL,
                                   level = 0.95) {
  query_average(fit, "average_predictions", at, by, type, weights, level)
}

#' @rdname pd_average_slopes
#' @export
pd_slope <- function(fit, variable, at = NULL, level = 0.95) {
  query_table(
    fit, "marginal_effect",
    variable = check_string(variable, "variable"), at = check_grid(at), level = check_level(level)
  )
}

query_average <- function(fit, method, at, by, type, weights, level, ...) {
  by <- check_column_names(by, "by")
  weights <- check_string(check_column_names(weights, "weights"), "weights", optional = TRUE)
  query_table(
    fit, method, ...,
    at = check_grid(at), by = as.list(by), scale = check_type(type), weights = weights,
    level = check_level(level), columns = c(by, weights)
  )
}

# Validates the argument `at`.
check_grid <- function(at) {
  grid <- lapply(at, function(values) if (is.factor(values)) as.character(values) else values)
  if (!length(grid)) {
    return(NULL)
  }
  is_valid <- function(values) is.vector(values) && is.atomic(values) && !anyNA(values)
  if (is.null(names(grid)) || !all(vapply(grid, is_valid, NA))) {
    reject_argument("at", "non-missing values named by column, such as list(z = c(0, 1))", at)
  }
  lapply(grid, function(values) unname(if (is.character(values)) encode_utf8(values) else values))
}

check_type <- function(type) {
  if (!check_string(type, "type") %in% c("response", "link")) {
    reject_argument("type", "\"response\" or \"link\"", type)
  }
  type
}

#' Predict the outcome
#'
#' @inheritParams pd_average_slopes
#' @param object What [pd_regress()] returned.
#' @param newdata A data frame with the model's columns, or a panel. By default, the model's rows.
#' @param at A named list with one value for each of some variables, to be used in every row.
#' @param interval `"none"` or `"confidence"`. A model with fixed effects has no intervals for
#'   single rows; see [pd_average_predictions()].
#' @param ... No other argument is accepted.
#' @return The expected outcome of each row. With an interval, a data frame of `estimate`,
#'   `std.error`, `conf.low` and `conf.high`.
#' @examples
#' # Savings rates in 1960-1970, from R's datasets package
#' savings <- data.frame(LifeCycleSavings, country = rownames(LifeCycleSavings), year = 1965)
#' panel <- pd_attach(savings, "democracy", country = "country", system = "name")
#' fit <- pd_regress(sr ~ democracy * ddpi + pop15, panel)
#' predict(fit, data.frame(democracy = 0:1, ddpi = 3, pop15 = 35), interval = "confidence")
#' @export
predict.pd_fit <- function(object, newdata = NULL, type = "response",
                           interval = c("none", "confidence"), level = 0.95, at = NULL, ...) {
  reject_extra_arguments("predict()", ...)
  has_interval <- check_choice(interval, "interval", c("none", "confidence")) != "none"
  table <- unpack_tidy_table(query_fit(
    object, "predict_rows",
    newdata = if (!is.null(newdata)) pack_newdata(object, newdata), at = check_grid(at),
    scale = check_type(type), level = if (has_interval) check_level(level)
  ))
  if (has_interval) table else table$estimate
}

pack_newdata <- function(fit, data) {
  check_data_frame(data, "newdata")
  is_expression <- grepl("(", names(data), fixed = TRUE) # a column such as log(gdp)
  columns <- names(data)[names(data) %in% fit$job$used | is_expression]
  attachment <- attr(data, "probdem")
  if (!is.null(attachment) && all(get_attachment_keys(attachment) %in% names(data))) {
    pack_panel(data, columns)
  } else {
    list(columns = pack_table(data, columns))
  }
}

#' Combinations and tests of coefficients
#'
#' `pd_hypothesis` gives functions of the coefficients, such as a long-run effect, each with its
#' interval. `pd_combine` gives a weighted sum. `pd_wald` tests several hypotheses at once.
#'
#' @param fit What [pd_regress()] or [pd_fit()] returned.
#' @param hypotheses Arithmetic on the terms' names, as text, or equations, which give their left
#'   side minus their right. A name with spaces or brackets goes in backticks.
#' @param weights Numbers named by terms.
#' @param level The confidence level.
#' @return A data frame with the columns of `broom::tidy`. `pd_wald` returns one row, with the F
#'   `statistic`, `df1`, `df2` and `p.value`.
#' @examples
#' # Savings rates in 1960-1970, from R's datasets package
#' savings <- data.frame(LifeCycleSavings, country = rownames(LifeCycleSavings), year = 1965)
#' panel <- pd_attach(savings, "democracy", country = "country", system = "name")
#' fit <- pd_regress(sr ~ democracy * ddpi + pop15, panel)
#' pd_hypothesis(fit, "democracy / pop15")
#' pd_combine(fit, c(democracy = 1, "democracy:ddpi" = 2))
#' pd_wald(fit, c("democracy", "democracy:ddpi"))
#' @export
pd_hypothesis <- function(fit, hypotheses, level = 0.95) {
  hypotheses <- as.list(check_string(hypotheses, "hypotheses", multiple = TRUE))
  query_table(fit, "hypothesis", expressions = hypotheses, level = check_level(level))
}

#' @rdname pd_hypothesis
#' @export
pd_wald <- function(fit, hypotheses) {
  hypotheses <- as.list(check_string(hypotheses, "hypotheses", multiple = TRUE))
  query_table(fit, "wald", hypotheses = hypotheses)
}

#' @rdname pd_hypothesis
#' @export
pd_combine <- function(fit, weights, level = 0.95) {
  terms <- names(weights)
  if (!is.numeric(weights) || is.null(terms) || anyDuplicated(terms) || !all(is.finite(weights))) {
    expected <- "finite numbers named by term, such as c(x = 1, \"x:z\" = 2)"
    reject_argument("weights", expected, weights)
  }
  weights <- stats::setNames(as.list(as.double(weights)), encode_utf8(terms))
  query_table(fit, "linear_combination", weights = weights, level = check_level(level))
}
