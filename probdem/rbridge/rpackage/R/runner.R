# Fits the user's model on each callback from Python.

# `callback` always returns, because a condition that unwinds through Python is handled differently
# by rpy2 and reticulate. The refits' warnings and messages are collected, to be reported once.
create_model_runner <- function(data, model, progress) {
  progress_bar <- last_error <- NULL
  fit_count <- 0
  warning_texts <- message_texts <- character() # warning_texts is named by code

  handle_request <- function(request) {
    if (progress && request$progress > 0) {
      progress_bar <<- progress_bar %||% utils::txtProgressBar(style = 3, file = stderr())
      utils::setTxtProgressBar(progress_bar, request$progress)
    }
    fit_count <<- fit_count + 1
    new_warnings <- character()
    on.exit(warning_texts <<- c(warning_texts, new_warnings[!duplicated(new_warnings)]))
    withCallingHandlers(
      fit_sample(data, model, request),
      warning = function(condition) {
        code <- if (inherits(condition, "probdem_warning")) condition$code else MODEL_WARNING_CODE
        new_warnings <<- c(new_warnings, stats::setNames(trimws(conditionMessage(condition)), code))
        tryInvokeRestart("muffleWarning")
      },
      message = function(condition) {
        if (fit_count == 1) message_texts <<- c(message_texts, conditionMessage(condition))
        tryInvokeRestart("muffleMessage")
      }
    )
  }

  list(
    callback = function(bytes) {
      encode_message(tryCatch(
        handle_request(unserialize(bytes)),
        interrupt = function(condition) list(interrupted = TRUE),
        probdem_input_error = function(error) {
          list(input_error = list(message = encode_utf8(conditionMessage(error)), code = error$code))
        },
        error = function(error) {
          last_error <<- error
          list(model_error = encode_utf8(format_model_error(error)))
        }
      ))
    },
    get_last_error = function() last_error,
    get_messages = function() message_texts,
    get_warnings = function() summarize_warnings(warning_texts, fit_count),
    close_progress_bar = function(is_finished = FALSE) {
      if (!is.null(progress_bar)) {
        if (is_finished) utils::setTxtProgressBar(progress_bar, 1)
        close(progress_bar)
      }
      progress_bar <<- NULL
    }
  )
}

MODEL_WARNING_CODE <- "model_function_warning"

format_model_error <- function(error) {
  text <- trimws(conditionMessage(error))
  if (inherits(error, "packageNotFoundError")) {
    text <- paste0(text, ". ", format_install_hint(error$package))
  }
  if (grepl("[.?!]$", text)) text else paste0(text, ".")
}

# Returns a list(message, code) per distinct warning. Warnings that differ only in their numbers,
# such as a gradient's norm, count as one.
summarize_warnings <- function(texts, fit_count) {
  templates <- gsub("[0-9]+([.][0-9]+)?(e[-+]?[0-9]+)?", "", unname(texts))
  lapply(which(!duplicated(templates)), function(index) {
    count <- min(sum(templates == templates[index]), fit_count)
    message <- sprintf("In %d of %d fits: %s", count, fit_count, texts[[index]])
    list(message = encode_utf8(message), code = names(texts)[index])
  })
}

fit_sample <- function(data, model, request) {
  sample <- if (length(request$rows) == nrow(data)) data else select_rows(data, request$rows)
  # A score that is not being corrected is removed, so that the model cannot use it.
  for (name in setdiff(request$latent, names(request$scores))) sample[[name]] <- NULL
  sample <- copy_if_data_table(assign_columns(sample, lapply(request$scores, convert_nan_to_na)))

  force(model)
  frame <- NULL
  depth <- sys.nframe()
  capture_frame <- function() { # evaluated lazily, when `model` first uses its argument
    frame <<- sys.frame(depth + 1)
    sample
  }
  fitted_model <- model(capture_frame())
  if (is.null(frame)) {
    raise_error(
      "The model function never used its argument, so every refit would be identical. Fit the ",
      "data frame that it receives, as in function(d) lm(y ~ eca + x, d).",
      code = "score_not_used"
    )
  }
  build_model_output(fitted_model, sample, frame, data, request)
}

# Base R's `[` drops column attributes, such as a label.
select_rows <- function(data, rows) {
  selected <- data[rows, , drop = FALSE]
  for (index in which(lengths(lapply(data, attributes)) > 0)) {
    original <- attributes(.subset2(data, index))
    column <- .subset2(selected, index)
    structural <- c("names", "dim", "dimnames", "tsp")
    dropped <- setdiff(names(original), c(names(attributes(column)), structural))
    if (length(dropped) && !stats::is.ts(.subset2(data, index))) {
      attributes(column)[dropped] <- original[dropped]
      selected[[index]] <- column
    }
  }
  selected
}

# For Python's fit_r(). `table_bytes` is the packed panel; `model` is a function or its source code.
create_python_runner <- function(table_bytes, model) {
  if (is.character(model)) {
    source_code <- model
    # Deferred, so that an error in the code is reported as an error of the model.
    delayedAssign("model", parse_model_function(source_code))
  }
  runner <- create_model_runner(unpack_table(unserialize(table_bytes)), model, progress = FALSE)
  list(runner$callback, function() encode_message(runner$get_warnings()))
}

parse_model_function <- function(source_code) {
  model <- eval(str2expression(source_code), new.env(parent = globalenv()))
  if (!is.function(model)) {
    reject_argument("The value of the R code", "a function, such as \\(d) lm(y ~ eca, d)", model)
  }
  model
}
