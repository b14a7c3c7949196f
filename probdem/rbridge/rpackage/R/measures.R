#' Other people's measures
#'
#' `pd_from_summary` makes a measure from each row's mean, with its standard deviation or its bounds.
#' `pd_from_table` makes one from real draws or imputations. Either works wherever a measure does.
#'
#' The right correction depends on `kind` and `persistence`. Whichever is not stated, a calibrated
#' fit's intervals are the union over its plausible range, which [pd_sensitivity()] shows. Real draws
#' whose errors are linked across years need neither.
#'
#' @param name The measure's name in formulas.
#' @param table A data frame. Rows without a score, a country or a year are skipped. `pd_from_table`
#'   also takes a list with a data frame for each draw.
#' @param mean,sd The columns of means and of standard deviations or standard errors.
#' @param lower,upper,level In place of `sd`, the columns of each row's bounds, and the probability
#'   between them, such as 0.9.
#' @param country,system,year As in [pd_attach()].
#' @param kind `"dynamic"`, a posterior from a model that links a country's years; `"independent"`,
#'   one from a model that takes years as independent; or `"classical"`, an estimate that is the true
#'   value plus error.
#' @param persistence The correlation of a country's errors in neighbouring years, from 0 to 1. For
#'   `"independent"`, it is that of the errors in the data behind the measure.
#' @param scale The lowest and highest possible values, such as `c(0, 1)` or `c(0, Inf)`.
#' @param inputs Columns of the table that the measure was built from, so that a control which
#'   repeats one is detected.
#' @param input_sources A named character vector: the source that coded each input.
#' @param filtered_mean For a dynamic measure, the column of means given only the evidence up to each
#'   year. With it, a lagged score does not reflect later events.
#' @param date The day that a row describes: `"31 December"` or `"1 January"`.
#' @param draws,seed How many draws to make, and the seed that fixes them together with the name.
#' @return A `pd_draws` object, as from [pd_load()].
#' @examples
#' scores <- summary(pd_load("eca"))
#' measure <- pd_from_summary(
#'   "score", scores,
#'   mean = "mean", sd = "sd", country = "cow", system = "cow", kind = "dynamic", scale = c(0, 1)
#' )
#' measure
#' @export
pd_from_summary <- function(name, table, mean, sd = NULL, country, system, year = "year",
                            lower = NULL, upper = NULL, level = NULL, kind = NULL,
                            persistence = NULL, scale = NULL, inputs = NULL, date = "31 December",
                            draws = 200, seed = 0, input_sources = NULL, filtered_mean = NULL) {
  if (missing(mean)) {
    raise_error("mean is required, as in mean = \"theta_mean\".", code = "missing_argument")
  }
  if (is.numeric(lower) || is.numeric(upper)) {
    raise_error(
      "lower and upper must be column names. Specify the limits of the scale as scale = c(0, 1).",
      code = "invalid_argument"
    )
  }
  columns <- list(mean = mean, sd = sd, lower = lower, upper = upper, filtered_mean = filtered_mean)
  columns <- Map(check_string, columns, names(columns), optional = TRUE)
  numbers <- list(level = level, draws = draws, seed = seed)
  build_measure("from_summary", c(
    build_table_options(name, table, columns, country, system, year, kind, persistence, inputs, date),
    columns,
    Map(check_number, numbers, names(numbers)),
    list(input_sources = pack_input_sources(input_sources)),
    list(scale = if (!is.null(scale)) pack_numbers(check_number(scale, "scale", multiple = TRUE)))
  ))
}

#' @rdname pd_from_summary
#' @param values In wide form, the names of the draws' columns, or a pattern such as
#'   `"_*_gini_disp"`. In long form, or for a list of data frames, the one column of values.
#' @param draw In long form, the column that numbers the draws.
#' @param error As in [pd_draws()].
#' @export
pd_from_table <- function(name, table, values, draw = NULL, country, system, year = "year",
                          kind = NULL, persistence = NULL, error = "row", inputs = NULL,
                          date = "31 December", input_sources = NULL, filtered_mean = NULL) {
  if (missing(values)) {
    raise_error("values is required, as in values = \"gini_*\".", code = "missing_argument")
  }
  values <- check_string(values, "values", multiple = TRUE)
  if (!is.data.frame(table) && is.list(table) && all(vapply(table, is.data.frame, NA))) {
    draw <- ".draw"
    add_draw_number <- function(draw_table, number) cbind(draw_table, .draw = number)
    table <- do.call(rbind, Map(add_draw_number, table, seq_along(table)))
  }
  draw <- check_string(draw, "draw", optional = TRUE)
  filtered_mean <- check_string(filtered_mean, "filtered_mean", optional = TRUE)
  # Python applies the pattern. glob2rx() has no character classes, so this selects a superset.
  pattern <- utils::glob2rx(gsub("\\[[^]]+\\]", "*", values[1]))
  matches <- if (length(values) == 1) grep(pattern, names(table), value = TRUE)
  columns <- c(if (length(matches)) matches else values, draw, filtered_mean)
  build_measure("from_table", c(
    build_table_options(name, table, columns, country, system, year, kind, persistence, inputs, date),
    list(
      values = if (length(values) == 1) values else as.list(values),
      draw = draw, error = check_string(error, "error"), filtered_mean = filtered_mean,
      input_sources = pack_input_sources(input_sources)
    )
  ))
}

build_table_options <- function(name, table, columns, country, system, year, kind, persistence,
                                inputs, date) {
  check_data_frame(table, "table")
  if (missing(country) || missing(system)) {
    raise_error(
      "country and system are required, as in country = \"ccode\", system = \"cow\".",
      code = "missing_argument"
    )
  }
  strings <- list(name = name, country = country, system = system, year = year, date = date)
  strings <- Map(check_string, strings, names(strings))
  inputs <- check_string(inputs, "inputs", multiple = TRUE, optional = TRUE)
  c(strings, list(
    table = pack_keys(table, c(strings$country, strings$year, unlist(columns), inputs)),
    kind = check_string(kind, "kind", optional = TRUE),
    persistence = check_number(persistence, "persistence"),
    inputs = as.list(inputs)
  ))
}

# The draws alone do not determine the correction, so a measure stores the request that built it.
# Saved measures contain that element, `recipe`, and its operation's name.
build_measure <- function(operation, arguments, source = NULL) {
  request <- list(operation = operation, arguments = arguments, source = source)
  response <- send_measure_request(request)
  draws <- unpack_draws(response, source$origin$source)
  draws$recipe <- request
  register_object(response$token, draws)
  draws
}

send_measure_request <- function(request) {
  token <- if (!is.null(request$source)) list(token = get_draws_token(request$source))
  do.call(call_python, c(list(request$operation), token, request$arguments))
}

# Returns a new token for a measure that Python does not hold, as after readRDS().
rebuild_measure <- function(draws) {
  response <- send_measure_request(draws$recipe)
  rebuilt <- unpack_draws(response)
  fields <- c("name", "keys", "error", "inputs", "posterior", "date", "scope")
  is_unchanged <- identical(unclass(rebuilt)[fields], unclass(draws)[fields]) &&
    isTRUE(all.equal(rebuilt$values, draws$values)) &&
    isTRUE(all.equal(rebuilt$filtered_mean, draws$filtered_mean))
  if (!is_unchanged) {
    raise_error(
      "The measure ", rebuilt$name, " was modified after it was created. Create it again from a ",
      "modified table or options, or pass your own draws to pd_draws().",
      code = "modified_measure"
    )
  }
  response$token
}

#' A score's change, averages and stock
#'
#' Each makes a new measure within every draw, which is attached and corrected like any other. It
#' keeps its source's inputs and citation. Years are calendar years, so gaps are respected.
#'
#' `pd_moving_average` covers a row's own year and those just before it. `pd_period_average` gives
#' every year of a fixed period that period's average. `pd_stock` sums a country's scores so far,
#' each of which loses a share of itself every year; a year without a score adds nothing.
#'
#' @param measure A published measure's name, or a `pd_draws` object.
#' @param years The lag of a change, or the length of a window or a period.
#' @param name The new measure's name; by default such as `eca_change`, `eca_change5`, `eca_ma5`,
#'   `eca_period5`, `eca_country_mean` or `eca_stock`.
#' @param min_years How many of the years must have a score; by default, all.
#' @param start The first year of any one period. By default, periods start in the years that are
#'   multiples of `years`.
#' @param first,last The years to average over; by default, all.
#' @param depreciation The share lost each year.
#' @return A `pd_draws` object, as from [pd_load()].
#' @examples
#' data <- data.frame(country = c("China", "Cuba"), year = 1985)
#' pd_attach(data, pd_moving_average("eca", 5), country = "country", system = "name")
#' @export
pd_change <- function(measure, years = 1, name = NULL) {
  derive_measure(measure, "change", name, years = years)
}

#' @rdname pd_change
#' @export
pd_moving_average <- function(measure, years, min_years = NULL, name = NULL) {
  derive_measure(measure, "moving_average", name, years = years, min_years = min_years)
}

#' @rdname pd_change
#' @export
pd_period_average <- function(measure, years, start = 0, min_years = NULL, name = NULL) {
  derive_measure(measure, "period_average", name, years = years, start = start, min_years = min_years)
}

#' @rdname pd_change
#' @export
pd_country_mean <- function(measure, first = NULL, last = NULL, name = NULL) {
  derive_measure(measure, "country_mean", name, first = first, last = last)
}

#' @rdname pd_change
#' @export
pd_stock <- function(measure, depreciation = 0.01, name = NULL) {
  derive_measure(measure, "stock", name, depreciation = depreciation)
}

check_measure <- function(measure) {
  if (is.character(measure)) measure <- pd_load(measure)
  if (!inherits(measure, "pd_draws")) {
    reject_argument("measure", "a name, such as \"eca\", or a pd_draws object", measure)
  }
  measure
}

derive_measure <- function(measure, operator, name, ...) {
  measure <- check_measure(measure)
  options <- Map(check_number, list(...), ...names())
  name <- check_string(name, "name", optional = TRUE)
  build_measure("derive", c(list(operator = operator, name = name), options), measure)
}
