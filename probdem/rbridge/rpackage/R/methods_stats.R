#' @export
get_coefficients.mlm <- function(model) flatten_coefficients(stats::coef(model))

# The binomial and Poisson dispersion is fixed, so their tests use the normal distribution.
#' @export
get_residual_df.glm <- function(model) {
  if (!model$family$family %in% c("binomial", "poisson")) NextMethod()
}

#' @export
is_linear_model.lm <- function(model) TRUE

#' @export
is_linear_model.glm <- function(model) {
  model$family$family == "gaussian" && model$family$link == "identity"
}

# With the design X (n x p), working weights w and working residuals r, row i's influence is
# (X'WX)^-1 x_i w_i r_i.
#' @export
compute_influence.lm <- function(model, terms) {
  design <- stats::model.matrix(model)[, terms, drop = FALSE]
  weights <- model$weights %||% 1
  build_influence(design * weights * model$residuals, design * sqrt(weights))
}

#' @export
compute_influence.glm <- compute_influence.lm

#' @export
get_linear_predictor.lm <- function(model) {
  outcome <- model$fitted.values + model$residuals
  build_glm_predictor(stats::gaussian(), model$fitted.values, outcome, model$weights)
}

#' @export
get_linear_predictor.glm <- function(model) {
  build_glm_predictor(model$family, model$linear.predictors, model$y, model$prior.weights)
}
