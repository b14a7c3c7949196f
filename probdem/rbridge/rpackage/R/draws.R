#' Posterior draws of a measure
#'
#' `pd_load` reads a published measure and checks it against its checksum. `pd_draws` wraps your own
#' draws, which then work wherever a measure does.
#'
#' @param measure The name of a published measure, such as `"democracy"` or `"eca"`.
#' @param version A release's version, such as `"1.0.0"`; by default the newest. A version that
#'   does not exist is an error.
#' @param source A release's directory, zip or URL; by default the releases shipped with probdem.
#' @return A list of class `pd_draws` with `keys` and `values`, the names of the `inputs` and their
#'   table `coded_inputs`, the `posterior` and the `absent` state-years. A published measure also has
#'   its `origin`: version, SHA-256 and citation. `summary` gives each row's mean, standard deviation
#'   and quantiles. `posterior::as_draws` and its relatives convert it, with variables named like
#'   `democracy[2_1990]`.
#' @examples
#' dem <- pd_load("democracy")
#' dem
#' quantile(dem$values[dem$keys$cow == 750 & dem$keys$year == 1962, ]) # India
#'
#' keys <- data.frame(cow = c(2, 20), year = 2000)
#' capacity <- pd_draws("capacity", keys, matrix(rnorm(200), nrow = 2), error = "row")
#' summary(capacity)
#' @export
pd_load <- function(measure, version = NULL, source = NULL) {
  measure <- check_string(measure, "measure")
  version <- check_version(version)
  source <- check_source(source)
  unpack_draws(call_python("load_measure", name = measure, version = version, source = source), source)
}

# The inverse of Python's pack_draws().
unpack_draws <- function(response, source = NULL) {
  draws <- response[c("name", "system", "values", "error", "date", "scope")]
  for (field in c("inputs", "posterior")) draws[[field]] <- as.character(response[[field]])
  for (field in c("keys", "coded_inputs", "absent")) {
    if (!is.null(response[[field]])) draws[[field]] <- unpack_table(response[[field]])
  }
  draws$input_sources <- unlist(response$input_sources)
  draws$filtered_mean <- c(response$filtered_mean)
  if (!is.null(response$origin)) draws$origin <- c(response$origin, list(source = source))
  class(draws) <- "pd_draws"
  register_object(response$token, draws)
  draws
}

#' @rdname pd_load
#' @param name The score's name in formulas: letters, digits and underscores.
#' @param keys A data frame with `cow` (the Correlates of War code) and `year`; or with other codes
#'   and `year`, if `system` names their system.
#' @param values A matrix with a row per key and a column per joint draw. Or a \pkg{posterior}
#'   object with a variable per key, in the keys' order.
#' @param error `"row"` if each row is measured by its own items, or `"shared"` if the rows are
#'   predictions from a few shared parameters. The right correction differs, so there is no default.
#' @param inputs What the measure was built from: a data frame with a row per key and a column of
#'   numbers per input, or only their names. With the table, a regression detects a control that
#'   repeats an input under any name.
#' @param date The day that a row describes: `"1 January"` or `"31 December"`.
#' @param scope `"autocracies"` if other states have no score by design.
#' @param system A system of [pd_attach()], or `"unit"` for units that are not states.
#' @param posterior The name of the fit, or fits, that the draws come from. Measures that share one
#'   are taken as joint draws, column by column.
#' @param absent A data frame with the keys and the `reason` of state-years that have no score.
#' @param input_sources A named character vector: the source that coded each input.
#' @param filtered_mean Each row's posterior mean given only the evidence up to its year. With it, a
#'   lagged score does not reflect later events.
#' @export
pd_draws <- function(name, keys, values, error, inputs = character(), date = "31 December",
                     scope = c("states", "autocracies"), system = NULL, posterior = name,
                     absent = NULL, input_sources = NULL, filtered_mean = NULL) {
  if (missing(error)) {
    raise_error(
      "error is required: error = \"row\" if each row is measured by its own items, or ",
      "\"shared\" if the rows are predictions from a few shared parameters.",
      code = "missing_argument"
    )
  }
  if (inherits(values, c("draws", "rvar"))) {
    require_package("posterior", "Reading these draws")
    values <- posterior::as_draws_matrix(values)
    values <- t(matrix(as.double(values), nrow(values)))
  }
  if (is.data.frame(values)) values <- as.matrix(values)
  draws <- list(
    name = name, keys = keys, values = unname(values), error = error, inputs = inputs,
    posterior = posterior, date = date,
    scope = check_choice(scope, "scope", c("states", "autocracies"))
  )
  draws$system <- check_string(system, "system", optional = TRUE)
  draws$absent <- absent
  draws$input_sources <- input_sources
  draws$filtered_mean <- filtered_mean
  if (is.data.frame(inputs)) {
    draws$coded_inputs <- inputs
    draws$inputs <- setdiff(names(inputs), get_key_columns(draws))
  }
  class(draws) <- "pd_draws"
  get_draws_token(draws) # Python validates the draws
  draws
}

get_draws_token <- function(draws) {
  if (inherits(draws, "pd_measure_reference")) {
    return(resolve_token(draws, resolve_measure_reference(draws)))
  }
  resolve_token(draws, if (is.null(draws$recipe)) send_draws(draws) else rebuild_measure(draws))
}

send_draws <- function(draws) {
  if (!is.data.frame(draws$keys)) {
    reject_argument("keys", "a data frame with the columns cow and year", draws$keys)
  }
  if (!is.matrix(draws$values) || !is.numeric(draws$values)) {
    expected <- "a numeric matrix with a row per key and a column per draw"
    reject_argument("values", expected, draws$values)
  }
  call_python(
    "store_draws",
    name = check_string(draws$name, "name"),
    keys = pack_keys(draws$keys, get_key_columns(draws)),
    system = draws$system %||% get_key_columns(draws)[1],
    values = matrix(as.double(draws$values), nrow(draws$values)),
    version = draws$origin$version,
    source = draws$origin$source,
    error = check_string(draws$error, "error"),
    inputs = as.list(check_string(draws$inputs, "inputs", multiple = TRUE, optional = TRUE)),
    coded_inputs = if (!is.null(draws$coded_inputs)) pack_table(draws$coded_inputs),
    input_sources = pack_input_sources(draws$input_sources),
    filtered_mean = pack_filtered_mean(draws$filtered_mean),
    posterior = as.list(check_string(draws$posterior, "posterior", multiple = TRUE, optional = TRUE)),
    absent = if (!is.null(draws$absent)) pack_absences(draws),
    date = check_string(draws$date, "date"),
    scope = check_string(draws$scope, "scope")
  )
}

pack_input_sources <- function(sources) {
  if (!length(sources)) {
    return(NULL)
  }
  sources <- unlist(sources)
  if (!is.character(sources) || anyNA(sources) || is.null(names(sources))) {
    reject_argument("input_sources", "a named character vector, such as c(item = \"vdem\")", sources)
  }
  as.list(sources)
}

pack_filtered_mean <- function(values) {
  if (!is.null(values) && !is.numeric(values)) {
    reject_argument("filtered_mean", "a numeric vector with a value per key", values)
  }
  if (!is.null(values)) pack_numbers(values)
}

pack_absences <- function(draws) {
  columns <- c(get_key_columns(draws), "reason")
  if (!is.data.frame(draws$absent) || !all(columns %in% names(draws$absent))) {
    expected <- paste("a data frame with the columns", format_list(columns))
    reject_argument("absent", expected, draws$absent)
  }
  pack_table(draws$absent, columns)
}

# The unit column is named after its code system or, if `system` is set, is the only non-year column.
get_key_columns <- function(draws) {
  candidates <- setdiff(names(draws$keys), "year")
  systems <- draws$system %||% c("cow", "gw", "iso3", "iso2", "vdem", "polity", "name", "unit")
  only_candidate <- if (!is.null(draws$system) && length(candidates) == 1) candidates
  c(c(intersect(systems, candidates), only_candidate, systems)[1], "year")
}

check_version <- function(version) {
  if (inherits(version, "numeric_version")) version <- as.character(version)
  check_string(version, "version", optional = TRUE)
}

# The path is made absolute, because a panel reads it again after the working directory may change.
check_source <- function(source) {
  source <- check_string(source, "source", optional = TRUE)
  if (!is.null(source) && file.exists(source)) encode_utf8(normalizePath(source)) else source
}

#' @export
print.pd_draws <- function(x, ...) {
  cat(sprintf(
    "<pd_draws %s: %s rows x %s draws, %s, %s error>\n",
    paste(c(x$name, x$origin$version), collapse = " "),
    format(nrow(x$values), big.mark = ","), format(ncol(x$values), big.mark = ","),
    paste(range(x$keys$year), collapse = "-"), x$error
  ))
  invisible(x)
}

#' @rdname pd_load
#' @param object What `pd_load` or `pd_draws` returned.
#' @param level Adds `conf_low` and `conf_high`, the credible interval of this probability.
#' @param ... No other argument is accepted.
#' @export
summary.pd_draws <- function(object, level = NULL, ...) {
  reject_extra_arguments("summary() of draws", ...)
  level <- check_number(level, "level")
  unpack_table(call_python("summarize_draws", token = get_draws_token(object), level = level))
}

# Variables have one index, because posterior would allocate a dense array for [cow,year].
#' @exportS3Method posterior::as_draws
as_draws.pd_draws <- function(x, ...) {
  values <- t(x$values)
  colnames(values) <- sprintf("%s[%s_%s]", x$name, x$keys[[get_key_columns(x)[1]]], x$keys$year)
  posterior::as_draws_matrix(values)
}
