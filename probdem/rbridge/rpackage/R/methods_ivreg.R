# AER::ivreg() returns the same class.

#' @export
classify_terms.ivreg <- function(model, sides) classify_iv_terms(sides)

#' @export
is_linear_model.ivreg <- function(model) TRUE
