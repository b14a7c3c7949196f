#' Estimates across the error models of a published summary
#'
#' For a fit with a measure from [pd_from_summary()], the calibrated estimates under each kind that
#' the measure may be, across the plausible range of its errors' persistence.
#'
#' @param fit What [pd_regress()] or [pd_fit()] returned.
#' @param level The confidence level. Each interval assumes its own error model.
#' @return A data frame with the columns of `broom::tidy` for each `measure`, `kind` and
#'   `persistence`; `reported` marks the fit's error model. `plot` draws one term, with a panel for
#'   each kind and a circle around that estimate.
#' @examples
#' scores <- summary(pd_load("power_sharing"))
#' measure <- pd_from_summary(
#'   "score", scores,
#'   mean = "mean", sd = "sd", country = "cow", system = "cow"
#' )
#' panel <- pd_attach(scores[c("cow", "year")], measure, country = "cow", system = "cow")
#' estimates <- pd_sensitivity(pd_regress(score ~ year | cow, panel))
#' plot(estimates)
#' @export
pd_sensitivity <- function(fit, level = 0.95) {
  table <- query_table(fit, "sensitivity", level = check_level(level))
  structure(table, class = c("pd_sensitivity", class(table)))
}

#' @rdname pd_sensitivity
#' @param x What `pd_sensitivity` returned.
#' @param term The term to plot; by default the first that is not the intercept.
#' @param ... Passed to [graphics::plot()] for each panel.
#' @export
plot.pd_sensitivity <- function(x, term = NULL, ...) {
  terms <- unique(x$term)
  term <- term %||% c(setdiff(terms, c("Intercept", "(Intercept)")), terms)[1]
  if (!check_string(term, "term") %in% terms) reject_term("term", term, terms)
  term_rows <- x[x$term == term, ]
  titles <- paste(term_rows$measure, "as", term_rows$kind)
  previous_par <- graphics::par(mfrow = rev(grDevices::n2mfrow(length(unique(titles)))))
  on.exit(graphics::par(previous_par))
  for (title in unique(titles)) {
    rows <- term_rows[titles == title, ]
    defaults <- list(
      rows$persistence, rows$estimate,
      type = "o", pch = 16, main = title, xlab = "Persistence of errors",
      ylab = paste("Estimate for", term), ylim = get_interval_range(term_rows)
    )
    do.call(graphics::plot, utils::modifyList(defaults, list(...)))
    graphics::segments(rows$persistence, rows$conf.low, y1 = rows$conf.high)
    graphics::points(rows$persistence[rows$reported], rows$estimate[rows$reported], cex = 2.5)
  }
  invisible(x)
}
