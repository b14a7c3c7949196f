# A transport is a function from a request's bytes to the response's bytes. `probdem rscript` sets
# the rpy2 transport; any other session connects through reticulate on first use.
bridge <- new.env(parent = emptyenv())

# The draws and fits that Python holds, named by token, most recently used first.
bridge$objects <- list()
MAX_CACHED_OBJECTS <- 8

set_transport <- function(transport) bridge$transport <- transport

# `callback` is a function from bytes to bytes, which Python calls to fit an R model.
call_python <- function(operation, ..., callback = NULL) {
  arguments <- list(...) # forced first, because evaluating an argument can register a token
  if (is.null(bridge$transport)) set_transport(connect_reticulate())
  request <- encode_message(list(
    operation = operation,
    arguments = arguments,
    version = unname(getNamespaceVersion("probdem")),
    tokens = as.list(names(bridge$objects))
  ))
  bytes <- if (is.null(callback)) bridge$transport(request) else bridge$transport(request, callback)
  if (is.null(bytes)) {
    raise_error(
      "Python returned no response; the cause is printed above.",
      code = "internal_error", kind = "internal"
    )
  }
  response <- if (isFALSE(bytes)) list(interrupted = TRUE) else unserialize(bytes)
  if (!isTRUE(bridge$is_preparing)) bridge$objects <- utils::head(bridge$objects, MAX_CACHED_OBJECTS)

  if (isTRUE(response$interrupted)) resume_interrupt()
  for (warning in response$warnings) emit_warning(warning$message, code = warning$code)
  if (!is.null(error <- response[["error"]])) {
    raise_error(
      error$message,
      code = error$code, kind = error$kind, fields = list(traceback = error$traceback)
    )
  }
  response$value
}

register_object <- function(token, object) {
  other_objects <- bridge$objects[names(bridge$objects) != token]
  bridge$objects <- c(structure(list(object), names = token), other_objects)
  token
}

# `new_token` is evaluated only if Python does not hold `object`.
resolve_token <- function(object, new_token) {
  # This prepares another request, whose other tokens must not be evicted before it is sent.
  was_preparing <- bridge$is_preparing
  on.exit(bridge$is_preparing <- was_preparing)
  bridge$is_preparing <- TRUE
  index <- Position(function(cached) identical(cached, object), bridge$objects)
  register_object(if (is.na(index)) new_token else names(bridge$objects)[index], object)
}
