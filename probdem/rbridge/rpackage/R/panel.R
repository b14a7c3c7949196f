#' Join measures to your data
#'
#' `pd_attach` adds each score's posterior mean to a country-year or dyad-year table, and warns if
#' rows get none. `pd_audit` lists those rows with the reason.
#'
#' A panel can be filtered, sorted, merged, extended and saved like any data frame, as long as its
#' country, year and score columns are not changed. Transform a score in the formula: a column that
#' you compute from it cannot be corrected, and a model that holds one is refused.
#'
#' @param data A data frame, tibble or data.table; or a panel, which keeps its scores and supplies
#'   `country`, `system`, `year` and the default release.
#' @param measures Names of measures, a [pd_draws()] object, or a `list` of both.
#' @param country The name of the column of countries, or two names for dyads.
#' @param system `"cow"`, `"gw"`, `"iso3"`, `"iso2"`, `"vdem"`, `"polity"` or `"name"`; or `"unit"`,
#'   for your own measure of units that are not states. It is never inferred, because one number can
#'   mean two states. With `"name"`, a labelled column is matched by its labels.
#' @param year The name of the column of years.
#' @param lags,leads Numbers of years. They are looked up in the measure, so `data` needs no
#'   neighbouring row.
#' @param version,source The release of the measures that are given by name; see [pd_load()].
#' @return `pd_attach` returns `data`, with its rows, order and classes, plus the class `pd_panel`
#'   and columns such as `democracy` and `democracy_lag1`. Dyads get `democracy_1`, `democracy_2`,
#'   `democracy_min` and `democracy_max`.
#'
#'   `pd_audit` returns a data frame with the `row`'s number, its keys, the first `column` that it
#'   lacks, the `reason` and a `hint`.
#' @examples
#' data <- data.frame(country = c("India", "West Germany", "Korea"), year = 1985)
#' panel <- pd_attach(data, "democracy", country = "country", system = "name", lags = 1)
#' panel
#' pd_audit(panel)
#' @export
pd_attach <- function(data, measures, country, system, year = "year", lags = NULL, leads = NULL,
                      version = NULL, source = NULL) {
  check_data_frame(data, "data")
  previous <- if (length(get_score_columns(data))) get_attachment(data)
  if (missing(country) && is.null(previous)) {
    raise_error("country is required, as in country = \"ccode\".", code = "missing_argument")
  }
  if (!is.null(previous)) {
    if (missing(country)) country <- previous$country
    if (missing(system)) system <- previous$system
    if (missing(year)) year <- previous$year
    if (is.null(version) && is.null(source)) {
      version <- previous$version
      source <- previous$source
    }
  }
  attachment <- list(
    measures = check_measures(measures),
    country = check_column_names(country, "country"),
    system = if (!missing(system)) check_string(system, "system"),
    year = check_string(check_column_names(year, "year"), "year"),
    lags = check_number(lags, "lags", multiple = TRUE),
    leads = check_number(leads, "leads", multiple = TRUE),
    version = check_version(version),
    source = check_source(source)
  )
  attachment$previous <- previous
  if (!is.null(previous)) {
    call_python("validate_panel", panel = pack_panel(data))
  }
  response <- call_python("attach_measures", attachment = pack_attachment(data, attachment))
  scores <- unpack_table(response$scores)
  if (length(conflicts <- setdiff(intersect(names(scores), names(data)), previous$latent))) {
    raise_error(
      "data already has a column ", conflicts[1], ", which the score would overwrite. Rename or ",
      "drop it.",
      code = "duplicate_column"
    )
  }
  attachment[c("version", "latent", "n_draws")] <-
    list(response$version %||% attachment$version, names(scores), response$n_draws)
  restore_attachment(assign_columns(strip_attachment(data), scores), attachment)
}

check_measures <- function(measures) {
  measures <- if (inherits(measures, "pd_draws")) list(measures) else unname(as.list(measures))
  is_measure <- function(x) inherits(x, "pd_draws") || (is.character(x) && length(x) == 1)
  if (!length(measures) || !all(vapply(measures, is_measure, NA)) || anyNA(measures)) {
    raise_error(
      "measures must be names, such as \"democracy\", or results of pd_load() or pd_draws(). ",
      "Combine them with list(), not c().",
      code = "invalid_argument"
    )
  }
  measures
}

pack_attachment <- function(data, attachment) {
  list(keys = pack_keys(data, get_attachment_keys(attachment)), steps = pack_attach_calls(attachment))
}

# The arguments of each call of pd_attach() that built a panel, in order.
pack_attach_calls <- function(attachment) {
  if (is.null(attachment)) {
    return(list())
  }
  measures <- lapply(attachment$measures, function(measure) {
    if (is.character(measure)) {
      list(name = encode_utf8(c(measure)))
    } else {
      list(token = get_draws_token(measure))
    }
  })
  options <- attachment[c("country", "system", "year", "lags", "leads", "version", "source")]
  c(pack_attach_calls(attachment$previous), list(c(list(measures = measures), options)))
}

# pack_table(), with value labels, and with each date-time as its date in its own time zone.
pack_keys <- function(data, selected) {
  lapply(pack_table(data, selected), function(column) {
    if (!column$name %in% selected) {
      return(column)
    }
    values <- .subset2(data, match(column$name, encode_utf8(names(data))))
    if (inherits(values, "POSIXt")) {
      return(pack_column(as.Date(as.POSIXlt(values)), column$name))
    }
    labels <- attr(values, "labels", exact = TRUE)
    if (is.numeric(labels) && length(names(labels))) {
      column$labels <- list(values = as.list(as.double(labels)), names = pack_strings(names(labels)))
    }
    column
  })
}

#' Convert country codes
#'
#' Converts codes or names from one system to another, by the state that each meant in its year.
#'
#' @param codes A vector of codes or names.
#' @param years One year, or one for each code.
#' @param system,to `"cow"`, `"gw"`, `"iso3"`, `"iso2"`, `"vdem"`, `"polity"` or `"name"`.
#' @param date `"31 December"` or `"1 January"`. It decides between two states that held a code in
#'   one year, as Germany and West Germany did in 1990.
#' @return A vector as long as `codes`, with `NA` where a code meant no state in that year, or the
#'   state has no code in the other system.
#' @examples
#' pd_convert(c("DEU", "DEU", "NAM"), c(1985, 1995, 1995), "iso3")
#' pd_convert(c(341, 626), 2015, "polity", to = "name")
#' @export
pd_convert <- function(codes, years, system, to = "cow", date = "31 December") {
  if (missing(system)) {
    raise_error("system is required, as in system = \"iso3\".", code = "missing_argument")
  }
  if (length(years) == 1) years <- rep(years, length(codes))
  if (length(years) != length(codes)) {
    raise_error(
      "years must have length 1 or ", length(codes), ", that of codes; got ", length(years), ".",
      code = "invalid_argument"
    )
  }
  response <- call_python(
    "convert_codes",
    keys = pack_keys(list2DF(list(codes = codes, years = years)), c("codes", "years")),
    system = check_string(system, "system"), to = check_string(to, "to"),
    date = check_choice(date, "date", c("31 December", "1 January"))
  )
  unpack_table(response)[[1]]
}

# The attachment metadata: the arguments of pd_attach(), plus `latent`, `n_draws` and, if the
# data was already a panel, its `previous` metadata.
get_attachment <- function(panel) {
  attachment <- if (is.data.frame(panel)) attr(panel, "probdem")
  if (is.null(attachment)) {
    raise_error(
      "panel must be a result of pd_attach(). If this table was derived from a panel, that ",
      "operation dropped the link to the draws: apply it first, and attach afterwards.",
      code = "invalid_argument"
    )
  }
  if (length(missing_keys <- setdiff(get_attachment_keys(attachment), encode_utf8(names(panel))))) {
    raise_error(
      "panel requires its column ", missing_keys[1], " to look up the draws. Do not drop or ",
      "rename it.",
      code = "unknown_column"
    )
  }
  attachment
}

get_attachment_keys <- function(attachment) c(attachment$country, attachment$year)

get_score_columns <- function(data) intersect(attr(data, "probdem")$latent, names(data))

# Limits the optional columns of a request to 80 MB.
MAX_OPTIONAL_CELLS <- 1e7

# Packs a panel's keys, its `columns` and its scores, which Python validates against the draws.
# `include_numeric` adds other numeric columns, which Python searches for a score's multiplier.
pack_panel <- function(panel, columns = NULL, include_numeric = FALSE) {
  attachment <- get_attachment(panel)
  if (include_numeric) {
    is_numeric <- function(values) (is.numeric(values) || is.logical(values)) && is_packable(values)
    has_unique_name <- !names(panel) %in% c(NA, "", names(panel)[duplicated(names(panel))])
    numeric_columns <- names(panel)[has_unique_name & vapply(panel, is_numeric, NA)]
    columns <- c(columns, utils::head(numeric_columns, MAX_OPTIONAL_CELLS %/% max(nrow(panel), 1)))
  }
  columns <- c(setdiff(columns, attachment$latent), get_score_columns(panel))
  list(attachment = pack_attachment(panel, attachment), columns = pack_table(panel, columns))
}

#' @rdname pd_attach
#' @param panel What `pd_attach` returned.
#' @param column One added column, such as a lag, to audit alone.
#' @export
pd_audit <- function(panel, column = NULL) {
  column <- check_string(column, "column", optional = TRUE)
  audit <- unpack_table(call_python("audit_panel", panel = pack_panel(panel), column = column))
  key_columns <- .subset(panel, get_attachment_keys(get_attachment(panel)))
  keys <- lapply(key_columns, function(values) values[audit$row])
  list2DF(c(audit["row"], keys, lapply(audit[c("column", "reason", "hint")], as.character)))
}
