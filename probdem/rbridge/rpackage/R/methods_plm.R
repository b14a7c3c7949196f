#' @export
is_linear_model.plm <- function(model) TRUE
