# The argument `subset`: a bare expression, a one-sided formula, a string or a logical vector.

PANEL_OPERATORS <- c("l", "f", "d")

# Returns `option`, for Python's apply_subset(), and the `columns` that Python must receive.
# R evaluates the condition, so that it can call any function, unless it has a lag or a lead.
build_subset <- function(expression, panel, environment) {
  if (is_call_to(expression, "~")) {
    if (length(expression) != 2) reject_argument("subset", "a one-sided formula", expression)
    return(build_subset(expression[[2]], panel, environment(expression) %||% environment))
  }
  columns <- intersect(all.vars(expression), names(panel))
  if (has_panel_operator(expression)) {
    variables <- setdiff(all.vars(expression), columns)
    values <- mget(variables, environment, ifnotfound = list(NULL), inherits = TRUE)
    values <- Filter(function(value) is.atomic(value) && length(value), values)
    values <- lapply(values, as.vector)
    text <- deparse_formula(do.call(substitute, list(expression, values)))
    return(list(option = text, columns = columns))
  }
  value <- tryCatch(eval(expression, panel, environment), error = function(error) {
    raise_error("subset cannot be evaluated: ", conditionMessage(error), ".", code = "invalid_argument")
  })
  if (is.null(value)) {
    return(NULL)
  }
  if (is.character(value) && length(value) == 1) {
    # Text that is not valid R, such as "a > 0 and b > 0", may be valid in a formula.
    value <- tryCatch(str2lang(value), error = function(error) value)
    if (is.character(value)) {
      is_mentioned <- vapply(names(panel), grepl, NA, x = value, fixed = TRUE)
      return(list(option = encode_utf8(value), columns = names(panel)[is_mentioned]))
    }
  }
  if (is.language(value)) {
    return(build_subset(value, panel, environment))
  }
  if (!is.logical(value) || length(value) != nrow(panel)) {
    reject_argument("subset", "TRUE or FALSE in each row of the panel, as year >= 1990 is", value)
  }
  list(option = list(
    mask = pack_numbers(value %in% TRUE),
    condition = if (is.language(expression)) deparse_formula(expression) else "",
    scores = as.list(intersect(all.vars(expression), get_score_columns(panel)))
  ))
}

has_panel_operator <- function(expression) {
  is.call(expression) && (
    is_call_to(expression, PANEL_OPERATORS) || any(vapply(as.list(expression), has_panel_operator, NA))
  )
}
