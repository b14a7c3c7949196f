# A fit stores its panel, to repeat its job after readRDS(). Each measure of that panel that Python
# can recompute is stored as a reference: the request that returns it, without the draws.

replace_measures_with_references <- function(panel) {
  attachment <- attr(panel, "probdem")
  attachment$measures <- lapply(attachment$measures, build_measure_reference)
  attr(panel, "probdem") <- attachment
  copy_if_data_table(panel)
}

# Returns `measure` itself if it is a name, or if its draws are the user's own.
build_measure_reference <- function(measure) {
  if (!inherits(measure, "pd_draws")) {
    return(measure)
  }
  request <- measure$recipe
  if (!is.null(request$source)) request$source <- build_measure_reference(request$source)
  if (is.null(request) && is_shipped_measure(measure)) {
    arguments <- list(name = measure$name, version = measure$origin$version, source = NULL)
    request <- list(operation = "load_measure", arguments = arguments)
  }
  if (is.null(request)) measure else structure(list(request = request), class = "pd_measure_reference")
}

is_shipped_measure <- function(measure) {
  !is.null(measure$origin) && is.null(measure$origin$source) &&
    call_python("is_released_measure", token = get_draws_token(measure))
}

resolve_measure_reference <- function(reference) {
  request <- reference$request
  token <- if (!is.null(request$source)) list(token = get_draws_token(request$source))
  call_python("rebuild_measure", builder = request$operation, options = c(token, request$arguments))
}
