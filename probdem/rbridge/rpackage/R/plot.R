#' Plot a fit
#'
#' `plot(fit)` draws the coefficients with their intervals. `plot(fit, "eca")` draws the expected
#' outcome over the range of a variable, and `plot(fit, "eca", along = "oil")` its average slope
#' over the range of another. For a fit from [pd_fit()], only the first is available.
#'
#' @inheritParams pd_average_slopes
#' @param x What [pd_regress()] or [pd_fit()] returned.
#' @param variable A column, or a formula's variable such as `"log(gdp)"`.
#' @param along The variable that the slope of `variable` is drawn against.
#' @param values The values on the horizontal axis; by default they span the data.
#' @param ... Passed to [graphics::plot.default()], such as `main`, `xlab` or `ylim`.
#' @return The table that was drawn, invisibly, for use with other graphics.
#' @examples
#' # Savings rates in 1960-1970, from R's datasets package
#' savings <- data.frame(LifeCycleSavings, country = rownames(LifeCycleSavings), year = 1965)
#' panel <- pd_attach(savings, "democracy", country = "country", system = "name")
#' fit <- pd_regress(sr ~ democracy * ddpi + pop15, panel)
#' plot(fit)
#' plot(fit, "democracy", along = "ddpi")
#' @export
plot.pd_fit <- function(x, variable = NULL, along = NULL, values = NULL, type = "response",
                        level = 0.95, ...) {
  if (is.null(variable)) {
    if (!is.null(along) || !is.null(values) || !missing(type)) {
      raise_error("along, values and type require variable.", code = "missing_argument")
    }
    return(plot_coefficients(tidy.pd_fit(x, conf.int = TRUE, conf.level = level), ...))
  }
  x_variable <- check_string(along %||% variable, if (is.null(along)) "variable" else "along")
  values <- values %||% unpack_table(query_fit(x, "get_variable_range", variable = x_variable))[[1]]
  grid <- stats::setNames(list(values), x_variable)
  outcome <- if (check_type(type) == "link") "the linear predictor" else x$glance$outcome
  if (is.null(along)) {
    table <- pd_average_predictions(x, grid, type = type, level = level)
    y_label <- paste("Expected value of", outcome)
    return(plot_estimates(table, x_variable, y_label, show_zero = FALSE, ...))
  }
  table <- pd_average_slopes(x, variable, grid, type = type, level = level)
  if (length(unique(table$contrast)) > 1) {
    raise_error(
      variable, " has several contrasts. Plot the table that pd_average_slopes() returns.",
      code = "invalid_argument"
    )
  }
  y_label <- paste("Effect of", variable, "on", outcome)
  plot_estimates(table, x_variable, y_label, show_zero = TRUE, ...)
}

get_interval_range <- function(table) {
  range(table[c("estimate", "conf.low", "conf.high")], na.rm = TRUE)
}

draw_axes <- function(defaults, ...) {
  defaults <- c(list(x = NA, type = "n", bty = "l", las = 1), defaults)
  do.call(graphics::plot.default, utils::modifyList(defaults, list(...)))
}

plot_coefficients <- function(table, ...) {
  if (nrow(table) > 1) table <- table[table$term != "(Intercept)", ]
  positions <- rev(seq_len(nrow(table)))
  margins <- graphics::par("mai")
  label_width <- max(graphics::strwidth(table$term, "inches"))
  margins[2] <- min(label_width + 0.4, graphics::par("fin")[1] / 2)
  previous_par <- graphics::par(mai = margins)
  on.exit(graphics::par(previous_par))
  limits <- list(xlim = range(0, get_interval_range(table)), ylim = c(0.5, nrow(table) + 0.5))
  draw_axes(c(limits, yaxt = "n", xlab = "Estimate", ylab = ""), ...)
  graphics::axis(2, positions, table$term, las = 1)
  graphics::abline(v = 0, col = "grey60", lty = 2)
  graphics::segments(table$conf.low, positions, table$conf.high)
  graphics::points(table$estimate, positions, pch = 19)
  invisible(table)
}

# Fewer values are drawn as separate points.
MIN_LINE_POINTS <- 6

plot_estimates <- function(table, x_variable, y_label, show_zero, ...) {
  is_line <- is.numeric(table[[x_variable]]) && nrow(table) >= MIN_LINE_POINTS
  if (is_line) table <- table[order(table[[x_variable]]), ]
  positions <- if (is_line) table[[x_variable]] else seq_len(nrow(table))
  limits <- list(
    xlim = if (is_line) range(positions) else range(positions) + c(-0.5, 0.5),
    ylim = range(get_interval_range(table), if (show_zero) 0)
  )
  draw_axes(c(limits, xlab = x_variable, ylab = y_label, xaxt = if (is_line) "s" else "n"), ...)
  if (is_line) {
    band <- c(table$conf.low, rev(table$conf.high))
    if (!anyNA(band)) {
      graphics::polygon(c(positions, rev(positions)), band, col = "grey88", border = NA)
    }
    graphics::lines(positions, table$estimate, lwd = 2)
  } else {
    graphics::axis(1, positions, as.character(table[[x_variable]]))
    graphics::segments(positions, table$conf.low, y1 = table$conf.high)
    graphics::points(positions, table$estimate, pch = 19)
  }
  if (show_zero) graphics::abline(h = 0, col = "grey40", lty = 2)
  invisible(table)
}
