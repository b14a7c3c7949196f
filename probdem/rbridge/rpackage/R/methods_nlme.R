# coef() has a row per group.
#' @export
get_coefficients.lme <- function(model) nlme::fixef(model)

#' @export
get_random_groups.lme <- function(model) model$groups

#' @export
is_linear_model.lme <- function(model) TRUE

#' @export
is_linear_model.gls <- function(model) TRUE

#' @export
is_linear_model.nlme <- function(model) FALSE
