# The fields of Python's ModelMetadata, against which it validates the calibration formula.
# `sample` is the data frame passed to the user's function, and `data` the whole panel.
build_model_metadata <- function(model, sample, frame, data, request) {
  roles <- try_or_null(get_term_roles(model))
  is_complete <- !is.null(roles) && is.null(roles$has_unknown_parts)
  roles$has_unknown_parts <- NULL
  if (!is_complete) roles$term <- roles$term %||% names(get_coefficients(model))

  clusters <- get_declared_clusters(model)
  computed_columns <- lapply(stats::setNames(nm = clusters), compute_cluster_column, data)
  weights <- get_model_call(model)$weights
  if (!is.null(weights)) {
    weights_name <- if (is.name(weights)) as.character(weights) else "the model's weights"
    computed_columns[[weights_name]] <- evaluate_weights(weights, data)
  }
  variables <- unlist(lapply(unlist(roles[names(roles) != "outcome"]), function(label) {
    tryCatch(all.vars(str2lang(label)), error = function(error) label)
  }))
  columns <- c(
    Filter(Negate(is.null), computed_columns), .subset(data, intersect(variables, names(data)))
  )
  extra_columns <- columns[setdiff(names(columns), request$known_columns)]

  vcov_type <- get_declared_vcov_type(model)
  used_rows <- try_or_null(find_used_rows(model, sample, frame, names(request$scores)))
  list(
    roles = as.list(rep(names(roles), lengths(roles))),
    labels = pack_strings(strip_namespaces(unlist(roles, use.names = FALSE))),
    is_complete = is_complete,
    is_linear = is_linear_model(model),
    event_share = get_event_share(model),
    weights = if (!is.null(weights)) encode_utf8(weights_name),
    clusters = pack_strings(clusters),
    vcov = vcov_type$vcov,
    lag = vcov_type$lag,
    used_rows = if (isTRUE(length(used_rows) == count_rows(model))) pack_numbers(used_rows),
    extra_columns = pack_table(list2DF(Filter(is_packable, extra_columns)))
  )
}

# splines::ns(x) becomes ns(x).
strip_namespaces <- function(labels) {
  gsub("[[:alnum:].]+::(?=[[:alnum:]._]+[(])", "", labels, perl = TRUE)
}

# classify_terms(), plus the roles `outcome` and `other` (weights, offsets and the subset).
get_term_roles <- function(model) {
  formula <- get_model_formula(model)
  if (is.null(formula)) {
    return(NULL)
  }
  sides <- split_at_bars(formula[[3]])
  roles <- classify_terms(model, sides)
  call <- get_model_call(model)
  roles$fixed <- c(roles$fixed, if (!is.null(call$fixed_effects)) all.vars(call$fixed_effects))
  roles$random <- unique(c(roles$random, names(get_random_groups(model))))
  roles$outcome <- deparse1(formula[[2]])
  arguments <- c(as.list(call)[c("weights", "offset", "subset")], find_offsets(sides[[1]]))
  roles$other <- vapply(Filter(Negate(is.null), arguments), deparse1, "")
  roles
}

# Many packages share survival's strata(), frailty() and cluster(), and lme4's (1 | group).
classify_labels <- function(labels) {
  roles <- list()
  for (label in labels) {
    term <- str2lang(label)
    if (is_call_to(term, "strata")) {
      roles$fixed <- c(roles$fixed, paste(sprintf("`%s`", all.vars(term)), collapse = "^"))
    } else if (is_call_to(term, c("frailty", "frailty.gamma", "frailty.gaussian"))) {
      roles$random <- c(roles$random, deparse1(term[[2]]))
    } else if (!is_call_to(term, c("cluster", "|", "||"))) {
      roles$term <- c(roles$term, label)
    }
  }
  roles
}

# For y ~ regressors | all instruments, and y ~ controls | endogenous | instruments.
classify_iv_terms <- function(sides) {
  labels <- lapply(sides, get_term_labels)
  if (length(labels) == 2) {
    regressors <- labels[[1]]
    instruments <- labels[[2]]
    labels <- list(
      intersect(regressors, instruments),
      setdiff(regressors, instruments),
      setdiff(instruments, regressors)
    )
  }
  stats::setNames(labels, c("term", "endogenous", "instrument")[seq_along(labels)])
}

# Evaluates w, ~ w or d$w on every row of `data`; NULL if `expression` needs other variables.
evaluate_weights <- function(expression, data) {
  if (is_call_to(expression, "~")) expression <- expression[[2]]
  overrides <- list(`$` = function(table, name) data[[as.character(substitute(name))]])
  values <- try_or_null(eval(expression, data, list2env(overrides, parent = asNamespace("stats"))))
  if (is.numeric(values) && length(values) == nrow(data)) as.vector(values)
}

# The indices in `sample` of the rows that the model used, in the model's order. The function may
# have filtered or sorted `sample`, so rows are matched by position, row name or score value,
# whichever first reproduces the score column, or all other columns if the function replaced it.
find_used_rows <- function(model, sample, frame, score_names) {
  model_data <- get_model_data(model, frame)
  score <- intersect(score_names, names(model_data))[1]
  others <- setdiff(intersect(names(sample), names(model_data)), score_names)
  candidates <- list(
    seq_len(nrow(model_data)),
    match(rownames(model_data), rownames(sample)),
    match(model_data[[score]], sample[[score]])
  )
  is_match <- function(indices) {
    is_same <- function(name) identical(c(sample[[name]])[indices], c(model_data[[name]]))
    !anyDuplicated(indices) && (is_same(score) || length(others) && all(vapply(others, is_same, NA)))
  }
  Find(is_match, candidates)[get_row_indices(model, model_data, frame)]
}

get_model_data <- function(model, frame) {
  eval(get_model_call(model)$data, find_call_environment(model, frame))
}

# The formula's environment, or `frame` if the formula was created outside the user's function.
find_call_environment <- function(model, frame) {
  environment <- environment(stats::formula(model))
  has_data <- all(all.vars(get_model_call(model)$data) %in% ls(environment))
  if (has_data && !identical(environment, topenv(environment))) environment else frame
}
