#' @export
get_residual_df.lm_robust <- function(model) min(model$df)

#' @export
get_residual_df.iv_robust <- get_residual_df.lm_robust

#' @export
get_declared_clusters.lm_robust <- function(model) deparse_cluster(model$call$clusters)

#' @export
get_declared_clusters.iv_robust <- get_declared_clusters.lm_robust

#' @export
classify_terms.iv_robust <- function(model, sides) classify_iv_terms(sides)

#' @export
is_linear_model.lm_robust <- function(model) TRUE

#' @export
is_linear_model.iv_robust <- function(model) TRUE
