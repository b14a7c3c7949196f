#' Residuals, fitted values and fixed effects
#'
#' These need a fit from [pd_regress()], and follow \pkg{fixest}'s definitions. A score's true value
#' is unknown, so a residual includes the effect of its remaining error. \pkg{fixest}'s `fixef`,
#' `coeftable`, `se`, `tstat` and `pvalue` also take a fit.
#'
#' @param object,fit What [pd_regress()] returned.
#' @param type The kind of residual.
#' @param ... For `fitted`, arguments of [predict.pd_fit()].
#' @return `residuals` and `fitted` return a value for each of the fit's `rows`. `pd_fixef` returns
#'   a list with a named vector for each fixed effect; each after the first is 0 in the first row.
#' @examples
#' data <- expand.grid(year = 1990:1999, cow = c(2, 20, 70, 100, 140, 155, 160, 200, 220, 230))
#' data$y <- rnorm(100) # simulated
#' panel <- pd_attach(data, "democracy", country = "cow", system = "cow")
#' fit <- pd_regress(y ~ democracy | year, panel, method = "mean", vcov = "iid")
#' head(residuals(fit))
#' pd_fixef(fit)
#' @export
residuals.pd_fit <- function(object, type = c("response", "pearson", "deviance", "working"), ...) {
  reject_extra_arguments("residuals()", ...)
  kind <- check_choice(type, "type", c("response", "pearson", "deviance", "working"))
  query_fit(object, "compute_residuals", kind = kind)
}

#' @rdname residuals.pd_fit
#' @export
fitted.pd_fit <- function(object, ...) stats::predict(object, ...)

#' @rdname residuals.pd_fit
#' @export
pd_fixef <- function(fit) {
  effects <- query_fit(fit, "estimate_fixed_effects")
  lapply(effects, function(effect) stats::setNames(effect$values, effect$levels))
}

# fixest and lme4 re-export this generic.
#' @exportS3Method nlme::fixef
fixef.pd_fit <- function(object, ...) {
  reject_extra_arguments("fixef()", ...)
  pd_fixef(object)
}

#' @exportS3Method fixest::coeftable
coeftable.pd_fit <- function(object, ...) {
  build_coefficient_table(update_covariance(object, "coeftable()", ...))
}

get_coefficient_column <- function(fit, column, ...) {
  table <- coeftable.pd_fit(fit, ...)
  stats::setNames(table[, column], rownames(table))
}

#' @exportS3Method fixest::se
se.pd_fit <- function(object, ...) get_coefficient_column(object, "Std. Error", ...)

#' @exportS3Method fixest::tstat
tstat.pd_fit <- function(object, ...) get_coefficient_column(object, "t value", ...)

#' @exportS3Method fixest::pvalue
pvalue.pd_fit <- function(object, ...) get_coefficient_column(object, "Pr(>|t|)", ...)
