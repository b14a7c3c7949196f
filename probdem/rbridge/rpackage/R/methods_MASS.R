#' @export
get_residual_df.negbin <- function(model) NULL

#' @export
get_residual_df.polr <- function(model) NULL

#' @export
is_linear_model.rlm <- function(model) FALSE

#' @export
get_linear_predictor.negbin <- function(model) get_linear_predictor.glm(model)
