#' Draws as data
#'
#' `pd_select` filters a measure. `pd_to_frame` and `as.data.frame` turn it into a table, for
#' \pkg{dplyr}, \pkg{ggplot2} or \pkg{ggdist}. `plot` shows each unit's mean, with 50% and 90% bands.
#'
#' @param measure A published measure's name, or a `pd_draws` object.
#' @param units Codes or names; by default, all units.
#' @param years A vector of years, such as `1990:2020`; by default, all.
#' @param system The system of `units`. By default it is the measure's own, or `"name"` for text
#'   where the measure has numeric codes.
#' @return `pd_select` returns a `pd_draws` object of the same name. `plot` returns the table that it
#'   drew, invisibly.
#' @examples
#' visegrad <- pd_select("democracy", c("Poland", "Hungary"), 1985:2023)
#' head(pd_to_frame(visegrad))
#' plot(visegrad)
#' @export
pd_select <- function(measure, units = NULL, years = NULL, system = NULL) {
  if (!is.null(units) && (!is.atomic(units) || anyNA(units))) {
    reject_argument("units", "a vector of codes or names", units)
  }
  if (!is.null(units)) units <- if (is.numeric(units)) as.list(unname(units)) else pack_strings(units)
  arguments <- list(
    units = units,
    years = if (!is.null(years)) as.list(check_number(years, "years", multiple = TRUE)),
    system = check_string(system, "system", optional = TRUE)
  )
  build_measure("select_rows", arguments, check_measure(measure))
}

#' @rdname pd_select
#' @param format `"long"` has the keys, `draw` and `value`, with a row per key and draw. `"wide"` has
#'   the keys and the columns `draw_1`, `draw_2` and so on. `"rvar"` has the keys and `value`, a
#'   [posterior::rvar()].
#' @export
pd_to_frame <- function(measure, format = c("long", "wide", "rvar")) {
  measure <- check_measure(measure)
  keys <- as.list(measure$keys[get_key_columns(measure)])
  values <- measure$values
  draw_numbers <- seq_len(ncol(values))
  switch(check_choice(format, "format", c("long", "wide", "rvar")),
    long = list2DF(c(
      lapply(keys, rep, each = ncol(values)),
      list(draw = rep(draw_numbers, nrow(values)), value = as.vector(t(values)))
    )),
    wide = list2DF(c(keys, stats::setNames(as.data.frame(values), paste0("draw_", draw_numbers)))),
    rvar = {
      require_package("posterior", "An rvar column")
      table <- list2DF(keys)
      table$value <- posterior::rvar(t(values), dim = nrow(values))
      table
    }
  )
}

#' @rdname pd_select
#' @param x A `pd_draws` object.
#' @param row.names,optional Ignored.
#' @param ... For `plot`, passed to [graphics::plot.default()].
#' @export
as.data.frame.pd_draws <- function(x, row.names = NULL, optional = FALSE, format = "long", ...) {
  pd_to_frame(x, format)
}

# More subplots do not fit on a default device.
MAX_SUBPLOTS <- 25

#' @rdname pd_select
#' @export
plot.pd_draws <- function(x, units = NULL, years = NULL, system = NULL, ...) {
  if (!is.null(units) || !is.null(years)) x <- pd_select(x, units, years, system)
  unit_count <- length(unique(x$keys[[get_key_columns(x)[1]]]))
  if (unit_count > MAX_SUBPLOTS) {
    raise_error(
      "units must name 1 to ", MAX_SUBPLOTS, " units to plot; there are ", unit_count, ".",
      code = "invalid_argument"
    )
  }
  table <- summary(x, level = 0.5)
  names(table)[match(c("conf_low", "conf_high"), names(table))] <- c("q25", "q75")
  previous_par <- graphics::par(mfrow = grDevices::n2mfrow(unit_count), mar = c(2.5, 4, 2, 1))
  on.exit(graphics::par(previous_par))
  limits <- list(xlim = range(table$year), ylim = range(table[c("mean", "q05", "q95")]))
  for (rows in split(table, factor(table[[1]], unique(table[[1]])))) {
    rows <- rows[order(rows$year), ]
    title <- utils::tail(c(rows[[1]][1], stats::na.omit(rows$country)), 1)
    draw_axes(c(limits, main = title, xlab = "", ylab = x$name), ...)
    lapply(split(rows, rows$year - seq_len(nrow(rows))), draw_credible_bands)
  }
  invisible(table)
}

# `rows` has consecutive years.
draw_credible_bands <- function(rows) {
  years <- c(rows$year, rev(rows$year))
  graphics::polygon(years, c(rows$q05, rev(rows$q95)), col = "#CCE3F0", border = "#CCE3F0")
  graphics::polygon(years, c(rows$q25, rev(rows$q75)), col = "#99C7E0", border = "#99C7E0")
  graphics::lines(rows$year, rows$mean, type = "o", pch = 20, cex = 0.4, col = "#0072B2")
}
