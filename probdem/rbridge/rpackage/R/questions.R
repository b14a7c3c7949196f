#' Changes, ranks and group averages
#'
#' Each is computed within every joint draw, so its interval reflects the errors that years and
#' units share.
#'
#' @param measure A published measure's name, or a `pd_draws` object.
#' @param first,last,year Years.
#' @param level The probability of the credible interval.
#' @param top `p_top` is the probability of being among this many highest units.
#' @return `pd_compare_years` has a row per unit with a score in both years: its key, `country`, the
#'   mean `change`, `conf_low`, `conf_high`, `p_decrease`, `p_increase` and `p_tie`. A tie, as
#'   between rounded scores, is neither a decrease nor an increase.
#'
#'   `pd_rank_units` has the key, `country`, the median `rank`, `conf_low`, `conf_high`, `mean_rank`
#'   and `p_top`. The highest score has rank 1, and tied units share their ranks equally.
#'
#'   `pd_average_groups` returns a `pd_draws` object, which a regression can use.
#' @examples
#' subset(pd_compare_years("democracy", 2010, 2020), country == "Poland")
#' head(pd_rank_units("eca", 1995))
#' plot(pd_average_groups("democracy", list(Baltic = c("Estonia", "Latvia", "Lithuania"))))
#' @export
pd_compare_years <- function(measure, first, last, level = 0.95) {
  unpack_table(call_python(
    "compare_years",
    token = get_draws_token(check_measure(measure)), first = check_number(first, "first"),
    last = check_number(last, "last"), level = check_level(level)
  ))
}

#' @rdname pd_compare_years
#' @export
pd_rank_units <- function(measure, year, top = 10, level = 0.95) {
  unpack_table(call_python(
    "rank_units",
    token = get_draws_token(check_measure(measure)), year = check_number(year, "year"),
    top = check_number(top, "top"), level = check_level(level)
  ))
}

#' @rdname pd_compare_years
#' @param groups A named list of each group's units; a vector of groups named by unit; a data frame
#'   with a column of units, optionally `year`, and a column of groups; or a label per row of the
#'   measure's keys. Units without a group are omitted.
#' @param weights Such as population, in the same forms, or the name of a further column of the data
#'   frame `groups`. A member without a weight is omitted, with a warning.
#' @param system The system of the units' codes, as in [pd_select()]. A data frame's column of units
#'   is the one named after a system, such as `iso3`, or else its first.
#' @param output `"groups"` gives a row per group and year, to attach with `system = "unit"`.
#'   `"members"` gives each member its group's average, and `"peers"` the average of the other
#'   members; these attach by country.
#' @param name The new measure's name; by default such as `democracy_average`.
#' @export
pd_average_groups <- function(measure, groups, weights = NULL, system = NULL,
                              output = c("groups", "members", "peers"), name = NULL) {
  is_column_name <- is.character(weights) && length(weights) == 1
  if (!is.null(weights) && !is_column_name) weights <- pack_row_values(weights, "weights")
  arguments <- list(
    groups = pack_row_values(groups, "groups"), weights = weights,
    system = check_string(system, "system", optional = TRUE),
    output = check_choice(output, "output", c("groups", "members", "peers")),
    name = check_string(name, "name", optional = TRUE)
  )
  build_measure("average_groups", arguments, check_measure(measure))
}

pack_row_values <- function(values, name) {
  is_per_row <- is.null(names(values))
  if (is.null(values) || (is_per_row && !is.atomic(values))) {
    reject_argument(name, "a data frame, a named list or a vector", values)
  }
  table <- if (is.data.frame(values)) {
    values
  } else if (is_per_row) {
    list2DF(list(value = values))
  } else if (is.list(values) && name == "groups") {
    list2DF(list(code = unlist(values, use.names = FALSE), value = rep(names(values), lengths(values))))
  } else {
    list2DF(list(code = names(values), value = unlist(values, use.names = FALSE)))
  }
  list(table = pack_table(table), is_per_row = is_per_row)
}

#' Functions of each unit's series, and lasting transitions
#'
#' Each makes a new measure within every draw, which keeps its source's inputs and citation, and is
#' attached and corrected like any other.
#'
#' `pd_derive_transition` gives a 0/1 treatment that is 1 from a unit's first lasting transition. A
#' spell on one side of `threshold` is lasting if it has `min_years` consecutive years. A transition
#' is the start of a lasting spell on the far side, by a unit that was on the near side. After a
#' lasting spell on the far side, only a lasting one on the near side counts. A unit that is never
#' on the near side is 1 throughout.
#'
#' @inheritParams pd_compare_years
#' @param fun Takes a matrix with a row per scored year of one unit, in order, and a column per
#'   draw. It returns a matrix of that shape, and must treat each column separately. A row that is
#'   `NA` in every draw is dropped.
#' @param name The new measure's name; by default such as `democracy_transformed` or
#'   `democracy_transition`.
#' @param with_years Whether `fun` takes the rows' years as a second argument. They are not
#'   consecutive where a unit has a gap.
#' @return A `pd_draws` object. The `summary` of a transition has `p_transition`, the probability
#'   that the first transition is in that year.
#' @examples
#' spain <- pd_select("democracy", "Spain")
#' pd_transform_series(spain, function(series) apply(series, 2, cummax), name = "peak")
#' subset(summary(pd_derive_transition(spain)), p_transition > 0.05)
#' @export
pd_transform_series <- function(measure, fun, name = NULL, with_years = FALSE) {
  measure <- check_measure(measure)
  if (!is.function(fun)) reject_argument("fun", "a function of a matrix of years x draws", fun)
  name <- check_string(name, "name", optional = TRUE)
  series_rows <- call_python(
    "list_series_rows",
    token = get_draws_token(measure), with_years = check_flag(with_years, "with_years")
  )
  outputs <- lapply(series_rows, transform_unit_series, measure, fun, with_years)
  build_measure("transform_series", list(outputs = outputs, name = name), measure)
}

# Returns a matrix, whose shape and values Python validates.
transform_unit_series <- function(rows, measure, fun, with_years) {
  series <- measure$values[rows, , drop = FALSE]
  unit <- paste(names(measure$keys)[1], measure$keys[[1]][rows[1]])
  output <- tryCatch(
    if (with_years) fun(series, measure$keys$year[rows]) else fun(series),
    error = function(error) {
      raise_error(
        "The function failed on the series of ", unit, ": ", conditionMessage(error),
        code = "series_function_failed", fields = list(parent = error)
      )
    }
  )
  if (!is.numeric(output) && !is.logical(output)) {
    raise_error(
      "The function must return a numeric matrix, but for ", unit, " it returned ",
      describe_value(output), ".",
      code = "invalid_series_output"
    )
  }
  # apply() returns a vector for a series of one year.
  matrix(as.double(output), if (is.null(dim(output)) && length(rows) == 1) 1 else NROW(output))
}

#' @rdname pd_transform_series
#' @param threshold A score equal to it counts as below it.
#' @param min_years The length of a lasting spell. One that the data cut short does not count.
#' @param direction `"up"` for transitions from below `threshold` to above it, or `"down"`.
#' @export
pd_derive_transition <- function(measure, threshold = 0.5, min_years = 4, name = NULL,
                                 direction = c("up", "down")) {
  arguments <- list(
    operator = "derive_transition", threshold = check_number(threshold, "threshold"),
    min_years = check_number(min_years, "min_years"),
    name = check_string(name, "name", optional = TRUE),
    direction = check_choice(direction, "direction", c("up", "down"))
  )
  build_measure("derive", arguments, check_measure(measure))
}
