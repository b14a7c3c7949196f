# nobs() of a Cox model counts events.
#' @export
count_rows.coxph <- function(model) model$n

#' @export
get_event_share.coxph <- function(model) model$nevent / model$n

#' @export
get_residual_df.survreg <- function(model) NULL

# `naive.var` exists only if the covariance is robust, and has no dimnames.
#' @export
get_unclustered_covariance.coxph <- function(model) {
  vcov <- stats::vcov(model)
  vcov[] <- model[["naive.var"]] %||% vcov
  vcov
}

#' @export
get_unclustered_covariance.survreg <- get_unclustered_covariance.coxph

#' @export
get_declared_clusters.coxph <- function(model) {
  if (!is.null(model$naive.var)) deparse_cluster(model$call$cluster %||% model$call$id)
}

#' @export
get_declared_clusters.survreg <- get_declared_clusters.coxph

# survival clusters in one dimension only, and only while fitting.
#' @export
compute_covariance.coxph <- function(model, frame, cluster) {
  if (length(cluster) == 1 && !identical(get_declared_clusters(model), cluster)) {
    call <- stats::getCall(model)
    call$cluster <- as.name(cluster)
    call$robust <- TRUE
    model <- eval(call, find_call_environment(model, frame))
  }
  compute_covariance.default(model, frame, cluster)
}

#' @export
compute_covariance.survreg <- compute_covariance.coxph

LINEAR_PREDICTOR_TOLERANCE <- 1e-8

# `values` are survival's weighted dfbeta residuals (n x p). The information is approximated by
# sum_i e_i (x_i - m_s)(x_i - m_s)', where e_i is row i's weighted expected event count (its status
# minus its martingale residual), and m_s is the e-weighted mean of x in row i's stratum.
#' @export
compute_influence.coxph <- function(model, terms) {
  design <- stats::model.matrix(model)
  strata <- attr(design, "strata") %||% rep(1, nrow(design))
  design <- design[, terms, drop = FALSE]
  # model.matrix() evaluates the call's `data` again, which can resolve to another object.
  linear_predictor <- design %*% model$coefficients[terms] + (model$offset %||% 0)
  stopifnot(stats::sd(linear_predictor - model$linear.predictors) < LINEAR_PREDICTOR_TOLERANCE)
  dfbeta <- as.matrix(stats::residuals(model, "dfbeta", weighted = TRUE))
  stopifnot(nrow(dfbeta) == nrow(design))

  status <- model$y[, ncol(model$y)]
  expected_events <- pmax(status - model$residuals, 0) * (model$weights %||% 1)
  stratum_events <- pmax(c(rowsum(expected_events, strata)), 1e-300) # a stratum may have no event
  stratum_means <- rowsum(design * expected_events, strata) / stratum_events
  centered <- design - stratum_means[as.character(strata), , drop = FALSE]
  list(
    values = dfbeta[, match(terms, names(model$coefficients)), drop = FALSE],
    weighted_design = centered * sqrt(expected_events)
  )
}

MIN_EXPECTED_EVENTS <- 1e-100 # avoids division by zero in a row that no risk set contains

#' @export
get_outcome.coxph <- function(model) unclass(model$y)[, ncol(model$y)]

#' @export
get_linear_predictor.coxph <- function(model) {
  status <- get_outcome(model)
  expected_events <- pmax(status - model$residuals, MIN_EXPECTED_EVENTS)
  list(
    link = "cox", values = model$linear.predictors,
    weights = expected_events * (model$weights %||% 1), residuals = status / expected_events - 1
  )
}

#' @export
get_linear_predictor.coxph.penal <- get_linear_predictor.coxph

#' @export
get_linear_predictor.clogit <- function(model) {
  list(link = "conditional logit", values = model$linear.predictors, weights = 1, residuals = 0)
}
