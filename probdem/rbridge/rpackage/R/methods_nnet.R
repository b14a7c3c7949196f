# coef() is a vector for two outcome levels, and otherwise has a row per level.
#' @export
get_coefficients.multinom <- function(model) {
  estimates <- stats::coef(model)
  if (is.matrix(estimates)) flatten_coefficients(t(estimates)) else estimates
}

#' @export
get_residual_df.multinom <- function(model) NULL
