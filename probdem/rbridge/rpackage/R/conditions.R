# `kind` selects the subclass probdem_<kind>_error; `fields` are further elements of the condition.
raise_error <- function(..., code, kind = "input", fields = list()) {
  classes <- c(sprintf("probdem_%s_error", kind), "probdem_error", "error", "condition")
  condition <- c(list(message = paste0(...), call = NULL, code = code), fields)
  stop(structure(condition, class = classes))
}

emit_warning <- function(..., code) {
  warning(warningCondition(paste0(...), code = code, class = "probdem_warning"))
}

# Applies R's default handling of Ctrl-C to an interrupt that Python or a callback caught.
resume_interrupt <- function() {
  signalCondition(structure(list(), class = c("interrupt", "condition")))
  handler <- getOption("interrupt")
  if (is.function(handler)) handler()
  message("probdem: interrupted.")
  invokeRestart("abort")
}

require_package <- function(package, purpose) {
  if (!requireNamespace(package, quietly = TRUE)) {
    raise_error(
      purpose, " requires the R package ", package, ". ", format_install_hint(package),
      code = "missing_r_package", kind = "setup"
    )
  }
}

format_install_hint <- function(package) sprintf("Run install.packages(\"%s\").", package)

try_or_null <- function(value) tryCatch(value, error = function(error) NULL)

format_list <- function(items) paste(items, collapse = ", ")

`%||%` <- function(value, default) if (is.null(value)) default else value
