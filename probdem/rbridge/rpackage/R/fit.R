#' Any R model, corrected for measurement error
#'
#' Fits your own model on calibrated scores, or on each draw.
#'
#' The calibrated method checks `calibrate` against the fitted model, and adds the controls, fixed
#' effects, instruments and weights that it omits. It corrects the attenuation of a nonlinear model
#' by the scores' residual variance. Its standard errors come from a jackknife over clusters. The
#' clusters are those in `cluster`; else those that the model itself names (\pkg{fixest},
#' \pkg{survival}), or its coarsest random effect in which countries are nested; else the countries.
#' A \pkg{fixest} model can also request `vcov = "DK"` or `"hetero"`.
#'
#' The other methods use the model's covariance and degrees of freedom: the number of clusters minus
#' one for a clustered model, and the smallest number of groups minus one for a mixed model. If
#' `cluster` is given, the covariance is clustered by it, by \pkg{fixest} or \pkg{survival} for
#' their models and by `sandwich::vcovCL` for others.
#'
#' If one fit fails or does not converge, `pd_fit` stops, and the error's `parent` is the model's own
#' condition. The refits' warnings are reported once, with a count.
#'
#' @inheritParams pd_regress
#' @param model A function that takes a data frame and returns a model with `coef` and `vcov`, a
#'   mixed model, or `list(coef = , vcov = , nobs = , df = )`.
#' @param calibrate The model's scores, controls and fixed effects, as in `eca ~ log(gdp) | ccode`,
#'   or `eca ~ 1`. The calibrated method needs it. The function gets the rows where these are
#'   complete, and no other score.
#' @param cluster One column or two; see Details.
#' @param draws For composition, the number of evenly spaced draws to use; by default all.
#' @param progress Whether to show a progress bar.
#' @return A fit; see [summary.pd_fit()]. For a Cox model `nobs` counts rows, not events.
#' @examples
#' # Savings rates in 1960-1970, from R's datasets package
#' savings <- data.frame(LifeCycleSavings, country = rownames(LifeCycleSavings), year = 1965)
#' panel <- pd_attach(savings, "democracy", country = "country", system = "name")
#' pd_fit(panel, function(d) glm(sr ~ democracy + pop15, Gamma("log"), d),
#'        calibrate = democracy ~ pop15)
#' @export
pd_fit <- function(panel, model, calibrate = NULL, method = "calibrated", cluster, inputs = NULL,
                   rivals = NULL, draws = NULL, progress = interactive() || isatty(stderr()),
                   subset = NULL) {
  attachment <- get_attachment(panel)
  subset <- build_subset(substitute(subset), panel, parent.frame())
  if (!is.function(model)) {
    expected <- "a function of a data frame, such as function(d) lm(y ~ eca + x, d)"
    reject_argument("model", expected, model)
  }
  if (!is.null(calibrate)) calibrate <- check_formula(calibrate, "calibrate")
  if (!is.null(draws)) check_draw_number(draws, "draws", attachment$n_draws, minimum = 2)
  options <- c(
    build_method_options(method, inputs, rivals),
    build_covariance_options(cluster),
    list(
      calibrate = if (!is.null(calibrate)) deparse_formula(calibrate),
      draws = if (!is.null(draws)) as.integer(draws)
    )
  )
  options$subset <- subset$option
  job <- list(
    panel = copy_if_data_table(panel),
    used = c(all.vars(calibrate), options$cluster, subset$columns),
    model = model,
    progress = check_flag(progress, "progress"),
    options = options
  )
  create_fit(job, match.call())
}
