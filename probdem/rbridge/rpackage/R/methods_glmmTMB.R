# `cond` is the conditional model, without the zero-inflation and dispersion models.

#' @export
get_coefficients.glmmTMB <- function(model) nlme::fixef(model)$cond

#' @export
get_covariance.glmmTMB <- function(model) stats::vcov(model)$cond

#' @export
get_random_groups.glmmTMB <- function(model) model$modelInfo$reTrms$cond$flist
