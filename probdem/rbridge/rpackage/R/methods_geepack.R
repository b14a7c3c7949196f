#' @export
get_residual_df.geeglm <- function(model) length(model$geese$clusz) - 1

#' @export
get_declared_clusters.geeglm <- function(model) deparse_cluster(model$call$id)
