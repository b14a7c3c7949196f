#' @export
is_linear_model.felm <- function(model) TRUE
