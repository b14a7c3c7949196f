# Syntactic operations on formulas.

is_call_to <- function(expression, functions) {
  is.call(expression) && sub(".*::", "", deparse1(expression[[1]])) %in% functions
}

# a | b | c becomes list(a, b, c).
split_at_bars <- function(side) {
  if (is_call_to(side, "|")) c(split_at_bars(side[[2]]), side[[3]]) else list(side)
}

get_term_labels <- function(side) {
  attr(stats::terms(stats::as.formula(call("~", side))), "term.labels")
}

find_offsets <- function(side) {
  if (is_call_to(side, "offset")) {
    list(side)
  } else if (is_call_to(side, "+")) {
    do.call(c, lapply(side[-1], find_offsets))
  }
}

build_sum_formula <- function(columns) stats::reformulate(sprintf("`%s`", columns))

# Returns the `linear`, `fixed` and `instruments` parts of a fixest formula.
# R parses y ~ x | fe | d ~ z as (y ~ x | fe | d) ~ z.
split_formula <- function(formula) {
  has_instruments <- length(formula) == 3 && is_call_to(formula[[2]], "~")
  main <- if (has_instruments) formula[[2]] else formula
  sides <- split_at_bars(main[[length(main)]])
  build_formula <- function(left, right) stats::as.formula(call("~", left, right), globalenv())
  list(
    linear = build_formula(if (length(main) == 3) main[[2]] else quote(.), sides[[1]]),
    fixed = if (length(sides) > 1 + has_instruments) sides[[2]],
    instruments = if (has_instruments) build_formula(sides[[length(sides)]], formula[[3]])
  )
}

check_formula <- function(formula, name) {
  if (is.character(formula) && length(formula) == 1) {
    formula <- tryCatch(str2lang(formula), error = function(error) formula)
  }
  if (!is.call(formula) || !identical(formula[[1]], quote(`~`)) || length(formula) != 3) {
    raise_error(
      name, " must be a two-sided formula, such as y ~ x | ccode; got ",
      if (is.call(formula)) deparse1(formula) else describe_value(formula), ".",
      code = "invalid_argument"
    )
  }
  stats::as.formula(formula, globalenv())
}

# Replaces fixest's .[x] by the value of x: a number, or columns joined by +.
interpolate_formula <- function(formula, environment) {
  if (!identical(environment(formula), globalenv())) environment <- environment(formula)
  interpolate_node <- function(node) {
    if (is_call_to(node, "[") && identical(node[[2]], quote(.))) {
      value <- eval(node[[3]], environment)
      return(if (is.character(value)) stats::reformulate(value)[[2]] else value + 0)
    }
    if (is.call(node)) node[-1] <- lapply(as.list(node)[-1], interpolate_node)
    node
  }
  for (index in 2:3) formula[[index]] <- interpolate_node(formula[[index]])
  formula
}

# Python reads only the escapes of a backslash and a quote, so white space is sent literally.
deparse_formula <- function(formula) {
  text <- paste(trimws(deparse(formula, width.cutoff = 500, backtick = TRUE)), collapse = " ")
  white_space <- c(n = "\n", r = "\r", t = "\t")
  for (letter in names(white_space)) {
    pattern <- paste0(r"((?<!\\)((?:\\\\)*)\\)", letter)
    text <- gsub(pattern, paste0("\\1", white_space[[letter]]), text, perl = TRUE)
  }
  encode_utf8(text)
}
