# list(coef = , vcov = , nobs = , df = ), which a user's function can return in place of a model.

# Methods for "list" itself would also match a model whose class vector ends in "list".
wrap_estimate_list <- function(model) {
  if (is.list(model) && !is.object(model)) structure(model, class = "estimate_list") else model
}

#' @export
get_model_name.estimate_list <- function(model) "an R function"

#' @export
get_coefficients.estimate_list <- function(model) model[["coef"]]

#' @export
get_covariance.estimate_list <- function(model) model[["vcov"]]

#' @export
compute_covariance.estimate_list <- function(model, frame, cluster) {
  list(vcov = model[["vcov"]], df = model[["df"]])
}

#' @export
get_model_call.estimate_list <- function(model) NULL

#' @export
get_model_formula.estimate_list <- function(model) NULL
